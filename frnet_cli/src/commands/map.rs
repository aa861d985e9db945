//! `frnet map`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use frnet_batch::{DriveOptions, MapSpec, Spec};
use frnet_core::declaration::POINTS;

use super::segment::run_and_report;
use crate::options::{PointOptions, PoseOptions};
use crate::run_options::{RunOptions, describe, parse};

#[derive(clap::Args)]
pub struct Args {
    /// A bag, or a folder of one sensor's consecutive sweeps
    drive: PathBuf,
    /// A cloud file, a .png, or with --tiles a folder
    #[arg(short, long)]
    output: PathBuf,
    /// Replace any file in an output's place
    #[arg(long)]
    force: bool,
    /// The map has one point in each cube of this width, from 0.02 to 5
    #[arg(long, value_name = "METRES", default_value_t = 0.2, value_parser = parse_voxel, help_heading = "Map")]
    voxel: f64,
    /// Write tiles of this width, from 5 to 1000, with the metadata that Autoware's map loader reads
    #[arg(long, value_name = "METRES", value_parser = parse_tiles, help_heading = "Map")]
    tiles: Option<u32>,
    /// Take this from every coordinate, as tiles far from the origin need
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = parse_offset, help_heading = "Map")]
    offset: Option<[f64; 3]>,
    /// The ids in a LAS file's classification: `model`, `semantickitti`, `nuscenes`, or a YAML file
    /// of lines such as `car: 10` [default: ASPRS]
    #[arg(long, value_name = "NAME|FILE", help_heading = "Map")]
    label_ids: Option<PathBuf>,
    #[command(flatten)]
    poses: PoseOptions,
    #[command(flatten)]
    points: PointOptions,
    /// Run no model: trust the sweeps' own class_id, or their .label files
    #[arg(long, help_heading = POINTS)]
    use_labels: bool,
    /// With --use-labels, the ids in the .label files [default: what their provenance or data set
    /// says, or else --label-ids]
    #[arg(long, value_name = "NAME|FILE", help_heading = POINTS)]
    input_ids: Option<PathBuf>,
    /// With --use-labels, let those labels vote, as a model's always do
    #[arg(long, help_heading = POINTS)]
    vote: bool,
    #[command(flatten)]
    run: RunOptions,
}

pub fn run(args: Args) -> Result<()> {
    run_and_report(args.into_spec()?)
}

/// What the words that follow `frnet map` ask for.
pub fn map_spec(words: Vec<OsString>) -> Result<Spec> {
    parse::<Args>("frnet map", words)?.into_spec()
}

/// For each of its options, without the dashes before it, whether it takes a value.
pub fn map_options() -> Vec<(String, bool)> {
    describe::<Args>()
}

impl Args {
    fn into_spec(self) -> Result<Spec> {
        let Self { voxel, tiles, offset, .. } = self;
        let (vote, map) = (self.vote || !self.use_labels, Some(MapSpec { voxel, tiles, offset }));
        Ok(Spec {
            input: self.drive,
            output: self.output,
            force: self.force,
            use_labels: self.use_labels,
            label_ids: self.label_ids,
            input_ids: self.input_ids,
            drive: DriveOptions { vote, map, ..self.poses.into() },
            ..self.run.into_spec(&self.points)?
        })
    }
}

fn parse_voxel(text: &str) -> Result<f64, &'static str> {
    let metres = text.parse().ok().filter(|metres| (0.02..=5.0).contains(metres));
    metres.ok_or("give 0.02 to 5 metres, such as 0.2")
}

/// Autoware's loader reads a tile's corner as whole numbers.
fn parse_tiles(text: &str) -> Result<u32, &'static str> {
    let is_legal = |metres: &f64| (5.0..=1000.0).contains(metres) && metres.fract() == 0.0;
    let metres = text.parse().ok().filter(is_legal);
    metres
        .map(|metres| metres as u32)
        .ok_or("give a whole number of metres from 5 to 1000, such as 20")
}

fn parse_offset(text: &str) -> Result<[f64; 3], &'static str> {
    let metres = |word: &str| word.trim().parse().ok().filter(|it: &f64| it.abs() <= 4e7);
    let numbers = Option::<Vec<_>>::from_iter(text.split(',').map(metres));
    numbers
        .and_then(|it| it.try_into().ok())
        .ok_or("give three numbers of metres, such as 690000,5336000,0")
}
