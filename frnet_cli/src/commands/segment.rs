//! `frnet segment`. What its options say of formats comes from `frnet_io`'s tables.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use frnet_batch::{DriveOptions, Observer, Spec, warnings};
use frnet_core::declaration::POINTS;
use frnet_io::{BagWriter, DataSetFormat, Format, InputKind, printable};

use crate::options::{PointOptions, PoseOptions};
use crate::run_options::{RunOptions, describe, parse};
use crate::{console, interrupt};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = format!(
        "A cloud ({}), a bag ({}, rosbag2 folder) or a folder",
        InputKind::Cloud.extensions(),
        InputKind::Bag.extensions()
    ))]
    input: PathBuf,
    #[arg(short, long, help = format!(
        "{} for a cloud; .{} for a bag, or a folder for its frames; a folder for a folder",
        Format::output_extensions(),
        BagWriter::EXTENSION
    ))]
    output: PathBuf,
    /// Replace any file in an output's place, and redo a folder's finished outputs
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    points: PointOptions,
    /// Write the node's filtered cloud: as the file, or as one more topic of a bag
    #[arg(long, help_heading = POINTS)]
    filtered: bool,
    /// Run no model: draw, convert or select by the input's own class_id, or by its .label files
    #[arg(long, conflicts_with = "filtered", help_heading = POINTS)]
    use_labels: bool,
    /// What each cloud of a folder, or each frame of one bag, becomes; `semantickitti` and
    /// `nuscenes` make a drive a data set [default: pcd]
    #[arg(long, ignore_case = true, value_parser = output_format_parser(), help_heading = "Files")]
    format: Option<(Format, Option<DataSetFormat>)>,
    /// The ids in a .label, which must be stated, or in a LAS file's classification: `model`,
    /// `semantickitti`, `nuscenes`, or a YAML file of lines such as `car: 10` [default for LAS: ASPRS]
    #[arg(long, value_name = "NAME|FILE", help_heading = "Files")]
    label_ids: Option<PathBuf>,
    /// With --use-labels, the ids in the input's .label files [default: what their provenance or
    /// data set says, or else --label-ids]
    #[arg(long, value_name = "NAME|FILE", help_heading = "Files")]
    input_ids: Option<PathBuf>,
    /// Metres from the middle of a picture to its sides [default: 40 for the frames of a bag, else
    /// fitted to the cloud]
    #[arg(long, value_name = "METRES", value_parser = parse_range, help_heading = "Files")]
    picture_range: Option<f32>,
    /// The topic of the segmentation cloud; the others go beside it [default:
    /// /lidar_frnet/segmentation]
    #[arg(long, value_name = "TOPIC", value_parser = parse_topic, help_heading = "Bags")]
    output_topic: Option<String>,
    /// Add the coloured cloud too
    #[arg(long, alias = "visualisation", help_heading = "Bags")]
    visualization: bool,
    /// Write the points that are not ground or noise: as the file, or for all sensors as one more
    /// topic of a bag
    #[arg(long, help_heading = POINTS)]
    obstacles: bool,
    /// Write the points of the ground, likewise
    #[arg(long, help_heading = POINTS)]
    ground: bool,
    /// Add every sensor's points with Autoware's class ids, as one cloud for a detector
    #[arg(long, help_heading = "Bags")]
    segmented: bool,
    /// Label each point from the whole drive: a bag, or a folder of one sensor's consecutive sweeps
    #[arg(long, help_heading = "Drives")]
    vote: bool,
    /// Add the field instance_id, which stays with a vehicle, rider or person through the drive
    #[arg(long, help_heading = "Drives")]
    instances: bool,
    /// Write each object's class, box and velocity in each sweep to this table (.csv, .json or
    /// .jsonl); a bag also gets them as markers
    #[arg(long, value_name = "FILE", help_heading = "Drives")]
    objects: Option<PathBuf>,
    /// Write the sweeps to this table, those most worth correcting first
    #[arg(long, value_name = "FILE", help_heading = "Drives")]
    review: Option<PathBuf>,
    #[command(flatten)]
    poses: PoseOptions,
    /// Take only share I of N (I from 0), so that N jobs can split one folder
    #[arg(long, value_name = "I/N", value_parser = parse_shard, help_heading = "Folders")]
    shard: Option<(usize, usize)>,
    /// Write each frame's count of each class to this table: CSV, or JSON if it ends in .json
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    run: RunOptions,
}

