//! The options of `frnet segment`. What they say of formats comes from `frnet_io`'s tables.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use frnet_core::{Parameters, Value};
use frnet_io::{BagWriter, Format, InputKind};

use crate::options::{FrameOptions, InputOptions, ModelOptions};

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

impl Args {
    /// The node's parameters, with every option that is one of them applied.
    pub fn parameters(&self) -> Result<Parameters> {
        let mut parameters = self.model.parameters()?;
        self.frames.apply(&mut parameters);
        let points = &self.points;
        if points.interpolated || points.no_interpolated {
            parameters.publish_interpolated = points.interpolated;
        }
        if points.keep_fields || points.no_keep_fields || points.interpolated {
            // By name, since a file keeps its fields unless this is stated.
            parameters.set("keep_fields", &Value::Bool(points.keep_fields))?;
        }
        for (parameter, option) in
            [(&mut parameters.only, &points.only), (&mut parameters.without, &points.without)]
        {
            if !option.is_empty() {
                *parameter = Some(option.clone());
            }
        }
        Ok(parameters)
    }
}

#[derive(clap::Args)]
#[group(id = "points")]
#[command(next_help_heading = "Points and fields")]
pub struct PointOptions {
    /// Write each input point with all its fields, then class_id (255 for none) and probability
    /// [default: for a cloud file, and not for a bag's topic]
    #[arg(long, overrides_with = "no_keep_fields")]
    pub keep_fields: bool,
    /// Write only x, y, z, class_id and probability, of the points that have a label
    #[arg(long)]
    pub no_keep_fields: bool,
    /// Keep only the points of these classes, such as car,pedestrian
    #[arg(long, value_name = "CLASSES", value_delimiter = ',', value_parser = parse_class)]
    pub only: Vec<String>,
    /// Leave out the points of these classes, and unless --keep-fields is given the unlabelled ones
    #[arg(long, value_name = "CLASSES", value_delimiter = ',', value_parser = parse_class)]
    pub without: Vec<String>,
    /// Write the node's filtered cloud: as the file, or as one more topic of a bag
    #[arg(long)]
    pub filtered: bool,
    /// Add the interpolated points, as Autoware does; implies --no-keep-fields
    #[arg(long, overrides_with = "no_interpolated")]
    pub interpolated: bool,
    /// Leave interpolated points out, whatever the parameters say [default]
    #[arg(long)]
    pub no_interpolated: bool,
    /// Run no model: draw, convert or select by the class_id that the input has already
    #[arg(long, conflicts_with = "filtered")]
    pub use_labels: bool,
}

fn parse_class(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("give class names between commas; `frnet info MODEL` lists them"),
        name => Ok(name.to_owned()),
    }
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

impl FileOptions {
    pub fn format_or_default(&self) -> Format {
        self.format.or(Format::named("pcd")).expect("pcd is in the table of formats")
    }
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

impl BagOptions {
    pub fn output_topic_or_default(&self) -> &str {
        self.output_topic.as_deref().unwrap_or("/lidar_frnet/segmentation")
    }

    /// What the topics of the other clouds begin with.
    pub fn namespace(&self) -> &str {
        let topic = self.output_topic_or_default();
        topic.strip_suffix("/segmentation").unwrap_or(topic)
    }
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
