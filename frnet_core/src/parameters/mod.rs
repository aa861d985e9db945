//! Autoware's parameters and ours, by name, each with a default.

mod class_defaults;
mod lidars;
mod roles;
mod settings;
mod value;
pub(crate) mod yaml;

use std::collections::BTreeSet;
use std::path::Path;

pub use lidars::Lidar;
pub use settings::Settings;
use value::Convert;
pub use value::Value;
pub use yaml::parse_yaml;

use crate::{Error, Layout, Pose, Result, SensorModel};

/// Set by ROS itself, and no business of ours.
const FOREIGN_PREFIXES: [&str; 3] =
    ["qos_overrides.", "start_type_description_service", "diagnostic_updater."];

/// Autoware's `vehicle_info.launch.py` gives these to every node.
const VEHICLE_INFO: [&str; 10] = [
    "wheel_radius",
    "wheel_width",
    "wheel_base",
    "wheel_tread",
    "front_overhang",
    "rear_overhang",
    "left_overhang",
    "right_overhang",
    "vehicle_height",
    "max_steer_angle",
];

/// The names that were set by name. It records how a value got there, so comparisons ignore it.
#[derive(Debug, Clone, Default)]
struct Given(BTreeSet<&'static str>);

impl PartialEq for Given {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

macro_rules! parameters {
    ($($(#[$doc:meta])* $name:literal => $field:ident: $type:ty = $default:expr,)*) => {
        /// Every parameter. A model's [description](crate::Description) fills those that are not
        /// [set](Parameters::is_set).
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        pub struct Parameters {
            $($(#[$doc])* pub $field: $type,)*
            lidars: Vec<lidars::OwnValues>,
            given: Given,
        }

        impl Default for Parameters {
            fn default() -> Self {
                Self { $($field: $default,)* lidars: vec![], given: Given::default() }
            }
        }

        impl Parameters {
            pub const NAMES: &[&str] = &[$($name),*];

            /// The value of a parameter, unless it is unknown or not set.
            pub fn get(&self, name: &str) -> Option<Value> {
                match name {
                    $($name => self.$field.to_value(),)*
                    _ => None,
                }
            }

            /// Whether a parameter has a value that wins over a model's own: one that was given by
            /// name, or that differs from the default. Assigning a field its default leaves no
            /// trace, so insist on a default with [`Parameters::set`].
            pub fn is_set(&self, name: &str) -> bool {
                let is_changed = match name {
                    $($name => { let default: $type = $default; self.$field != default })*
                    _ => false,
                };
                is_changed || self.given.0.contains(name) && self.get(name).is_some()
            }

            /// Takes a parameter back to its default, or to a model's own value.
            pub fn unset(&mut self, name: &str) {
                match name {
                    $($name => self.$field = $default,)*
                    _ => {}
                }
                self.given.0.remove(name);
            }

            /// `Ok(false)` for an unknown name; the error says what the value should be.
            pub(crate) fn assign(&mut self, name: &str, value: &Value) -> Result<bool, String> {
                match name {
                    $($name => {
                        self.$field = Convert::from_value(value)?;
                        self.given.0.insert($name);
                    })*
                    _ => return Ok(false),
                }
                Ok(true)
            }
        }
    };
}

parameters! {
    /// An ONNX file, a model folder, or `demo`.
    "onnx_path" => onnx_path: Option<String> = None,
    "sensor_model" => sensor_model: Option<SensorModel> = None,
    /// `fp16` or `fp32`, for the provider `tensorrt`, which uses fp32 unless this is [set](Parameters::is_set).
    "trt_precision" => trt_precision: String = "fp16".into(),
    "build_only" => build_only: bool = false,
    "use_sim_time" => use_sim_time: bool = false,
    "filter.class_probability_threshold" => class_probability_threshold: f64 = 0.05,
    "filter.classes" => filter_classes: Vec<String> = vec!["drivable_surface".into()],
    "filter.output_format" => output_format: Option<Layout> = None,
    /// `false` turns the box off, as six zeros do.
    "filter.ego_crop_box.enabled" => crop_enabled: bool = true,
    "filter.ego_crop_box.reference_frame" => reference_frame: String = "base_link".into(),
    "filter.ego_crop_box.min_x" => min_x: f64 = -1.53,
    "filter.ego_crop_box.min_y" => min_y: f64 = -1.15,
    "filter.ego_crop_box.min_z" => min_z: f64 = -0.1,
    "filter.ego_crop_box.max_x" => max_x: f64 = 6.1,
    "filter.ego_crop_box.max_y" => max_y: f64 = 1.15,
    "filter.ego_crop_box.max_z" => max_z: f64 = 3.1,
    "max_allowed_processing_time_ms" => max_allowed_processing_time_ms: f64 = 100.0,
    "max_acceptable_consecutive_delay_ms" => max_acceptable_consecutive_delay_ms: f64 = 1000.0,
    "validation_callback_interval_ms" => validation_callback_interval_ms: f64 = 100.0,
    /// The names of diagnostic statuses start with the node's namespace.
    "diagnostic_updater.use_fqn" => diagnostics_use_fqn: bool = false,

    "fov_up_deg" => fov_up_deg: Option<f64> = None,
    "fov_down_deg" => fov_down_deg: Option<f64> = None,
    "frustum_width" => frustum_width: Option<usize> = None,
    "frustum_height" => frustum_height: Option<usize> = None,
    "interpolation_width" => interpolation_width: Option<usize> = None,
    "interpolation_height" => interpolation_height: Option<usize> = None,
    /// TensorRT's profile; checked, and no limit here.
    "num_points" => num_points: Option<Vec<usize>> = None,
    /// Likewise.
    "num_unique_coors" => num_unique_coors: Option<Vec<usize>> = None,
    "class_names" => class_names: Option<Vec<String>> = None,
    "palette" => palette: Option<Vec<u8>> = None,
    /// The class of a point without a label, or empty for none.
    "unknown_class" => unknown_class: String = "unknown".into(),

    /// `auto`, `cpu`, `p150`, `p150-emulated`, `cuda` or `onnxruntime`.
    "backend" => backend: String = "auto".into(),
    /// `default`, `precise` or `fast`.
    "precision" => precision: String = "default".into(),
    /// 0 takes every core.
    "threads" => threads: usize = 0,
    "intensity_scale" => intensity_scale: f64 = 1.0,
    /// The top of the range that the network was trained on, after scaling; by default 255.
    "intensity_max" => intensity_max: Option<f64> = None,
    /// By default, the first field with one of intensity's usual names.
    "intensity_field" => intensity_field: Option<String> = None,
    /// The sensor's TF frame, for clouds that arrive in another.
    "sensor_frame" => sensor_frame: Option<String> = None,
    /// The sensor's pose in the cloud's frame, instead of `sensor_frame`'s transform.
    "sensor_pose" => sensor_pose: Option<Pose> = None,
    /// The sensor's pose in the crop box's frame, instead of its transform.
    "extrinsics" => extrinsics: Option<Pose> = None,
    /// The network sees the cloud from an upright sensor that faces forward, at `model_height`.
    "level" => level: bool = false,
    /// Metres above the vehicle's ground plane; by default 2.
    "model_height" => model_height: Option<f64> = None,
    /// By default, the input's frame.
    "output_frame" => output_frame: Option<String> = None,
    /// Multiplies coordinates into metres.
    "unit_scale" => unit_scale: f64 = 1.0,
    /// `false` turns the warnings about the sensor's pose off.
    "check_pose" => check_pose: bool = true,
    /// The frame of the merged clouds.
    "merge.frame" => merge_frame: String = "base_link".into(),
    /// A frame that stands still, such as `odom`, through which the vehicle's motion is removed.
    "merge.fixed_frame" => merge_fixed_frame: Option<String> = None,
    /// The most by which the stamps of merged clouds may differ.
    "merge.window_ms" => merge_window_ms: f64 = 50.0,
    /// How long to wait for the other sensors' clouds, from the arrival of the first.
    "merge.timeout_ms" => merge_timeout_ms: f64 = 100.0,
    /// The classes that are no obstacles; by default the ground's and noise.
    "obstacles.remove" => obstacles_remove: Option<Vec<String>> = None,
    /// Changes to the table of Autoware's ids, each as `CLASS=ID`.
    "segmented.classes" => segmented_classes: Option<Vec<String>> = None,
    /// `true` adds the interpolated points to the outputs, as Autoware does.
    "publish_interpolated" => publish_interpolated: bool = false,
    /// `true` gives the segmentation cloud every point and field of the input, then the labels.
    /// Unless it is [set](Parameters::is_set), files have them too: see [`Settings::for_files`].
    "keep_fields" => keep_fields: bool = false,
    /// If any classes are named, the output clouds keep only their points.
    "only" => only: Option<Vec<String>> = None,
    /// The output clouds leave out the points of these classes.
    "without" => without: Option<Vec<String>> = None,
    /// Clouds that may wait; the oldest is dropped first.
    "queue_depth" => queue_depth: usize = 1,
    /// Results older than this, from arrival, are withheld; 0 withholds none.
    "max_age_ms" => max_age_ms: f64 = 0.0,
    /// Input counts as stalled after this long without a cloud; 0 never does.
    "input_timeout_ms" => input_timeout_ms: f64 = 1000.0,
    /// How long after its arrival a cloud waits in the node for the transforms at its stamp.
    "tf_timeout_ms" => tf_timeout_ms: f64 = 50.0,
    /// `best_effort` or `reliable`.
    "input_reliability" => input_reliability: String = "best_effort".into(),
    /// Likewise.
    "output_reliability" => output_reliability: String = "best_effort".into(),
    /// `cpu`, `cuda` or `tensorrt`.
    "onnxruntime.provider" => onnxruntime_provider: String = "cpu".into(),
    /// Among the GPUs that CUDA_VISIBLE_DEVICES leaves.
    "cuda.device_id" => cuda_device_id: u32 = 0,
    /// How long the GPU may take to answer before it counts as lost.
    "cuda.timeout_ms" => cuda_timeout_ms: f64 = 20_000.0,
    "p150.device_id" => p150_device_id: u32 = 0,
    "p150.timeout_ms" => p150_timeout_ms: Option<f64> = None,
    /// `worker` or `ethernet`.
    "p150.dispatch" => p150_dispatch: String = "worker".into(),
    "p150.point_capacity" => p150_point_capacity: Option<usize> = None,
    /// A recipe file, instead of the automatic choice.
    "p150.recipe" => p150_recipe: Option<String> = None,
    /// A file in which to save cycle samples.
    "p150.profile" => p150_profile: Option<String> = None,
}

impl Parameters {
    /// The largest parameter file.
    const MAX_FILE_BYTES: u64 = 1 << 20;

    /// Sets one parameter. An unknown name gets a warning with the nearest known one.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let wrong = |why| Error::Parameter(format!("parameter {name} is {value}: {why}"));
        if let Some(path) = name.strip_prefix(lidars::PREFIX) {
            return self.set_for_lidar(path, value).map_err(wrong);
        }
        if name == "lidars" && *value != Value::String(String::new()) {
            return Err(wrong(
                "give each sensor's values under its name, as in lidars.top.topic".into(),
            ));
        }
        if !self.assign(name, value).map_err(wrong)? && !is_foreign(name) {
            let nearest = nearest(name, Self::NAMES.iter().copied());
            log::warn!("ignoring the unknown parameter `{name}`; the nearest name is `{nearest}`");
        }
        self.normalise_case();
        Ok(())
    }

    /// Puts in lower case each value that names one of a few choices, as [`Parameters::set`] does.
    pub fn normalise_case(&mut self) {
        for choice in [
            &mut self.backend,
            &mut self.precision,
            &mut self.input_reliability,
            &mut self.output_reliability,
            &mut self.onnxruntime_provider,
            &mut self.p150_dispatch,
        ] {
            choice.make_ascii_lowercase();
        }
    }

    /// Sets what a ROS 2 parameter file gives the node of this full name, such as
    /// `/lidar_frnet`. With no name, a `lidar_frnet` in any namespace counts.
    pub fn load_file(&mut self, path: &Path, node: Option<&str>) -> Result<()> {
        let in_file = |why: String| Error::Parameter(format!("{}: {why}", path.display()));
        let bytes = yaml::read_start(path, Self::MAX_FILE_BYTES + 1).map_err(|error| {
            in_file(format!("cannot read this parameter file ({error}); check the path"))
        })?;
        if bytes.len() as u64 > Self::MAX_FILE_BYTES {
            return Err(in_file("this is over 1 MiB; name a YAML parameter file".into()));
        }
        let entries = yaml::read(&bytes, node).map_err(in_file)?;
        if entries.is_empty() {
            let node = node.unwrap_or("lidar_frnet");
            log::warn!("{} sets nothing for {node}; put its values under `/**`", path.display());
        }
        entries
            .iter()
            .try_for_each(|(name, value)| self.set(name, value).map_err(|e| in_file(e.to_string())))
    }

    /// Takes from `other` each parameter that has no value here.
    pub fn fill_from(&mut self, other: &Self) -> Result<()> {
        for name in Self::NAMES {
            if let (None, Some(value)) = (self.get(name), other.get(name)) {
                self.set(name, &value)?;
            }
        }
        Ok(())
    }
}

fn is_foreign(name: &str) -> bool {
    VEHICLE_INFO.contains(&name) || FOREIGN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The candidate most like `name`, whole or in its last dotted part.
pub(crate) fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> &'a str {
    let name: String = name.to_lowercase().chars().take(100).collect();
    let likeness = |candidate: &&str| {
        let last = candidate.rsplit('.').next().unwrap_or(candidate);
        let alike = |other| strsim::normalized_damerau_levenshtein(&name, other);
        (1000.0 * alike(candidate).max(alike(last))) as u32
    };
    candidates.max_by_key(likeness).unwrap_or_default()
}
