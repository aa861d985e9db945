//! `frnet segment`. What its options say of formats comes from `frnet_io`'s tables.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args as _, FromArgMatches};
use frnet_batch::{Observer, Spec, warnings};
use frnet_core::Value;
use frnet_core::declaration::POINTS;
use frnet_io::{BagWriter, Format, InputKind, printable};

use crate::declared::{Declared, Headings};
use crate::options::{FrameOptions, InputOptions, ModelOptions};
use crate::{console, interrupt};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = format!(
        "A cloud ({}), a bag ({}, rosbag2 folder) or a folder",
        InputKind::Cloud.extensions(),
        InputKind::Bag.extensions()
    ))]
    pub input: PathBuf,
    #[arg(short, long, help = format!(
        "{} for a cloud; .{} for a bag, or a folder for its frames; a folder for a folder",
        Format::output_extensions(),
        BagWriter::EXTENSION
    ))]
    pub output: PathBuf,
    /// Replace any file in an output's place, and redo a folder's finished outputs
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub points: PointOptions,
    #[command(flatten)]
    pub files: FileOptions,
    #[command(flatten)]
    pub bags: BagOptions,
    #[command(flatten)]
    pub folders: FolderOptions,
    #[command(flatten)]
    pub reporting: ReportOptions,
    #[command(flatten)]
    pub reading: InputOptions,
    #[command(flatten)]
    pub frames: FrameOptions,
    #[command(flatten)]
    pub model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let json = args.reporting.json;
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
    let report = frnet_batch::run(Spec { observer, ..args.into_spec()? });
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
    Args::from_arg_matches(&command().try_get_matches_from(words)?)?.into_spec()
}

/// For each of its options, without the dashes before it, whether it takes a value.
pub fn segment_options() -> Vec<(String, bool)> {
    let describe = |argument: &clap::Arg| {
        Some((argument.get_long()?.to_owned(), argument.get_action().takes_values()))
    };
    command().get_arguments().filter_map(describe).collect()
}

fn command() -> clap::Command {
    Args::augment_args(clap::Command::new("frnet segment").no_binary_name(true))
}

impl Args {
    fn into_spec(self) -> Result<Spec> {
        let Self { points, files, bags, reporting, reading, frames, model, .. } = self;
        let mut parameters = model.parameters()?;
        frames.apply(&mut parameters)?;
        if points.declared.has("--interpolated") {
            parameters.insist("keep_fields", &Value::Bool(false))?;
        }
        points.declared.apply(&mut parameters)?;
        Ok(Spec {
            input: self.input,
            output: self.output,
            force: self.force,
            parameters,
            typed: model
                .declared
                .typed()
                .chain(frames.typed())
                .chain(points.declared.typed())
                .collect(),
            parameter_files: model.given.parameter_files,
            topic: reading.topic,
            columns: reading.columns,
            filtered: points.filtered,
            use_labels: points.use_labels,
            format: files.format,
            label_ids: files.label_ids,
            picture_range: files.picture_range,
            output_topic: bags.output_topic,
            visualization: bags.visualization,
            obstacles: bags.obstacles,
            segmented: bags.segmented,
            shard: self.folders.shard,
            stats: reporting.stats,
            json: reporting.json,
            no_strict: reporting.no_strict,
            observer: Observer::default(),
        })
    }
}

pub struct OfPoints;

impl Headings for OfPoints {
    const ALL: &[&str] = &[POINTS];
}

#[derive(clap::Args)]
#[group(id = "points")]
#[command(next_help_heading = POINTS)]
pub struct PointOptions {
    #[command(flatten)]
    pub declared: Declared<OfPoints>,
    /// Write the node's filtered cloud: as the file, or as one more topic of a bag
    #[arg(long)]
    pub filtered: bool,
    /// Run no model: draw, convert or select by the class_id that the input has already
    #[arg(long, conflicts_with = "filtered")]
    pub use_labels: bool,
}

#[derive(clap::Args)]
#[group(id = "files")]
#[command(next_help_heading = "Files")]
pub struct FileOptions {
    /// What each cloud of a folder, or each frame of one bag, becomes [default: pcd]
    #[arg(long, ignore_case = true, value_parser = output_format_parser())]
    pub format: Option<Format>,
    /// The ids in a .label, which must be stated, or in a LAS file's classification: `model`,
    /// `semantickitti`, `nuscenes`, or a YAML file of lines such as `car: 10` [default for LAS: ASPRS]
    #[arg(long, value_name = "NAME|FILE")]
    pub label_ids: Option<PathBuf>,
    /// Metres from the middle of a picture to its sides [default: 40 for the frames of a bag, else
    /// fitted to the cloud]
    #[arg(long, value_name = "METRES", value_parser = parse_range)]
    pub picture_range: Option<f32>,
}

fn parse_range(text: &str) -> Result<f32, &'static str> {
    let metres = text.parse().ok().filter(|metres| (0.1..=1e6).contains(metres));
    metres.ok_or("give 0.1 to 1000000 metres, such as 40")
}

#[derive(clap::Args)]
#[group(id = "bags")]
#[command(next_help_heading = "Bags")]
pub struct BagOptions {
    /// The topic of the segmentation cloud; the others go beside it [default:
    /// /lidar_frnet/segmentation]
    #[arg(long, value_name = "TOPIC", value_parser = parse_topic)]
    pub output_topic: Option<String>,
    /// Add the coloured cloud too
    #[arg(long, alias = "visualisation")]
    pub visualization: bool,
    /// Add every sensor's points that are not ground or noise, as one cloud for a planner
    #[arg(long)]
    pub obstacles: bool,
    /// Add every sensor's points with Autoware's class ids, as one cloud for a detector
    #[arg(long)]
    pub segmented: bool,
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

#[derive(clap::Args)]
#[group(id = "reporting")]
#[command(next_help_heading = "Reports")]
pub struct ReportOptions {
    /// Write each frame's count of each class to this table: CSV, or JSON if it ends in .json
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
    /// Fail if anything was lost, such as a damaged chunk of a bag or a refused frame [default]
    #[arg(long, overrides_with = "no_strict")]
    pub strict: bool,
    /// Report what was lost, but succeed
    #[arg(long)]
    pub no_strict: bool,
}

#[derive(clap::Args)]
#[group(id = "folders")]
#[command(next_help_heading = "Folders")]
pub struct FolderOptions {
    /// Take only share I of N (I from 0), so that N jobs can split one folder
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub shard: Option<(usize, usize)>,
}

fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
    numbers.filter(|(index, count)| index < count).ok_or("give I/N with I below N, such as 0/8")
}

fn output_format_parser() -> impl TypedValueParser<Value = Format> {
    let names = Format::all().filter(Format::can_write).map(|format| format.extension());
    PossibleValuesParser::new(names).try_map(|name| Format::named(&name).ok_or("no such format"))
}