pub fn run(args: Args) -> Result<()> {
    run_and_report(args.into_spec()?)
}

pub fn run_and_report(spec: Spec) -> Result<()> {
    let json = spec.json;
    let observer = Observer {
        is_cancelled: interrupt::is_requested,
        before_writing: interrupt::catch,
        begin: |length, unit| {
            let bar = console::progress_bar(length, unit);
            Box::new(move || bar.inc(1))
        },
        // The closing summary meets the same fault in the terminal, and reports it.
        bag_done: if json { |_| () } else { |line| drop(console::print(printable(line))) },
    };
    let report = frnet_batch::run(Spec { observer, ..spec });
    warnings::report_withheld_warnings();
    let report = report?;
    match json {
        true => console::print_json(&report.to_json())?,
        false => report.lines().iter().try_for_each(|line| console::print(printable(line)))?,
    }
    report.conclude()
}

/// What the words that follow `frnet segment` ask for.
pub fn segment_spec(words: Vec<OsString>) -> Result<Spec> {
    parse::<Args>("frnet segment", words)?.into_spec()
}

/// For each of its options, without the dashes before it, whether it takes a value.
pub fn segment_options() -> Vec<(String, bool)> {
    describe::<Args>()
}

impl Args {
    fn into_spec(self) -> Result<Spec> {
        let Self { vote, instances, objects, review, .. } = self;
        let (format, data_set) = self.format.unzip();
        Ok(Spec {
            input: self.input,
            output: self.output,
            force: self.force,
            filtered: self.filtered,
            use_labels: self.use_labels,
            format,
            label_ids: self.label_ids,
            input_ids: self.input_ids,
            picture_range: self.picture_range,
            output_topic: self.output_topic,
            visualization: self.visualization,
            obstacles: self.obstacles,
            ground: self.ground,
            segmented: self.segmented,
            drive: DriveOptions {
                vote,
                instances,
                objects,
                review,
                data_set: data_set.flatten(),
                ..self.poses.into()
            },
            shard: self.shard,
            stats: self.stats,
            ..self.run.into_spec(&self.points)?
        })
    }
}

fn parse_range(text: &str) -> Result<f32, &'static str> {
    let metres = text.parse().ok().filter(|metres| (0.1..=1e6).contains(metres));
    metres.ok_or("give 0.1 to 1000000 metres, such as 40")
}

fn parse_topic(text: &str) -> Result<String, &'static str> {
    let name = text.strip_prefix('/').unwrap_or(text);
    let legal = |part: &str| {
        part.starts_with(|c: char| !c.is_ascii_digit())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match name.split('/').all(legal) {
        true => Ok(format!("/{name}")),
        false => Err("give a ROS topic name: letters, digits and _ between slashes"),
    }
}

fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
    numbers.filter(|(index, count)| index < count).ok_or("give I/N with I below N, such as 0/8")
}

/// To the other options, a data set is a folder of `.label` files.
fn output_format_parser() -> impl TypedValueParser<Value = (Format, Option<DataSetFormat>)> {
    let names = Format::all().filter(Format::can_write).map(|format| format.extension());
    let names = names.chain(DataSetFormat::ALL.map(DataSetFormat::name));
    PossibleValuesParser::new(names).try_map(|name| {
        let data_set = DataSetFormat::named(&name);
        let format = Format::named(if data_set.is_some() { "label" } else { &name });
        format.map(|format| (format, data_set)).ok_or("no such format")
    })
}
