//! A vehicle's sensors: their streams on shared engines, and the merging of their clouds.

mod backlog;
mod contribution;
mod merger;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use frnet_core::{Error, Lidar, Parameters, Result};

use crate::{Engine, Model, Stream, WhenMissing};
pub use backlog::{Backlog, Turn};
pub use contribution::{Contribution, MergePlacement, MergeSettings, Merged, MissingSensor};
pub use merger::{MergeTicket, Merger};

/// One of a vehicle's sensors, ready for its clouds.
#[non_exhaustive]
pub struct VehicleSensor {
    pub lidar: Lidar,
    pub model: Arc<Model>,
    pub stream: Stream,
}

/// Opens a stream for each of the parameters' [`lidars`](Parameters::lidars). Sensors with the same
/// model and backend share an engine, and all engines share the threads or the card.
pub fn open_vehicle(
    parameters: &Parameters,
    when_missing: WhenMissing,
) -> Result<Vec<VehicleSensor>> {
    let mut sensors = Vec::new();
    for lidar in parameters.lidars()? {
        let name = lidar.name.clone();
        let sensor = open_sensor(lidar, when_missing, &sensors);
        sensors.push(sensor.map_err(|error| naming(name.as_deref(), error))?);
    }
    Ok(sensors)
}

fn open_sensor(
    lidar: Lidar,
    when_missing: WhenMissing,
    others: &[VehicleSensor],
) -> Result<VehicleSensor> {
    let parameters = &lidar.parameters;
    let names_same_model = |other: &&VehicleSensor| {
        let theirs = &other.lidar.parameters;
        theirs.onnx_path == parameters.onnx_path && theirs.sensor_model == parameters.sensor_model
    };
    let model = match others.iter().find(names_same_model) {
        Some(other) => other.model.clone(),
        None => Arc::new(Model::find(parameters, when_missing)?),
    };
    let mut settings = model.settings(parameters)?;
    settings.name.clone_from(&lidar.name);

    let runs_the_same = |other: &&VehicleSensor| {
        other.model.bytes() == model.bytes() && same_backend(&other.lidar.parameters, parameters)
    };
    let engine = match (others.iter().find(runs_the_same), others.first()) {
        (Some(twin), _) => twin.stream.engine().clone(),
        (None, Some(first)) => first.stream.engine().open_beside(&model, parameters)?,
        (None, None) => Engine::open(&model, parameters)?,
    };
    Ok(VehicleSensor { stream: engine.stream(settings)?, lidar, model })
}

fn same_backend(a: &Parameters, b: &Parameters) -> bool {
    let chooses = |name: &&&str| {
        ["backend", "precision", "p150.", "onnxruntime."]
            .iter()
            .any(|start| name.starts_with(start))
    };
    Parameters::NAMES.iter().filter(chooses).all(|name| a.get(name) == b.get(name))
}

fn naming(lidar: Option<&str>, error: Error) -> Error {
    let Some(lidar) = lidar else { return error };
    let text = format!("lidars.{lidar}: {error}");
    match error {
        Error::Model(_) => Error::Model(text),
        Error::Backend(_) => Error::Backend(text),
        _ => Error::Parameter(text),
    }
}
