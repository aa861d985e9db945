//! `frnet info`: describes a cloud, a bag or a model.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use frnet_core::{Cloud, Field, Network, Parameters, SensorModel, Settings};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::bag::{Bag, Message, holds_other_inputs, is_bag_folder};
use crate::console::print;
use crate::input::{Kind, walk};
use crate::options::{InputOptions, find_model};
use crate::{formats, interrupt, ros};

#[derive(clap::Args)]
pub struct Args {
    /// A cloud, a bag, a folder of those, an ONNX file, Autoware's model folder, or `demo`
    input: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: InputOptions,
    /// Which model of a folder: ot128 or qt128
    #[arg(long, help_heading = "Input")]
    sensor: Option<SensorModel>,
}

pub fn run(args: Args) -> Result<()> {
    interrupt::catch()?;
    let report = match is_model(&args.input) {
        true => describe_model(&args)?,
        false => describe(&args.input, Kind::of(&args.input)?, &args.reading)?,
    };
    Ok(print(if args.json { format!("{report:#}") } else { as_text(&report, 0).join("\n") })?)
}

fn describe(path: &Path, kind: Kind, options: &InputOptions) -> Result<Value> {
    match kind {
        Kind::Cloud => describe_cloud(&formats::read(path, options)?),
        Kind::Bag => describe_bag(&Bag::open(path)?),
        // The splits of one recording are a bag even with no metadata.
        Kind::Folder => match Bag::open(path) {
            Ok(bag) if !holds_other_inputs(path) => describe_bag(&bag),
            _ => describe_folder(path, options),
        },
    }
}

fn describe_folder(folder: &Path, options: &InputOptions) -> Result<Value> {
    let mut inputs = Map::new();
    for (path, kind) in walk(folder, None)? {
        let report = describe(&path, kind, options).unwrap_or_else(describe_error);
        interrupt::check()?;
        inputs.insert(path.strip_prefix(folder)?.to_string_lossy().into(), report);
    }
    Ok(json!({ "inputs": inputs }))
}

fn describe_error(error: anyhow::Error) -> Value {
    json!({ "error": format!("{error:#}") })
}

fn is_model(path: &Path) -> bool {
    let is_onnx = |path: &Path| path.extension().is_some_and(|e| e.eq_ignore_ascii_case("onnx"));
    let holds_onnx = || path.read_dir().into_iter().flatten().flatten().any(|e| is_onnx(&e.path()));
    path == Path::new("demo") || is_onnx(path) || holds_onnx() && !is_bag_folder(path)
}

fn describe_model(args: &Args) -> Result<Value> {
    let mut parameters = Parameters::default();
    parameters.onnx_path = Some(args.input.to_string_lossy().into());
    parameters.sensor_model = args.sensor;
    let model = find_model(&parameters)?;
    let Network { grid, stages, .. } = &model.network;
    let mut report = json!({
        "model": model.name(),
        "demo": model.is_demo(),
        "bytes": model.bytes().len(),
        "sha256": format!("{:x}", Sha256::digest(model.bytes())),
        "graph_hash": model.graph_hash().to_string(),
        "sensor": SensorModel::with_grid(*grid).map(|sensor| sensor.to_string()),
        "grid": [grid.rows, grid.columns],
        "width": model.network.width(),
        "blocks": Vec::from_iter(stages.iter().map(|stage| stage.blocks.len())),
        "classes": model.network.classes(),
    });
    // A model that lacks its ml_package file can still be described.
    match model.settings(&parameters) {
        Ok(Settings { sensor, classes, .. }) => {
            report["fov_deg"] = json!([sensor.fov_down_deg, sensor.fov_up_deg]);
            report["class_names"] = classes.names().into();
        }
        Err(error) => log::warn!("{error}"),
    }
    Ok(report)
}

/// Means are over the points whose x, y and z are finite.
fn describe_cloud(cloud: &Cloud) -> Result<Value> {
    let reader = cloud.reader()?;
    let (mut finite, mut at_origin, mut sums) = (0u64, 0u64, [0.0; 3]);
    let (mut lit, mut intensity_sum, mut range) = (0u64, 0.0, [f64::MAX, f64::MIN]);
    for [x, y, z, intensity] in reader.values().filter(|p| p[..3].iter().all(|v| v.is_finite())) {
        finite += 1;
        at_origin += u64::from([x, y, z] == [0.0; 3]);
        sums = [sums[0] + x, sums[1] + y, sums[2] + z];
        if reader.has_intensity() && intensity.is_finite() {
            lit += 1;
            intensity_sum += intensity;
            range = [range[0].min(intensity), range[1].max(intensity)];
        }
    }
    let mean = |sum: f64, count: u64| (count > 0).then(|| sum / count as f64);
    Ok(json!({
        "points": cloud.point_count(),
        "finite": finite,
        "at_origin": at_origin,
        "height": cloud.height,
        "width": cloud.width,
        "point_step": cloud.point_step,
        "fields": Vec::from_iter(cloud.fields.iter().map(describe_field)).join(" "),
        "mean_x": mean(sums[0], finite),
        "mean_y": mean(sums[1], finite),
        "mean_z": mean(sums[2], finite),
        "mean_intensity": mean(intensity_sum, lit),
        "intensity_range": (lit > 0).then_some(range),
    }))
}

fn describe_field(Field { name, offset, datatype, count }: &Field) -> String {
    let elements = if *count > 1 { format!("[{count}]") } else { String::new() };
    format!("{name}:{}{}{elements}@{offset}", formats::type_code(*datatype), datatype.size())
}

fn describe_bag(bag: &Bag) -> Result<Value> {
    let (mut topics, mut awaited) = (Map::new(), BTreeSet::new());
    for (name, topic) in bag.topics()? {
        let entry = json!({ "type": topic.channel.type_name, "messages": topic.messages });
        if topic.channel.holds_clouds() && topic.messages > 0 {
            awaited.insert(name.clone());
        }
        topics.insert(name, entry);
    }
    let mut messages = bag.messages();
    while !awaited.is_empty()
        && let Some(message) = messages.next().transpose()?
    {
        let name = &message.channel.topic;
        if message.channel.holds_clouds() && awaited.remove(name) {
            let first = describe_message(&message);
            topics[name]["first"] = first.unwrap_or_else(describe_error);
        }
    }
    Ok(json!({ "files": bag.files().len(), "topics": topics }))
}

fn describe_message(message: &Message) -> Result<Value> {
    let (header, cloud) = ros::decode_cloud(&message.channel.encoding, &message.data)?;
    let mut report = describe_cloud(&cloud)?;
    report["stamp_ns"] = header.stamp_ns().into();
    report["frame_id"] = header.frame_id.into();
    Ok(report)
}

/// A line for each key, with nested ones indented.
fn as_text(report: &Value, indent: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for (key, value) in report.as_object().into_iter().flatten() {
        let shown = match value {
            Value::Object(_) => String::new(),
            Value::Null => "none".into(),
            Value::String(text) => text.clone(),
            Value::Number(number) if number.is_f64() => {
                format!("{:.4}", number.as_f64().unwrap_or_default())
            }
            other => other.to_string(),
        };
        lines.push(format!("{:indent$}{key:<16} {shown}", "").trim_end().to_owned());
        lines.extend(as_text(value, indent + 2));
    }
    lines
}
