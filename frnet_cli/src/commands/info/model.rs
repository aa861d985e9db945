//! `frnet info` on a model: its shape, its description, and where each value came from.

use std::path::Path;

use anyhow::Result;
use frnet_core::{Description, Parameters, SensorModel, Settings};
use frnet_io::InputKind;
use frnet_network::Network;
use serde_json::{Value, json};

use crate::options::find_model;

/// The loader tells the user what such a file is.
const CHECKPOINT_EXTENSIONS: [&str; 3] = ["pth", "pt", "ckpt"];

pub fn is_model(path: &Path) -> bool {
    let has_extension =
        |path: &Path, wanted| path.extension().is_some_and(|e| e.eq_ignore_ascii_case(wanted));
    let is_onnx = |path: &Path| has_extension(path, "onnx");
    let is_checkpoint = CHECKPOINT_EXTENSIONS.into_iter().any(|wanted| has_extension(path, wanted));
    let holds_onnx = || path.read_dir().into_iter().flatten().flatten().any(|e| is_onnx(&e.path()));
    let is_bag = || InputKind::of(path) == Ok(InputKind::Bag);
    frnet_runtime::Model::is_built_in(path)
        || is_onnx(path)
        || is_checkpoint
        || holds_onnx() && !is_bag()
}

/// In the report, `description` has an entry for each key.
pub fn describe(parameters: &Parameters, as_json: bool) -> Result<Value> {
    let model = find_model(parameters)?;
    let Network { grid, stages, .. } = &model.network;
    let mut report = json!({
        "model": model.name(),
        "demo": model.is_demo(),
        "bytes": model.bytes().len(),
        "sha256": frnet_io::sha256(model.bytes()),
        "graph_hash": model.graph_hash().to_string(),
        "output": if model.ends_in_logits() { "logits" } else { "probabilities" },
        "sensor": SensorModel::with_grid(*grid).map(|sensor| sensor.to_string()),
        "grid": [grid.rows, grid.columns],
        "width": model.network.width(),
        "blocks": Vec::from_iter(stages.iter().map(|stage| stage.blocks.len())),
        "classes": model.network.classes(),
    });
    let description = model.description(parameters)?;
    // A model that cannot run is described as far as it goes.
    match description.settings() {
        Ok(Settings { sensor, classes, .. }) => {
            description.warnings().iter().for_each(|warning| log::warn!("{warning}"));
            report["fov_deg"] = json!([sensor.fov_down_deg, sensor.fov_up_deg]);
            report["class_names"] = classes.names().into();
        }
        Err(error) => log::warn!("it cannot run: {error}"),
    }
    report["description"] = entries(&description, as_json);
    Ok(report)
}

fn entries(description: &Description, as_json: bool) -> Value {
    let entries = description.entries().map(|(key, value, origin)| {
        let value = json!(value);
        match as_json {
            true => (key, json!({ "value": value, "origin": origin.to_string() })),
            false => (key, format!("{value}  ({origin})").into()),
        }
    });
    entries.collect()
}
