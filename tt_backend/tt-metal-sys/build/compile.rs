//! Builds `shim.so` with the flags of the SDK's CMake package, or else with our own list.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sdk::{Sdk, VERSION};

const SHIM_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/shim");

/// The SDK's headers include spdlog, which it builds for a separate, header-only fmt.
const DEFINES: [&str; 2] = ["-DSPDLOG_FMT_EXTERNAL", "-DFMT_HEADER_ONLY"];
/// Below the prefix, once the SDK is installed.
const INSTALLED_HEADERS: [&str; 2] = ["include", "include/metalium-thirdparty"];
/// Below the root of a source tree.
const SOURCE_HEADERS: [&str; 4] =
    ["tt_metal/api", "tt_metal/hostdevcommon/api", "tt_stl", "tt_metal/third_party/umd/device/api"];
/// Beside `libtt_metal.so`; its headers call into them.
const SIBLING_LIBRARIES: [&str; 2] = ["libtt_stl.so", "libtt-umd.so"];

pub struct Compiler {
    pub program: String,
    /// The user's own, which come after ours.
    pub flags: String,
}

#[derive(Debug)]
pub struct Built {
    pub flags_from: &'static str,
    /// Why the SDK's CMake package was not used, if it has one.
    pub package_failure: Option<String>,
}

impl Compiler {
    /// Leaves `shim.so` in `folder`. Linking fails unless the SDK has every symbol that it uses.
    pub fn build_shim(&self, sdk: &Sdk, folder: &Path) -> Result<Built, String> {
        let with_package = package_folder(sdk).map(|found| self.with_package(sdk, &found, folder));
        if let Some(Ok(())) = with_package {
            return Ok(Built { flags_from: "its CMake package", package_failure: None });
        }
        let package_failure = with_package.and_then(Result::err);
        let Err(failure) = self.with_our_list(sdk, folder) else {
            return Ok(Built { flags_from: "our own list", package_failure });
        };
        let package_failure = package_failure
            .map(|failure| format!("\n  with the SDK's CMake package: {failure}"))
            .unwrap_or_default();
        Err(format!(
            "cannot build the p150 backend's shim against {}{package_failure}\n  with our own \
             flags: {failure}\nThe shim is written for tt-metal {VERSION} and g++ 12 or later. CXX \
             names the compiler and CXXFLAGS adds flags. If those releases are yours, the fault \
             is ours: please report it with the logs in {}",
            sdk.library.display(),
            folder.display()
        ))
    }

    fn with_package(&self, sdk: &Sdk, package: &Path, folder: &Path) -> Result<(), String> {
        let build = folder.join("cmake");
        // CMake's cache would keep the compiler and the packages of an earlier build.
        let _ = std::fs::remove_dir_all(&build);
        let mut configure = Command::new("cmake");
        configure.args(["-S", SHIM_FOLDER, "-B"]).arg(&build);
        configure.env("CXX", &self.program).env("CXXFLAGS", &self.flags);
        configure.arg(format!("-DTT-Metalium_DIR={}", package.display()));
        configure.arg(format!("-DCMAKE_PREFIX_PATH={}", sdk.prefix.display()));
        configure.arg(format!("-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={}", folder.display()));
        run(&mut configure, &folder.join("cmake-configure.log"))?;
        run(Command::new("cmake").arg("--build").arg(&build), &folder.join("cmake-build.log"))
    }

    fn with_our_list(&self, sdk: &Sdk, folder: &Path) -> Result<(), String> {
        // As for make and CMake, the compiler may be a command such as `ccache g++`.
        let mut words = self.program.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or("c++"));
        command.args(words).args(["-std=c++20", "-O1", "-s", "-shared", "-fPIC"]).args(DEFINES);
        command.args(self.flags.split_whitespace());
        let installed = INSTALLED_HEADERS.map(|headers| sdk.prefix.join(headers));
        let in_source = SOURCE_HEADERS.map(|headers| sdk.root.join(headers));
        for headers in installed.iter().chain(&in_source) {
            // Naming the compiler's own folder again breaks the C++ library's `#include_next`.
            if headers.is_dir() && headers != Path::new("/usr/include") {
                command.arg("-isystem").arg(headers);
            }
        }
        command.arg(format!("{SHIM_FOLDER}/shim.cpp")).arg("-o").arg(folder.join("shim.so"));
        let siblings = SIBLING_LIBRARIES.map(|name| sdk.library.with_file_name(name));
        command.args(["-Wl,--no-undefined", "-Wl,--as-needed"]).arg(&sdk.library);
        command.args(siblings.iter().filter(|library| library.is_file()));
        run(&mut command, &folder.join("compile.log"))
    }
}

/// The installed package. The one that a source build leaves at the top of `build` does not work.
pub fn package_folder(sdk: &Sdk) -> Option<PathBuf> {
    let folder = sdk.library.with_file_name("cmake").join("tt-metalium");
    folder.join("tt-metalium-config.cmake").is_file().then_some(folder)
}

/// The release that the SDK's CMake package states.
pub fn release(sdk: &Sdk) -> Option<String> {
    let file = package_folder(sdk)?.join("tt-metalium-config-version.cmake");
    let text = std::fs::read_to_string(file).ok()?;
    let (_, rest) = text.split_once("set(PACKAGE_VERSION \"")?;
    Some(rest.split_once('"')?.0.to_owned())
}

/// Saves the command's output in `log`. The error is the first one in that output.
fn run(command: &mut Command, log: &Path) -> Result<(), String> {
    let program = command.get_program().display().to_string();
    let output = command.env("LC_ALL", "C").output();
    let output = output.map_err(|error| format!("cannot run {program} ({error}); install it"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let _ = std::fs::write(log, format!("{command:?}\n{text}"));
    if output.status.success() {
        return Ok(());
    }
    Err(first_error(&text).unwrap_or_else(|| format!("{program} ended with {}", output.status)))
}

fn first_error(output: &str) -> Option<String> {
    let marks = ["error:", "undefined reference", "CMake Error"];
    let mut lines = output.lines().skip_while(|line| !marks.iter().any(|mark| line.contains(mark)));
    let first = lines.next()?;
    // CMake says where on the first line, and what on the indented ones after it.
    let cause = lines.take_while(|line| first.contains("CMake Error") && line.starts_with(' '));
    Some(std::iter::once(first).chain(cause).map(str::trim).collect::<Vec<_>>().join(" "))
}
