//! The options that commands share. Each overrides the node's parameter of the same meaning.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use frnet_core::{Parameters, Pose, SensorModel, Value};
use frnet_io::{Hooks, ReadOptions};
use frnet_runtime::{Engine, Model, Stream, WhenMissing, backends};

use crate::{console, interrupt};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Model and backend")]
pub struct ModelOptions {
    /// An ONNX file, a model folder, or `demo`
    #[arg(long, value_name = "PATH")]
    pub model: Option<String>,
    /// Which of Autoware's models [default: the one with the model's grid]
    #[arg(long, ignore_case = true, value_parser = sensor_names())]
    pub sensor: Option<SensorModel>,
    /// What runs the network [default: auto]
    #[arg(long, ignore_case = true, value_parser = backend_names())]
    pub backend: Option<String>,
    /// `fast` is 16-bit products on the CPU and on a GPU; `precise` is at or near fp32, and slower
    #[arg(long, ignore_case = true, value_parser = precision_names())]
    pub precision: Option<String>,
    /// Host threads [default: every core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// Multiplies intensity into the model's range (255 for KITTI's sweeps and Autoware's model)
    /// [default: the model's, or 1]
    #[arg(long, value_name = "F")]
    pub intensity_scale: Option<f64>,
    /// The field that holds intensity [default: the first with one of its usual names]
    #[arg(long, value_name = "NAME")]
    pub intensity_field: Option<String>,
    #[command(flatten)]
    pub given: ParameterOptions,
    /// The execution provider of the onnxruntime backend [default: cpu]
    #[arg(long, ignore_case = true, value_parser = ["cpu", "cuda", "tensorrt"])]
    pub provider: Option<String>,
    /// Which NVIDIA GPU, counted as CUDA does [default: 0]
    #[arg(long, value_name = "N")]
    pub cuda_device_id: Option<u32>,
    /// The N of /dev/tenstorrent/N [default: 0, or the only card]
    #[arg(long, value_name = "N", help_heading = "p150")]
    pub device_id: Option<u32>,
    /// Give up on a frame that the card has not finished after this long
    #[arg(long, value_name = "MS", help_heading = "p150")]
    pub timeout_ms: Option<f64>,
    /// The cores that dispatch programs [default: worker]
    #[arg(long, ignore_case = true, value_parser = ["worker", "ethernet"], help_heading = "p150")]
    pub dispatch: Option<String>,
    /// The most points of a frame, interpolated ones included
    #[arg(long, value_name = "POINTS", help_heading = "p150")]
    pub capacity: Option<usize>,
    /// A recipe file, instead of the planner's own choice
    #[arg(long, value_name = "FILE", help_heading = "p150")]
    pub recipe: Option<String>,
}

#[derive(Clone, clap::Args)]
pub struct ParameterOptions {
    /// A parameter file of the node; repeat for more. Later files win, and options win over all
    /// but a value under `lidars.NAME`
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
            parameters.load_file(file, None)?;
        }
        for (name, value) in &self.overrides {
            parameters.set(name, value)?;
        }
        Ok(parameters)
    }
}

pub fn backend_names() -> PossibleValuesParser {
    backends().iter().map(|kind| PossibleValue::new(kind.name).help(kind.summary)).into()
}

pub fn sensor_names() -> impl TypedValueParser<Value = SensorModel> {
    PossibleValuesParser::new(["ot128", "qt128"]).try_map(|name| name.parse::<SensorModel>())
}

