//! The options that commands share. Each overrides the node's parameter of the same meaning.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use frnet_batch::DriveOptions;
use frnet_core::declaration::BACKEND;
use frnet_core::{Parameters, SensorModel, Value};
use frnet_io::{Hooks, ReadOptions};
use frnet_runtime::{Model, WhenMissing};

use crate::declared::BackendOptions;
pub use crate::declared::{FrameOptions, PointOptions, backend_names};
use crate::{console, interrupt};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = BACKEND)]
pub struct ModelOptions {
    #[command(flatten)]
    pub declared: BackendOptions,
    #[command(flatten)]
    pub given: ParameterOptions,
}

#[derive(Clone, clap::Args)]
pub struct ParameterOptions {
    /// A parameter file of the node; repeat for more. Later files win, and options win over all
    #[arg(long = "params", value_name = "FILE")]
    pub parameter_files: Vec<PathBuf>,
    /// One parameter of the node; repeat for more. These win over files
    #[arg(short = 'p', long = "param", value_name = "NAME:=VALUE", value_parser = parse_parameter)]
    pub overrides: Vec<(String, Value)>,
}

impl ParameterOptions {
    pub fn load(&self) -> Result<Parameters> {
        let mut parameters = Parameters::default();
        for file in &self.parameter_files {
            parameters.load_file_strictly(file)?;
        }
        for (name, value) in &self.overrides {
            parameters.insist(name, value)?;
        }
        Ok(parameters)
    }
}

pub fn sensor_names() -> impl TypedValueParser<Value = SensorModel> {
    PossibleValuesParser::new(["ot128", "qt128"]).try_map(|name| name.parse::<SensorModel>())
}

fn parse_parameter(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once(":=").ok_or("write it as NAME:=VALUE")?;
    Ok((name.to_owned(), value.parse().map_err(|error| format!("{error}"))?))
}

impl ModelOptions {
    /// Each command calls this first, before it starts a thread, since it also sets the
    /// environment variables that the p150 needs.
    pub fn parameters(&self) -> Result<Parameters> {
        let mut parameters = self.given.load()?;
        self.declared.apply(&mut parameters)?;
        for lidar in parameters.lidars()? {
            frnet_runtime::prepare_environment(&lidar.parameters);
        }
        Ok(parameters)
    }

    /// The files that these options make a run read, other than the model.
    pub fn files(&self, parameters: &Parameters) -> Vec<PathBuf> {
        let recipe = parameters.p150_recipe.iter().map(PathBuf::from);
        self.given.parameter_files.iter().cloned().chain(recipe).collect()
    }
}

/// How sweeps are read, placed and labelled.
#[derive(clap::Args)]
pub struct SweepOptions {
    #[command(flatten)]
    pub reading: InputOptions,
    #[command(flatten)]
    pub frames: FrameOptions,
    #[command(flatten)]
    pub model: ModelOptions,
}

impl SweepOptions {
    pub fn parameters(&self) -> Result<Parameters> {
        let mut parameters = self.model.parameters()?;
        self.frames.apply(&mut parameters)?;
        Ok(parameters)
    }
}

/// The model that was named, or else Autoware's.
pub fn find_model(parameters: &Parameters) -> Result<Model> {
    Ok(Model::find_or_advise(parameters, WhenMissing::Refuse, "--model demo")?)
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputOptions {
    /// The cloud topic of a bag [default: its only one]
    #[arg(long)]
    pub topic: Option<String>,
    /// The floats of a point in a .bin, or the names of a file's unnamed columns, with any types, as
    /// in x,y,z,intensity,ring:u16 [default: found from the values]
    #[arg(long, value_name = "N|NAMES")]
    pub columns: Option<frnet_io::Columns>,
}

impl InputOptions {
    /// With warnings sent to the terminal, and Ctrl-C as the way to cancel.
    pub fn to_read_options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.topic.clone_from(&self.topic);
        options.columns.clone_from(&self.columns);
        options.hooks =
            Hooks::default().on_warning(console::warn_once).cancel_when(interrupt::is_requested);
        options
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Drives")]
pub struct PoseOptions {
    /// The poses of the clouds' frame, in KITTI's or TUM's layout; or `odometry` [default: the first
    /// of TF, poses.txt with calib.txt, and odometry]
    #[arg(long, value_name = "FILE")]
    poses: Option<PathBuf>,
    /// The frame that TF gives the poses in [default: map, odom, world or camera_init]
    #[arg(long, value_name = "FRAME", conflicts_with = "poses")]
    fixed_frame: Option<String>,
    /// Ignore the points' own times, for clouds whose motion has been removed already
    #[arg(long)]
    no_deskew: bool,
}

impl From<PoseOptions> for DriveOptions {
    fn from(PoseOptions { poses, fixed_frame, no_deskew }: PoseOptions) -> Self {
        Self { poses, fixed_frame, no_deskew, ..Self::default() }
    }
}
