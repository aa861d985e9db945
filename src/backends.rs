//! Opens a backend by name.

use std::time::Duration;

use cpu_backend::CpuBackend;
use frnet_core::{Backend, Error, Parameters, Pipeline, Result};
use tt_backend::{Dispatch, Options, Precision};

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
        "auto" if tt_backend::card_present() => {
            log::info!("backend auto: a p150 is present, and runs the network");
            open_backend("p150", model, parameters)
        }
        "auto" => {
            let why =
                if cfg!(feature = "p150") { "no p150 is present" } else { "built without p150" };
            log::info!("backend auto: {why}, so the CPU runs the network");
            open_backend("cpu", model, parameters)
        }
        "p150" => tt_backend::open(&model.network, &p150_options(parameters)?),
        "p150-emulated" => tt_backend::open_emulated(&model.network, &p150_options(parameters)?),
        "cpu" => Ok(Box::new(CpuBackend::new(&model.network, parameters.threads)?)),
        "onnxruntime" => Ok(Box::new(OnnxRuntime::open(model, &parameters.onnxruntime_provider)?)),
        _ => Err(Error::Parameter(format!(
            "`{name}` is not a backend; use auto, cpu, p150, p150-emulated or onnxruntime"
        ))),
    }
}

/// The p150's share of the parameters.
pub fn p150_options(parameters: &Parameters) -> Result<Options> {
    parameters.settings()?;
    let file =
        |name: &Option<String>| name.as_ref().filter(|name| !name.is_empty()).map(Into::into);
    let (ethernet, precise) =
        (parameters.p150_dispatch == "ethernet", parameters.precision == "precise");
    Ok(Options {
        device_id: parameters.p150_device_id,
        timeout: parameters.p150_timeout_ms.map(|ms| Duration::from_secs_f64(ms / 1000.0)),
        dispatch: if ethernet { Dispatch::Ethernet } else { Dispatch::Worker },
        precision: if precise { Precision::Precise } else { Precision::Default },
        point_capacity: parameters.p150_point_capacity.unwrap_or(Options::default().point_capacity),
        recipe: file(&parameters.p150_recipe),
        profile: file(&parameters.p150_profile),
    })
}
