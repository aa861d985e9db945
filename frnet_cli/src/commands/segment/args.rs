//! The options of `frnet segment`. What they say of formats comes from `frnet_io`'s tables.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use frnet_io::{BagWriter, Format, InputKind};

use crate::options::{CropOptions, InputOptions, ModelOptions};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = format!(
        "A cloud ({}), a bag ({}, rosbag2 folder) or a folder",
        InputKind::Cloud.extensions(),
        InputKind::Bag.extensions()
    ))]
    pub input: PathBuf,
    #[arg(short, long, help = format!(
        "{} for a cloud; .{} for a bag; a folder for a folder",
        Format::output_extensions(),
        BagWriter::EXTENSION
    ))]
    pub output: PathBuf,
    /// Leave interpolated points out of the output clouds
    #[arg(long)]
    pub no_interpolated: bool,
    #[command(flatten)]
    pub bags: BagOptions,
    #[command(flatten)]
    pub folders: FolderOptions,
    #[command(flatten)]
    pub reading: InputOptions,
    #[command(flatten)]
    pub crop: CropOptions,
    #[command(flatten)]
    pub model: ModelOptions,
}

#[derive(clap::Args)]
#[group(id = "bags")]
#[command(next_help_heading = "Bags")]
pub struct BagOptions {
    /// The topic of the segmentation cloud; the other two go beside it
    #[arg(long, value_name = "TOPIC", default_value = "/lidar_frnet/segmentation")]
    #[arg(value_parser = parse_topic)]
    pub output_topic: String,
    /// Add the filtered cloud too
    #[arg(long)]
    pub filtered: bool,
    /// Add the coloured cloud too
    #[arg(long, alias = "visualisation")]
    pub visualization: bool,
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
#[group(id = "folders")]
#[command(next_help_heading = "Folders")]
pub struct FolderOptions {
    /// What each cloud becomes; a bag always becomes .mcap
    #[arg(long, default_value = "pcd", value_parser = output_format_parser())]
    pub format: Format,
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
