//! `frnet info`: describes a cloud, a bag or a model.

mod model;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use frnet_batch::without_panic;
use frnet_core::{Cloud, Field, FieldType, SensorModel};
use frnet_io::{
    Bag, Format, InputKind, Message, Provenance, ReadOptions, find_inputs, holds_other_inputs,
    printable, read_cloud,
};
use serde_json::{Map, Value, json};

use crate::console::{about, print, print_json, report_withheld_warnings};
use crate::interrupt;
use crate::options::{InputOptions, ParameterOptions, sensor_names};

#[derive(clap::Args)]
pub struct Args {
    /// A cloud, a bag, a folder of those, an output, an ONNX file, a model folder, `demo` or `demo-small`
    input: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: InputOptions,
    /// Which model of a folder
    #[arg(long, ignore_case = true, value_parser = sensor_names(), help_heading = "Input")]
    sensor: Option<SensorModel>,
    #[command(flatten, next_help_heading = "Over a model's description")]
    parameters: ParameterOptions,
}

pub fn run(args: Args) -> Result<()> {
    interrupt::catch()?;
    let mut parameters = args.parameters.load()?;
    let report = if model::is_model(&args.input) {
        parameters.onnx_path = Some(args.input.to_string_lossy().into());
        parameters.sensor_model = args.sensor.or(parameters.sensor_model);
        model::describe(&parameters, args.json)?
    } else {
        describe_path(&args.input, &args.reading.to_read_options())?
    };
    report_withheld_warnings();
    Ok(if args.json { print_json(&report) } else { print(as_text(&report, 0).join("\n")) }?)
}

fn describe_path(path: &Path, options: &ReadOptions) -> Result<Value> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    match Format::named(&extension) {
        // A .label or a picture holds no cloud, but may say what made it.
        Some(format) if !format.can_read() && path.is_file() => Ok(json!({
            "format": format.extension(),
            "bytes": path.metadata()?.len(),
            "provenance": Provenance::read(path),
        })),
        _ => describe_input(path, InputKind::of(path)?, options),
    }
}

fn describe_input(path: &Path, kind: InputKind, options: &ReadOptions) -> Result<Value> {
    let mut report = about(path, || without_panic(|| describe(path, kind, options)))?;
    if let Some(provenance) = Provenance::read(path) {
        report["provenance"] = json!(provenance);
    }
    Ok(report)
}

fn describe(path: &Path, kind: InputKind, options: &ReadOptions) -> Result<Value> {
    match kind {
        InputKind::Cloud => describe_cloud(&read_cloud(path, options)?),
        InputKind::Bag => describe_bag(&Bag::open(path, options)?),
        InputKind::Unreadable => describe(path, InputKind::of(path)?, options),
        // A folder with only the splits of one recording is a bag, even with no metadata.
        _ => match Bag::open(path, options) {
            Ok(bag) if !holds_other_inputs(path) => describe_bag(&bag),
            _ => describe_folder(path, options),
        },
    }
}

fn describe_folder(folder: &Path, options: &ReadOptions) -> Result<Value> {
    let mut inputs = Map::new();
    for (path, kind) in find_inputs(folder, None, &options.hooks)? {
        let report = describe_input(&path, kind, options).unwrap_or_else(describe_error);
        interrupt::check()?;
        inputs.insert(path.strip_prefix(folder)?.to_string_lossy().into(), report);
    }
    Ok(json!({ "inputs": inputs }))
}

fn describe_error(error: anyhow::Error) -> Value {
    json!({ "error": format!("{error:#}") })
}

/// Means are over the points whose x, y and z are finite.
fn describe_cloud(cloud: &Cloud) -> Result<Value> {
    let reader = cloud.reader()?;
    let mut finite = 0u64;
    let mut at_origin = 0u64;
    let mut sums = [0.0; 3];
    let mut with_intensity = 0u64;
    let mut intensity_sum = 0.0;
    let mut range = [f64::MAX, f64::MIN];
    for [x, y, z, intensity] in reader.values().filter(|p| p[..3].iter().all(|v| v.is_finite())) {
        finite += 1;
        at_origin += u64::from([x, y, z] == [0.0; 3]);
        sums = [sums[0] + x, sums[1] + y, sums[2] + z];
        if reader.has_intensity() && intensity.is_finite() {
            with_intensity += 1;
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
        "mean_intensity": mean(intensity_sum, with_intensity),
        "intensity_range": (with_intensity > 0).then_some(range),
    }))
}

fn describe_field(Field { name, offset, datatype, count }: &Field) -> String {
    let elements = if *count > 1 { format!("[{count}]") } else { String::new() };
    // As NumPy names types: `f4` for a float of four bytes.
    let letter = match datatype {
        FieldType::I8 | FieldType::I16 | FieldType::I32 | FieldType::I64 => 'i',
        FieldType::U8 | FieldType::U16 | FieldType::U32 | FieldType::U64 => 'u',
        FieldType::F32 | FieldType::F64 => 'f',
    };
    format!("{name}:{letter}{}{elements}@{offset}", datatype.size())
}

fn describe_bag(bag: &Bag) -> Result<Value> {
    let mut topics = Map::new();
    // The cloud topics whose first message is still to be described.
    let mut awaited = BTreeSet::new();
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
    Ok(json!({ "files": bag.files().count(), "topics": topics }))
}

fn describe_message(message: &Message) -> Result<Value> {
    let (header, cloud) = message.cloud()?;
    let mut report = describe_cloud(&cloud)?;
    report["stamp_ns"] = header.stamp_ns().into();
    report["frame_id"] = header.frame_id.into();
    Ok(report)
}

/// A line for each key, with nested ones indented.
fn as_text(report: &Value, indent: usize) -> Vec<String> {
    let entries = || report.as_object().into_iter().flatten();
    let is_flat = entries().all(|(_, value)| !value.is_object());
    let width = entries().filter(|_| is_flat).map(|(key, _)| key.len()).fold(16, usize::max);
    let mut lines = Vec::new();
    for (key, value) in entries() {
        let shown = match value {
            Value::Object(_) => String::new(),
            Value::Null => "none".into(),
            Value::String(text) => text.clone(),
            Value::Number(number) if number.is_f64() => {
                format!("{:.4}", number.as_f64().unwrap_or_default())
            }
            other => other.to_string(),
        };
        lines.push(printable(format!("{:indent$}{key:<width$} {shown}", "").trim_end()));
        lines.extend(as_text(value, indent + 2));
    }
    lines
}
