//! Opens a model on an execution provider. One that cannot start is an error, never a fall-back.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use frnet_core::{Error, Result};
use frnet_network::Network;
use ort::ep::{self, ExecutionProviderDispatch};
use ort::logging::LogLevel;
use ort::session::Session;

use super::{Provider, load_library, nvidia, tensorrt};

/// Gives the session, and the folder of TensorRT's engines if it has one.
pub(super) fn open(
    model: Graph,
    provider: Provider,
    caches: &Path,
) -> Result<(Session, Option<PathBuf>)> {
    let name = provider.name();
    // By default, Ampere and later round the products of "fp32" to TF32's 10 bits.
    let cuda = || ep::CUDA::default().with_tf32(false).build().error_on_failure();
    match provider {
        Provider::Cpu => {
            load_library()?;
            Ok((open_on(model, name, &[])?, None))
        }
        Provider::Cuda => {
            nvidia::preload(&load_library()?, false);
            Ok((open_on(model, name, &[cuda()])?, None))
        }
        Provider::TensorRt { fp16 } => {
            let mut options = tensorrt::Options::new(fp16, model.network.grid.pixels());
            nvidia::preload(&load_library()?, true);
            options.cache_below(caches, model.bytes);
            let session = options.open_session(|options| {
                open_on(model, name, &[options.provider().build().error_on_failure(), cuda()])
            })?;
            Ok((session, options.engine_folder()))
        }
    }
}

fn open_on(model: Graph, name: &str, providers: &[ExecutionProviderDispatch]) -> Result<Session> {
    let cannot_use = |error: ort::Error<_>| {
        let also = if name == "tensorrt" { " and the TensorRT that it was built for" } else { "" };
        Error::Backend(format!(
            "ONNX Runtime cannot use the {name} provider ({}); install NVIDIA's driver and, in \
             place of onnxruntime, the package `onnxruntime-gpu[cuda,cudnn]`{also}, or choose the \
             cpu provider",
            error.to_string().trim()
        ))
    };
    Session::builder()
        .map_err(failed("to start"))?
        .with_log_level(LogLevel::Error)
        .map_err(failed("to start"))?
        // More threads race where cells share a pixel, which moves up to 1 % of the labels.
        .with_intra_threads(1)
        .map_err(failed("to start"))?
        .with_execution_providers(providers)
        .map_err(cannot_use)?
        .commit_from_memory(model.bytes)
        .map_err(failed("to load the model"))
}

/// An ONNX file, and what the loader has found in it.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    pub bytes: &'a [u8],
    pub network: &'a Network,
    pub ends_in_logits: bool,
}

pub fn failed<E: Display>(when: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::Backend(format!("ONNX Runtime failed {when}: {error}"))
}
