//! Autoware's parameters and ours. Each is declared here, and nowhere else.

use std::collections::BTreeSet;

use super::declaration::{BACKEND, Declaration, FRAMES, MODEL, NODE, P150, POINTS, PROFILE, SWEEP};
use super::value::{Convert, Value};
use crate::projection::FARTHEST;
use crate::{Layout, Pose, SensorModel};

/// A day; a longer time is a mistake in the unit.
const MAX_MS: f64 = 86_400_000.0;
/// Takes an optional parameter's value away, as the empty string does.
const AUTO: &str = "auto";
const RELIABILITIES: &[&str] = &["best_effort", "reliable"];

/// The names that were set by name. It records how a value got there, so comparisons ignore it.
#[derive(Debug, Clone, Default)]
pub(super) struct Given(pub BTreeSet<&'static str>);

impl PartialEq for Given {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// What was set under one name of `lidars`.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct OwnValues {
    pub name: String,
    pub values: Vec<(String, Value)>,
    /// The keys that were typed, and not read from a file.
    pub typed: BTreeSet<String>,
}

macro_rules! parameters {
    ($($(#[doc = $doc:literal])* $name:literal => $field:ident: $type:ty = $default:expr; $about:expr,)*) => {
        /// Every parameter. A model's [description](crate::Description) fills those that are not
        /// [set](Parameters::is_set).
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        pub struct Parameters {
            $($(#[doc = $doc])* pub $field: $type,)*
            pub(super) lidars: Vec<OwnValues>,
            pub(super) given: Given,
        }

        impl Default for Parameters {
            fn default() -> Self {
                Self { $($field: $default,)* lidars: vec![], given: Given::default() }
            }
        }

        impl Parameters {
            pub const NAMES: &[&str] = &[$($name),*];
            pub const DECLARATIONS: &[Declaration] = &[$(
                Declaration { name: $name, help: concat!($($doc),*), kind: <$type>::KIND, ..$about }
            ),*];

            /// The value of a parameter, unless it is unknown or not set.
            pub fn get(&self, name: &str) -> Option<Value> {
                let is_optional = match name {
                    $($name => $about.is_optional,)*
                    _ => false,
                };
                match self.held(name) {
                    Some(Value::Bool(_)) if is_optional && !self.is_set(name) => {
                        Some(Value::String(AUTO.into()))
                    }
                    held => held.filter(|_| !is_optional || self.is_set(name)),
                }
            }

            /// What its field holds.
            pub(crate) fn held(&self, name: &str) -> Option<Value> {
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
                is_changed || self.given.0.contains(name) && self.held(name).is_some()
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
                let is_auto = matches!(value, Value::String(text) if text.is_empty() || text.eq_ignore_ascii_case(AUTO));
                match name {
                    $($name if is_auto && $about.is_optional => self.unset(name),)*
                    $($name => {
                        self.$field = match ($about.choices, value) {
                            (Some(_), Value::String(text)) => {
                                Convert::from_value(&Value::String(text.to_ascii_lowercase()))?
                            }
                            _ => Convert::from_value(value)?,
                        };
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
    /// An ONNX file, a model folder, `demo` or `demo-small`
    "onnx_path" => onnx_path: Option<String> = None;
        MODEL.unrecorded().option(BACKEND, "--model", "PATH"),
    /// Which of Autoware's models [default: the one with the model's grid]
    "sensor_model" => sensor_model: Option<SensorModel> = None;
        MODEL.one_of(&["ot128", "qt128"]).option(BACKEND, "--sensor", "SENSOR"),
    /// `fp16` or `fp32`, for the provider `tensorrt`, which uses fp32 unless this is [set](Parameters::is_set).
    "trt_precision" => trt_precision: String = "fp16".into(); MODEL.unrecorded(),
    "build_only" => build_only: bool = false; NODE.shared(),
    "use_sim_time" => use_sim_time: bool = false; NODE.shared(),
    "filter.class_probability_threshold" => class_probability_threshold: f64 = 0.05;
        SWEEP.within(0.0, 1.0),
    "filter.classes" => filter_classes: Vec<String> = vec!["drivable_surface".into()]; SWEEP,
    "filter.output_format" => output_format: Option<Layout> = None; SWEEP,
    /// Drop the points inside the vehicle's box, if one is given [default]
    "filter.ego_crop_box.enabled" => crop_enabled: bool = true; SWEEP.option(FRAMES, "--crop", ""),
    "filter.ego_crop_box.reference_frame" => reference_frame: String = "base_link".into(); SWEEP,
    "filter.ego_crop_box.min_x" => min_x: f64 = 0.0; SWEEP.optional(),
    "filter.ego_crop_box.min_y" => min_y: f64 = 0.0; SWEEP.optional(),
    "filter.ego_crop_box.min_z" => min_z: f64 = 0.0; SWEEP.optional(),
    "filter.ego_crop_box.max_x" => max_x: f64 = 0.0; SWEEP.optional(),
    "filter.ego_crop_box.max_y" => max_y: f64 = 0.0; SWEEP.optional(),
    "filter.ego_crop_box.max_z" => max_z: f64 = 0.0; SWEEP.optional(),
    /// This and the next six are Autoware's `vehicle_info`, which gives the box if its bounds are not set.
    "wheel_base" => wheel_base: Option<f64> = None; SWEEP,
    "wheel_tread" => wheel_tread: Option<f64> = None; SWEEP,
    "front_overhang" => front_overhang: Option<f64> = None; SWEEP,
    "rear_overhang" => rear_overhang: Option<f64> = None; SWEEP,
    "left_overhang" => left_overhang: Option<f64> = None; SWEEP,
    "right_overhang" => right_overhang: Option<f64> = None; SWEEP,
    "vehicle_height" => vehicle_height: Option<f64> = None; SWEEP,
    "max_allowed_processing_time_ms" => max_allowed_processing_time_ms: f64 = 100.0;
        NODE.within(0.0, f64::MAX),
    "max_acceptable_consecutive_delay_ms" => max_acceptable_consecutive_delay_ms: f64 = 1000.0;
        NODE.within(0.0, f64::MAX),
    "validation_callback_interval_ms" => validation_callback_interval_ms: f64 = 100.0;
        NODE.shared().within(1.0, MAX_MS),
    /// The names of diagnostic statuses start with the node's namespace.
    "diagnostic_updater.use_fqn" => diagnostics_use_fqn: bool = false; NODE.shared(),

    "fov_up_deg" => fov_up_deg: Option<f64> = None; MODEL,
    "fov_down_deg" => fov_down_deg: Option<f64> = None; MODEL,
    "frustum_width" => frustum_width: Option<usize> = None; MODEL,
    "frustum_height" => frustum_height: Option<usize> = None; MODEL,
    "interpolation_width" => interpolation_width: Option<usize> = None; MODEL,
    "interpolation_height" => interpolation_height: Option<usize> = None; MODEL,
    /// TensorRT's profile; checked, and no limit here.
    "num_points" => num_points: Option<Vec<usize>> = None; PROFILE,
    /// Likewise.
    "num_unique_coors" => num_unique_coors: Option<Vec<usize>> = None; PROFILE,
    "class_names" => class_names: Option<Vec<String>> = None; MODEL,
    "palette" => palette: Option<Vec<u8>> = None; MODEL,
    /// The class of a point without a label, or empty for none.
    "unknown_class" => unknown_class: String = "unknown".into(); MODEL,

    /// What runs the network [default: auto]
    "backend" => backend: String = "auto".into();
        MODEL.unrecorded().one_of(&[]).option(BACKEND, "--backend", "BACKEND"),
    /// `fast` is 16-bit products on the CPU and on a GPU; `precise` is at or near fp32, and slower
    "precision" => precision: String = "default".into();
        MODEL.one_of(&["default", "precise", "fast"]).option(BACKEND, "--precision", "PRECISION"),
    /// Host threads [default: every core]
    "threads" => threads: usize = 0;
        MODEL.unrecorded().shared().within(0.0, 1024.0).option(BACKEND, "--threads", "N"),
    /// Multiplies intensity into the model's range (255 for KITTI's sweeps and Autoware's model)
    /// [default: the model's, or found]
    "intensity_scale" => intensity_scale: f64 = 1.0;
        SWEEP.optional().within(1e-9, 1e9).option(BACKEND, "--intensity-scale", "F"),
    /// The top of the range that the network was trained on, after scaling; by default 255.
    "intensity_max" => intensity_max: Option<f64> = None; MODEL.within(1e-9, 1e9),
    /// The field that holds intensity [default: the first with one of its usual names]
    "intensity_field" => intensity_field: Option<String> = None;
        SWEEP.option(BACKEND, "--intensity-field", "NAME"),
    /// The sensor's TF frame, for clouds that are in another, such as base_link or map
    "sensor_frame" => sensor_frame: Option<String> = None;
        SWEEP.place().option(FRAMES, "--sensor-frame", "FRAME"),
    /// The sensor's pose in a cloud that is in the vehicle's or a world frame, written as extrinsics
    "sensor_pose" => sensor_pose: Option<Pose> = None;
        SWEEP.place().option(FRAMES, "--sensor-pose", "POSE"),
    /// The sensor's pose on the vehicle, instead of TF: x,y,z,roll,pitch,yaw (metres, radians),
    /// x,y,z,qx,qy,qz,qw, or the 16 values of a 4x4 matrix by rows
    "extrinsics" => extrinsics: Option<Pose> = None;
        SWEEP.place().option(FRAMES, "--extrinsics", "POSE"),
    /// Show the network the cloud as from an upright sensor at the model's height [default: if the
    /// sensor stands otherwise than those that the model was trained on]
    "level" => level: bool = false; SWEEP.optional().option(FRAMES, "--level", ""),
    /// The height above the ground from which a levelled cloud is seen [default: the model's, or 2]
    "model_height" => model_height: Option<f64> = None;
        SWEEP.within(0.0, 100.0).option(FRAMES, "--model-height", "METRES"),
    /// The greatest tilt of the sensors that the model was trained on; above 6, it is never levelled.
    "trained_tilt_deg" => trained_tilt_deg: Option<f64> = None; MODEL.within(0.0, 180.0),
    /// The least and the greatest of their heights, in metres.
    "trained_heights" => trained_heights: Option<Vec<f64>> = None; MODEL,
    /// Points that are farther from the sensor, in metres, are dropped as unusable.
    "max_range" => max_range: Option<f64> = None; SWEEP.within(1.0, FARTHEST as f64),
    /// The frame of the outputs [default: the input's]
    "output_frame" => output_frame: Option<String> = None;
        SWEEP.option(FRAMES, "--output-frame", "FRAME"),
    /// Multiplies coordinates into metres (0.001 for millimetres) [default: found]
    "unit_scale" => unit_scale: f64 = 1.0;
        SWEEP.optional().within(1e-9, 1e9).option(FRAMES, "--unit-scale", "F"),
    /// Find the sensor's pose, the unit and the intensity scale, and refuse what is no sweep [default]
    "check_pose" => check_pose: bool = true; SWEEP.option(FRAMES, "--check-pose", ""),
    /// The frame of the merged clouds.
    "merge.frame" => merge_frame: String = "base_link".into(); SWEEP.shared(),
    /// A frame that stands still, through which the vehicle's motion is removed. By default, the
    /// first of `odom`, `map` and `world` that TF joins to `merge.frame`.
    "merge.fixed_frame" => merge_fixed_frame: Option<String> = None; SWEEP.shared(),
    /// The most by which the stamps of merged clouds may differ.
    "merge.window_ms" => merge_window_ms: f64 = 50.0; SWEEP.shared().within(0.0, MAX_MS),
    /// How long to wait for the other sensors' clouds, from the arrival of the first.
    "merge.timeout_ms" => merge_timeout_ms: f64 = 100.0; SWEEP.shared().within(0.0, MAX_MS),
    /// The classes that are no obstacles; by default the ground's and noise.
    "obstacles.remove" => obstacles_remove: Option<Vec<String>> = None; SWEEP,
    /// Changes to the table of Autoware's ids, each as `CLASS=ID`.
    "segmented.classes" => segmented_classes: Option<Vec<String>> = None; SWEEP,
    /// Add the interpolated points, as Autoware does; a file then does not keep the input's fields
    "publish_interpolated" => publish_interpolated: bool = false;
        SWEEP.option(POINTS, "--interpolated", ""),
    /// Write each input point with all its fields, then class_id (255 for none) and probability;
    /// otherwise only x, y, z and those two, of the points that have a label [default: for a cloud
    /// file, and not for a topic]
    "keep_fields" => keep_fields: bool = false;
        SWEEP.unrecorded().option(POINTS, "--keep-fields", ""),
    /// Keep only the points of these classes, such as car,pedestrian
    "only" => only: Option<Vec<String>> = None; SWEEP.option(POINTS, "--only", "CLASSES"),
    /// Leave out the points of these classes, and the unlabelled ones unless told to keep fields
    "without" => without: Option<Vec<String>> = None; SWEEP.option(POINTS, "--without", "CLASSES"),
    /// Clouds that may wait; the oldest is dropped first.
    "queue_depth" => queue_depth: usize = 1; NODE.within(1.0, 100_000.0),
    /// Results older than this, from arrival, are withheld; 0 withholds none.
    "max_age_ms" => max_age_ms: f64 = 0.0; NODE.within(0.0, MAX_MS),
    /// Input counts as stalled after this long without a cloud; 0 never does.
    "input_timeout_ms" => input_timeout_ms: f64 = 1000.0; NODE.within(0.0, MAX_MS),
    /// How long after its arrival a cloud waits in the node for the transforms at its stamp.
    "tf_timeout_ms" => tf_timeout_ms: f64 = 50.0; NODE.within(0.0, MAX_MS),
    /// `best_effort` or `reliable`.
    "input_reliability" => input_reliability: String = "best_effort".into();
        NODE.one_of(RELIABILITIES),
    /// Likewise.
    "output_reliability" => output_reliability: String = "best_effort".into();
        NODE.shared().one_of(RELIABILITIES),
    /// The execution provider of the onnxruntime backend [default: cpu]
    "onnxruntime.provider" => onnxruntime_provider: String = "cpu".into();
        MODEL.one_of(&["cpu", "cuda", "tensorrt"]).option(BACKEND, "--provider", "PROVIDER"),
    /// Which NVIDIA GPU, counted as CUDA does [default: 0]
    "cuda.device_id" => cuda_device_id: u32 = 0;
        MODEL.unrecorded().option(BACKEND, "--cuda-device-id", "N"),
    /// How long the GPU may take to answer before it counts as lost.
    "cuda.timeout_ms" => cuda_timeout_ms: f64 = 20_000.0; MODEL.unrecorded().within(1.0, MAX_MS),
    /// The N of /dev/tenstorrent/N [default: 0, or the only card]
    "p150.device_id" => p150_device_id: u32 = 0;
        MODEL.unrecorded().option(P150, "--device-id", "N"),
    /// Give up on a frame that the card has not finished after this long
    "p150.timeout_ms" => p150_timeout_ms: Option<f64> = None;
        MODEL.unrecorded().within(1.0, MAX_MS).option(P150, "--timeout-ms", "MS"),
    /// The cores that dispatch programs [default: worker]
    "p150.dispatch" => p150_dispatch: String = "worker".into();
        MODEL.unrecorded().one_of(&["worker", "ethernet"]).option(P150, "--dispatch", "DISPATCH"),
    /// The most points of a frame, interpolated ones included
    "p150.point_capacity" => p150_point_capacity: Option<usize> = None;
        MODEL.option(P150, "--capacity", "POINTS"),
    /// A recipe file, instead of the planner's own choice
    "p150.recipe" => p150_recipe: Option<String> = None; MODEL.option(P150, "--recipe", "FILE"),
    /// A file in which to save cycle samples.
    "p150.profile" => p150_profile: Option<String> = None; MODEL.unrecorded(),
}
