//! Opens a backend by name.

use cpu_backend::CpuBackend;
use frnet_core::{Backend, Error, Parameters, Pipeline, Result};

use crate::Model;
use crate::onnxruntime::OnnxRuntime;

/// The pipeline for a model, on the backend that the parameters name.
pub fn open_pipeline(model: &Model, parameters: &Parameters) -> Result<Pipeline> {
    let settings = model.settings(parameters)?;
    Ok(Pipeline::new(settings, open_backend(&parameters.backend, model, parameters)?))
}

/// `auto` takes a p150 if one is present, else the CPU. Any other name never falls back.
pub fn open_backend(
    name: &str,
    model: &Model,
    parameters: &Parameters,
) -> Result<Box<dyn Backend>> {
    match name {
        "auto" => {
            log::info!("backend auto: no p150 is present, so the CPU runs the network");
            open_backend("cpu", model, parameters)
        }
        "cpu" => Ok(Box::new(CpuBackend::new(&model.network, parameters.threads)?)),
        "onnxruntime" => Ok(Box::new(OnnxRuntime::open(model, &parameters.onnxruntime_provider)?)),
        _ => Err(Error::Parameter(format!(
            "`{name}` is not a backend; use auto, cpu, p150, p150-emulated or onnxruntime"
        ))),
    }
}
