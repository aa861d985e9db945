//! Finds ONNX Runtime's library, and loads it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use frnet_core::{Error, Result};
use ort::logging::LogLevel;

const LIBRARY: &str =
    if cfg!(target_os = "macos") { "libonnxruntime.dylib" } else { "libonnxruntime.so" };
/// Earlier wheels have ONNX Runtime only inside their Python module.
const WHEEL_WITH_LIBRARY: &str = "onnxruntime>=1.19";

/// Loads the library once, and gives its path.
pub fn load_library() -> Result<PathBuf> {
    // After a failed load, `ort` takes its library for loaded, so it must never be asked twice.
    static OUTCOME: OnceLock<Result<PathBuf>> = OnceLock::new();
    OUTCOME.get_or_init(load).clone()
}

fn load() -> Result<PathBuf> {
    let named = std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty());
    let package = if named.is_none() { python_package() } else { None };
    let in_package = package.as_deref().and_then(library_in);
    let empty_package = package.filter(|_| in_package.is_none());
    let path = named.map(PathBuf::from).or(in_package).unwrap_or(LIBRARY.into());
    let environment = ort::init_from(&path).map_err(|error| {
        let cause = match empty_package {
            Some(package) => format!("the package {} has no library, and ", package.display()),
            None => String::new(),
        };
        Error::Backend(format!(
            "cannot load ONNX Runtime 1.17 or later ({cause}{error}); run `pip install \
             '{WHEEL_WITH_LIBRARY}'`, or set ORT_DYLIB_PATH to the file {LIBRARY}"
        ))
    })?;
    log::debug!("ONNX Runtime is {}", path.display());
    let logger = |level, _: &str, _: &str, _: &str, message: &str| match level {
        LogLevel::Verbose | LogLevel::Info => log::trace!("ONNX Runtime: {message}"),
        _ => log::debug!("ONNX Runtime: {message}"),
    };
    environment.with_telemetry(false).with_logger(Arc::new(logger)).commit();
    Ok(path)
}

/// The folder of the `onnxruntime` package of the `python3` on the path.
fn python_package() -> Option<PathBuf> {
    let script = "import importlib.util as u; print(u.find_spec('onnxruntime').origin, end='')";
    // Python looks in its working folder first, and the user's may hold anything.
    let found = Command::new("python3").args(["-c", script]).current_dir("/").output().ok()?;
    let origin = PathBuf::from(String::from_utf8(found.stdout).ok()?);
    origin.parent().filter(|_| origin.is_absolute()).map(Path::to_owned)
}

fn library_in(package: &Path) -> Option<PathBuf> {
    // The version follows `.so`, but comes before `.dylib`.
    let is_library = |file: &std::fs::DirEntry| {
        let name = file.file_name().to_string_lossy().into_owned();
        name.starts_with("libonnxruntime.") && name.contains(std::env::consts::DLL_SUFFIX)
    };
    package.join("capi").read_dir().ok()?.flatten().find(is_library).map(|file| file.path())
}
