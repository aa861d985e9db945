//! Labels sweeps from a thread for each sensor, on engines that share one pool or one card. Prints
//! a digest of every output, and the process's peak memory, as JSON.
//!
//! `cargo run --release --example streams -- BACKEND MODEL.onnx=SWEEP[,SWEEP]... [MODEL.onnx=...]...`

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result};
use frnet_core::{Cloud, Parameters, Settings};
use frnet_runtime::{Engine, Model, Stream, WhenMissing};

/// Labels the files in turn, and gives a digest of each one's segmentation cloud.
fn label(mut stream: Stream, files: &str) -> Result<Vec<String>> {
    let mut digests = Vec::new();
    let mut output = Cloud::default();
    for file in files.split(',') {
        let cloud = frnet_io::read_cloud(file.as_ref(), &Default::default())?;
        let result = stream.segment(&cloud, None)?;
        result.write_segmentation(&mut output);
        stream.recycle(result);

        let mut hasher = DefaultHasher::new();
        output.data.hash(&mut hasher);
        digests.push(format!("{:016x}", hasher.finish()));
    }
    Ok(digests)
}

fn peak_memory_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (backend, sensors) = arguments.split_first().context("name a backend, then MODEL=SWEEP")?;
    let mut parameters = Parameters::default();
    parameters.backend = backend.clone();
    frnet_runtime::prepare_environment(&parameters);

    let mut engines: HashMap<&str, (Engine, Settings)> = HashMap::new();
    let mut streams = Vec::new();
    for sensor in sensors {
        let (path, files) = sensor.split_once('=').context("write a sensor as MODEL=SWEEP")?;
        if !engines.contains_key(path) {
            parameters.onnx_path = Some(path.into());
            let model = Model::find(&parameters, WhenMissing::Refuse)?;
            let engine = match engines.values().next() {
                Some((other, _)) => other.open_beside(&model, &parameters)?,
                None => Engine::open(&model, &parameters)?,
            };
            engines.insert(path, (engine, model.settings(&parameters)?));
        }
        let (engine, settings) = &engines[path];
        streams.push((engine.stream(settings.clone())?, files));
    }

    let digests = std::thread::scope(|scope| {
        let start = |(stream, files)| scope.spawn(move || label(stream, files));
        let threads: Vec<_> = streams.into_iter().map(start).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no panic"))
            .collect::<Result<Vec<_>>>()
    })?;
    println!(
        "{}",
        serde_json::json!({"digests": digests, "peak_memory_bytes": peak_memory_bytes()})
    );
    Ok(())
}