/// Those of any backend. The chosen one checks its own.
fn precision_names() -> PossibleValuesParser {
    let names: BTreeSet<_> = backends().iter().flat_map(|kind| kind.precisions).copied().collect();
    names.into()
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
        replace(&mut parameters.onnx_path, &self.model);
        replace(&mut parameters.sensor_model, &self.sensor);
        replace(&mut parameters.backend, &self.backend);
        replace(&mut parameters.precision, &self.precision);
        replace(&mut parameters.threads, &self.threads);
        if let Some(scale) = self.intensity_scale {
            // By name, so that 1 wins over the model's own scale too.
            parameters.set("intensity_scale", &Value::Double(scale))?;
        }
        replace(&mut parameters.intensity_field, &self.intensity_field);
        replace(&mut parameters.onnxruntime_provider, &self.provider);
        replace(&mut parameters.cuda_device_id, &self.cuda_device_id);
        replace(&mut parameters.p150_device_id, &self.device_id);
        replace(&mut parameters.p150_timeout_ms, &self.timeout_ms);
        replace(&mut parameters.p150_dispatch, &self.dispatch);
        replace(&mut parameters.p150_point_capacity, &self.capacity);
        replace(&mut parameters.p150_recipe, &self.recipe);
        parameters.normalise_case();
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

/// The model that was named, or else Autoware's.
pub fn find_model(parameters: &Parameters) -> Result<Model> {
    Ok(Model::find_or_advise(parameters, WhenMissing::Refuse, "--model demo")?)
}

pub fn open_stream(model: &Model, parameters: &Parameters) -> Result<Stream> {
    let settings = model.settings(parameters)?;
    Ok(Engine::open(model, parameters)?.stream(settings)?)
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputOptions {
    /// The cloud topic of a bag [default: its only one]
    #[arg(long)]
    pub topic: Option<String>,
    /// float32 values a point in a .bin [default: 5 for .pcd.bin, else 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(3..))]
    pub columns: Option<u8>,
}

impl InputOptions {
    /// With warnings sent to the terminal, and Ctrl-C as the way to cancel.
    pub fn to_read_options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.topic.clone_from(&self.topic);
        options.columns = self.columns;
        options.hooks =
            Hooks::default().on_warning(console::warn_once).cancel_when(interrupt::is_requested);
        options
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Frames and the crop box")]
pub struct FrameOptions {
    /// The sensor's pose on the vehicle, instead of a bag's TF: x,y,z,roll,pitch,yaw (metres,
    /// radians), x,y,z,qx,qy,qz,qw, or the 16 values of a 4x4 matrix by rows
    #[arg(long, value_name = "POSE", allow_hyphen_values = true)]
    pub extrinsics: Option<Pose>,
    /// Show the network the cloud as from an upright sensor that faces forward
    #[arg(long)]
    pub level: bool,
    /// The height above the ground from which a levelled cloud is seen [default: the model's, or 2]
    #[arg(long, value_name = "METRES")]
    pub model_height: Option<f64>,
    /// The sensor's TF frame, for a bag whose clouds are in another, such as base_link or map
    #[arg(long, value_name = "FRAME")]
    pub sensor_frame: Option<String>,
    /// The sensor's pose in a file that is in the vehicle's or a world frame, written as --extrinsics
    #[arg(long, value_name = "POSE", allow_hyphen_values = true)]
    pub sensor_pose: Option<Pose>,
    /// Multiplies coordinates into metres (0.001 for millimetres)
    #[arg(long, value_name = "F")]
    pub unit_scale: Option<f64>,
    /// The frame of the outputs [default: the input's]
    #[arg(long, value_name = "FRAME")]
    pub output_frame: Option<String>,
    /// Keep the points inside the vehicle's box
    #[arg(long)]
    pub no_crop: bool,
}

impl FrameOptions {
    pub fn apply(&self, parameters: &mut Parameters) {
        replace(&mut parameters.extrinsics, &self.extrinsics);
        replace(&mut parameters.model_height, &self.model_height);
        replace(&mut parameters.sensor_frame, &self.sensor_frame);
        replace(&mut parameters.sensor_pose, &self.sensor_pose);
        replace(&mut parameters.unit_scale, &self.unit_scale);
        replace(&mut parameters.output_frame, &self.output_frame);
        parameters.level |= self.level;
        parameters.crop_enabled &= !self.no_crop;
    }

    /// Refuses `--model-height` unless some sensor's cloud is levelled.
    pub fn check_model_height(&self, levels: bool) -> Result<()> {
        ensure!(
            self.model_height.is_none() || levels,
            "--model-height applies only with --level; add that, or leave it out"
        );
        Ok(())
    }
}

fn replace<T: Clone + Into<U>, U>(parameter: &mut U, option: &Option<T>) {
    if let Some(value) = option {
        *parameter = value.clone().into();
    }
}
