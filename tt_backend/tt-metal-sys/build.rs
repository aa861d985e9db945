//! Compiles the shim into a shared object, which the crate embeds and loads on first use. So a
//! binary with the p150 backend still starts, and runs on the CPU, where the SDK is absent.

#[path = "src/sdk.rs"]
mod sdk;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// Where headers are in an installed tree, in a source tree, and in Tenstorrent's packages.
const INCLUDE_FOLDERS: [&str; 9] = [
    "build/include",
    "build/include/metalium-thirdparty",
    "include",
    "include/metalium-thirdparty",
    "tt_metal/api",
    "tt_metal/hostdevcommon/api",
    "tt_stl",
    "tt_metal/third_party/umd/device/api",
    "../../include/metalium-thirdparty",
];

fn compile(shim: &Path) -> Result<String, String> {
    let sdk = sdk::Sdk::find()?;
    println!("cargo:rerun-if-changed={}", sdk.library.display());
    let compiler = env::var("CXX").unwrap_or_else(|_| "c++".into());
    let mut command = Command::new(&compiler);
    command.args(["-std=c++20", "-O1", "-s", "-shared", "-fPIC", "shim/shim.cpp", "-o"]).arg(shim);
    command.args(env::var("CXXFLAGS").unwrap_or_default().split_whitespace());
    for folder in INCLUDE_FOLDERS.map(|folder| sdk.root.join(folder)) {
        if folder.is_dir() {
            command.arg("-isystem").arg(folder);
        }
    }
    match command.status() {
        Ok(status) if status.success() => Ok(sdk.fingerprint()),
        Ok(_) => Err(format!(
            "the headers under {} are incomplete, or are not those of tt-metal {}; install that \
             release, or add include folders with CXXFLAGS",
            sdk.root.display(),
            sdk::VERSION
        )),
        Err(error) => Err(format!("cannot run {compiler} ({error}); install g++ 12 or later")),
    }
}

fn main() -> ExitCode {
    println!("cargo:rerun-if-changed=shim");
    if env::var_os("CARGO_FEATURE_SDK").is_none() {
        return ExitCode::SUCCESS;
    }
    for variable in sdk::ROOT_VARIABLES.into_iter().chain(["CXX", "CXXFLAGS"]) {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    match compile(&folder.join("shim.so")) {
        Ok(fingerprint) => {
            println!("cargo:rustc-env=TT_METAL_FINGERPRINT={fingerprint}");
            ExitCode::SUCCESS
        }
        Err(reason) => {
            eprintln!("the p150 feature needs Tenstorrent's SDK: {reason}");
            ExitCode::FAILURE
        }
    }
}
