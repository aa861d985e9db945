//! What training takes from the engine: sweeps as the network sees them, and a model's weights.

use std::path::PathBuf;

use frnet_core::Preprocessor;
use frnet_models::{Lidar, street_sweep};
use frnet_network::{Conv, Linear, Network};
use frnet_runtime::{AsSweep, place_sweep};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::call::{self, Warned};
use crate::pool::{Input, warn_of};
use crate::setup::Setup;

fn bytes_of(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_ne_bytes()).collect()
}

/// The measured points (four float32 each), the input row of each (uint32), and the placement as JSON.
type NetworkPoints = (Vec<u8>, Vec<u8>, String);

#[pyfunction]
pub fn network_points(
    py: Python<'_>,
    setup: &Setup,
    input: Input,
) -> PyResult<Warned<NetworkPoints>> {
    let mut preprocessor = Preprocessor::new(setup.settings.clone());
    call::warned(py, move || {
        let (placement, notice) = place_sweep(&preprocessor, &input, input.transforms())?;
        notice.into_iter().for_each(warn_of);
        let sweep = preprocessor.prepare(&input.cloud(), placement)?;
        let rows = sweep.scan().sources();
        let points = bytes_of(sweep.scan().points()[..rows.len()].as_flattened());
        let rows = rows.iter().flat_map(|row| row.to_ne_bytes()).collect();
        Ok((points, rows, serde_json::to_string(sweep.placement())?))
    })
}

/// The points (four float32 each) and the class ids of a random sensor's sweep of a random street.
#[pyfunction]
pub fn generated_street(py: Python<'_>, seed: u64) -> (Vec<u8>, Vec<u8>) {
    let sweep = py.detach(|| street_sweep(&Lidar::random(seed), seed));
    (bytes_of(sweep.points.as_flattened()), sweep.labels)
}

#[pyfunction]
pub fn truth_path(py: Python<'_>, sweep: PathBuf) -> PyResult<PathBuf> {
    call::run(py, move || Ok(frnet_io::truth_path(&sweep)?))
}

/// Its name in `reference_model.FRNet`, the shape of its weights, those, and its bias (float32).
type Layer = (String, Vec<usize>, Vec<u8>, Vec<u8>);

fn linear(name: impl Into<String>, layer: &Linear) -> Layer {
    let shape = vec![layer.inputs, layer.outputs];
    (name.into(), shape, bytes_of(&layer.weights), bytes_of(&layer.bias))
}

fn conv(name: String, layer: &Conv) -> Layer {
    let shape = vec![layer.size, layer.size, layer.inputs, layer.outputs];
    (name, shape, bytes_of(&layer.weights), bytes_of(&layer.bias))
}

fn chain<'a, T: 'a>(
    name: &str,
    layers: impl IntoIterator<Item = &'a T>,
    named: fn(String, &T) -> Layer,
) -> Vec<Layer> {
    layers.into_iter().enumerate().map(|(k, layer)| named(format!("{name}.{k}"), layer)).collect()
}

/// The layers of an ONNX file, with their norms folded in.
#[pyfunction]
pub fn network_layers(py: Python<'_>, contents: PyBackedBytes) -> PyResult<Vec<Layer>> {
    call::run(py, move || {
        let network = Network::from_onnx(&contents)?;
        let (scale, shift) = (&network.input_norm.scale, &network.input_norm.shift);
        let mut layers = vec![
            ("input_norm".into(), vec![scale.len()], bytes_of(scale), bytes_of(shift)),
            linear("embed_out", &network.embed_out),
            linear("squeeze", &network.squeeze),
            linear("classify", &network.classify),
        ];
        layers.extend(chain("embed", &network.embed, linear));
        layers.extend(chain("levels.0.trunk", &network.stem, conv));
        layers.extend(chain("pixel_neck", &network.pixel_neck, conv));
        layers.extend(chain("point_neck", &network.point_neck, linear));
        layers.extend(chain("head", &network.head, linear));
        let fusions = network.stages.iter().map(|stage| &stage.fusion);
        for (level, fusion) in [&network.stem_fusion].into_iter().chain(fusions).enumerate() {
            layers.push(linear(format!("levels.{level}.point_mix"), &fusion.point_mix));
            layers.push(conv(format!("levels.{level}.pixel_mix"), &fusion.pixel_mix));
        }
        for (level, stage) in (1..).zip(&network.stages) {
            layers.extend(chain(&format!("levels.{level}.gate"), &stage.gate, conv));
            for (index, block) in stage.blocks.iter().enumerate() {
                let name = format!("levels.{level}.trunk.{index}");
                let branch = [&block.first, &block.second];
                layers.extend(chain(&format!("{name}.branch"), branch, conv));
                layers.extend(block.shortcut.iter().map(|it| conv(format!("{name}.shortcut"), it)));
            }
        }
        Ok(layers)
    })
}
