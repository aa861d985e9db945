//! Loads the NVIDIA libraries that pip installed beside `onnxruntime-gpu`. They are on no search
//! path, but the loader gives a provider any library of the right name that is already loaded.
//! ONNX Runtime's `preload_dlls` does the same for Python, though not for TensorRT.

use std::path::{Path, PathBuf};

/// Each library, and its package up to CUDA 12. One that another needs comes first.
const CUDA: [(&str, &str); 7] = [
    ("cudart", "cuda_runtime"),
    ("cublasLt", "cublas"),
    ("cublas", "cublas"),
    ("nvrtc", "cuda_nvrtc"),
    ("curand", "curand"),
    ("nvJitLink", "nvjitlink"),
    ("cufft", "cufft"),
];
const TENSORRT: [&str; 3] = ["nvinfer", "nvinfer_plugin", "nvonnxparser"];

/// `onnx_runtime` is that library's path. Whatever pip did not install is left to the system.
pub(super) fn preload(onnx_runtime: &Path, with_tensorrt: bool) {
    for library in installed_beside(onnx_runtime, with_tensorrt).unwrap_or_default() {
        match ort::util::preload_dylib(library.as_os_str()) {
            Ok(()) => log::debug!("loaded {}", library.display()),
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                log::warn!("cannot load {} ({cause}); install it again", library.display());
            }
        }
    }
}

fn installed_beside(onnx_runtime: &Path, with_tensorrt: bool) -> Option<Vec<PathBuf>> {
    let capi = onnx_runtime.parent().filter(|folder| folder.ends_with("onnxruntime/capi"))?;
    let packages = capi.parent()?.parent()?;
    let nvidia = |package: &str| packages.join("nvidia").join(package).join("lib");
    let version = cuda_version(capi);
    let mut wanted = Vec::from(CUDA.map(|(name, package)| match version {
        ..13 => (name, nvidia(package)),
        _ => (name, nvidia(&format!("cu{version}"))),
    }));
    // cuDNN finds its other parts by itself.
    wanted.push(("cudnn", nvidia("cudnn")));
    if with_tensorrt {
        wanted.extend(TENSORRT.map(|name| (name, packages.join("tensorrt_libs"))));
    }
    Some(wanted.iter().flat_map(|(name, folder)| versions_in(folder, name)).collect())
}

/// The major version that the wheel was built for. The first wheels with a library do not say.
fn cuda_version(capi: &Path) -> u32 {
    let info = std::fs::read_to_string(capi.join("build_and_package_info.py")).unwrap_or_default();
    let stated = info.lines().find_map(|line| line.strip_prefix("cuda_version = '"));
    stated.and_then(|version| version.split('.').next()?.parse().ok()).unwrap_or(12)
}

/// The files `libNAME.so.NUMBER`.
fn versions_in(folder: &Path, name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let start = format!("lib{name}.so.");
    let files = folder.read_dir().into_iter().flatten().flatten();
    files.filter_map(move |file| {
        let _major: u32 = file.file_name().to_str()?.strip_prefix(&start)?.parse().ok()?;
        Some(file.path())
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    /// An empty library that the loader refuses, as it would a real one, until it has `needs`.
    fn library(path: PathBuf, needs: &[&PathBuf]) -> PathBuf {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let soname = format!("-Wl,--no-as-needed,-soname,{}", path.file_name().unwrap().display());
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-nostdlib", &soname]).args(needs);
        assert!(compiler.args(["-xc", "/dev/null", "-o"]).arg(&path).status().unwrap().success());
        path
    }

    #[test]
    fn a_provider_loads_once_the_libraries_of_either_layout_are_loaded() {
        // No real library has these numbers, so none can stand in for ours.
        for (info, blas, runtime, number) in [
            ("package_name = 'onnxruntime-gpu'\n", "cublas", "cuda_runtime", 912),
            ("__version__ = '1.32.0'\ncuda_version = '13.0'\n", "cu13", "cu13", 913),
        ] {
            let packages = tempfile::tempdir().unwrap();
            let install = |name: &str, needs: &[&PathBuf]| {
                library(packages.path().join(format!("{name}.so.{number}")), needs)
            };
            let light = install(&format!("nvidia/{blas}/lib/libcublasLt"), &[]);
            let cublas = install(&format!("nvidia/{blas}/lib/libcublas"), &[&light]);
            let cudart = install(&format!("nvidia/{runtime}/lib/libcudart"), &[]);
            let cudnn = install("nvidia/cudnn/lib/libcudnn", &[]);
            let nvinfer = install("tensorrt_libs/libnvinfer", &[]);
            let parser = install("tensorrt_libs/libnvonnxparser", &[&nvinfer]);
            let cuda = install("onnxruntime/capi/cuda", &[&cublas, &cudart, &cudnn]);
            let tensorrt = install("onnxruntime/capi/tensorrt", &[&cublas, &parser]);
            fs::write(cuda.with_file_name("build_and_package_info.py"), info).unwrap();

            let onnx_runtime = cuda.with_file_name("libonnxruntime.so.1");
            let loads = |path: &Path| ort::util::preload_dylib(path.as_os_str()).is_ok();
            assert!(!loads(&cuda));
            preload(&onnx_runtime, false);
            assert!(loads(&cuda) && !loads(&tensorrt), "{info}");
            preload(&onnx_runtime, true);
            assert!(loads(&tensorrt), "{info}");
        }
    }
}
