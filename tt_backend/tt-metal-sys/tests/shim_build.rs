//! Builds the shim against the test SDK in ways other than the build script just did.

#[path = "../build/compile.rs"]
mod compile;
#[allow(dead_code)]
#[path = "../src/sdk.rs"]
mod sdk;

use std::os::unix::fs::symlink;
use std::process::Command;

use compile::{Built, Compiler};
use sdk::Sdk;

/// Builds against the same SDK, laid out as Tenstorrent's Debian packages are. `package` is the
/// text of its CMake package, if it is to have one.
fn build(flags: &str, package: Option<&str>) -> Result<Built, String> {
    let source_build = Sdk::find(None).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("usr");
    let (root, packages) =
        (prefix.join("libexec/tt-metalium"), prefix.join("lib/cmake/tt-metalium"));
    std::fs::create_dir_all(root.join("tt_metal")).unwrap();
    std::fs::create_dir_all(&packages).unwrap();
    symlink(source_build.prefix.join("include"), prefix.join("include")).unwrap();
    for name in ["libtt_metal.so", "libtt_stl.so"] {
        symlink(source_build.library.with_file_name(name), prefix.join("lib").join(name)).unwrap();
    }
    if let Some(text) = package {
        std::fs::write(packages.join("tt-metalium-config.cmake"), text).unwrap();
    }
    let compiler = Compiler { program: "c++".into(), flags: format!("-O0 {flags}") };
    let built = compiler.build_shim(&Sdk::at(&root).unwrap(), folder.path());
    assert_eq!(built.is_ok(), folder.path().join("shim.so").exists());
    built
}

#[test]
#[ignore = "slow"]
fn slow_the_build_script_took_its_flags_and_the_release_from_the_cmake_package() {
    assert_eq!(env!("TT_METAL_FLAGS_FROM"), "its CMake package");
    assert_eq!(compile::release(&Sdk::find(None).unwrap()).unwrap(), "0.81.1");
}

#[test]
#[ignore = "slow"]
fn slow_our_own_flags_serve_when_the_package_fails() {
    let built = build("", Some("message(FATAL_ERROR \"no umd here\")")).unwrap();
    assert_eq!(built.flags_from, "our own list");
    assert!(built.package_failure.unwrap().ends_with("no umd here"));
}

#[test]
#[ignore = "slow"]
fn slow_without_spdlogs_define_the_compilers_first_error_is_shown() {
    let failure = build("-USPDLOG_FMT_EXTERNAL", None).unwrap_err();
    assert!(failure.contains("fatal error: spdlog/fmt/bundled/core.h: No such file"), "{failure}");
}

#[test]
#[ignore = "slow"]
fn slow_without_fmts_define_the_link_fails() {
    let failure = build("-UFMT_HEADER_ONLY", None).unwrap_err();
    assert!(failure.contains("undefined reference to `fmt::"), "{failure}");
}

#[test]
#[ignore = "slow"]
fn slow_a_runtime_without_headers_is_no_sdk_to_build_against() {
    let folder = tempfile::tempdir().unwrap();
    let search = folder.path().join("find_sdk");
    let compile = ["--edition", "2024", "examples/find_sdk.rs", "-o"];
    assert!(Command::new("rustc").args(compile).arg(&search).status().unwrap().success());
    assert!(Command::new(&search).output().unwrap().status.success());

    std::fs::create_dir(folder.path().join("lib")).unwrap();
    std::fs::write(folder.path().join("lib/libtt_metal.so"), "").unwrap();
    let output =
        Command::new(&search).env("TT_METAL_RUNTIME_ROOT", folder.path()).output().unwrap();
    let reason = String::from_utf8_lossy(&output.stdout);
    assert!(!output.status.success() && reason.contains("install tt-metalium-dev"), "{reason}");
}
