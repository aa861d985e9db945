//! FRNet without ROS or a device: one sweep flows from a [`Cloud`] into the model's
//! frame, through the crop, the projection and the counting-sort [`Plan`] to a [`Backend`], and back as a [`Segmentation`].
//! [`Preprocessor::prepare`] and [`PreparedSweep::finish`] are that path.

mod as_sweep;
mod backend;
mod cache;
mod class_role;
mod classes;
mod cloud;
mod description;
mod error;
mod estimator;
mod finder;
mod frames;
mod hints;
mod interpolation;
mod kept_fields;
mod labels;
mod layout;
mod median;
mod merged;
mod parameters;
mod pipeline;
mod plan;
mod point_times;
mod prepared;
mod projection;
mod relabelled;
mod scan;
mod scores;
mod segmentation;
mod selection;
mod sensor;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod transform;
pub mod wording;

pub use as_sweep::AsSweep;
pub use backend::{Backend, Info, Output, Want};
pub use classes::{Classes, is_same_class};
pub use cloud::{Cloud, Field, FieldType, MAX_POINTS, Point, PointReader};
pub use description::{Description, Origin, StatedValues};
pub use error::{Error, Result};
pub use estimator::{Evidence, PlacementReport, PlacementStatus};
pub use finder::Likeness;
pub use frames::{
    Frames, Level, MissingTransform, Placement, Pose, StampedTransform, Stated, TransformBuffer,
    Transforms,
};
pub use labels::{ClassFilter, Label, group_probability, normalised_entropy};
pub use layout::Layout;
pub use median::{median, quantile};
pub use merged::MergedPoints;
pub use parameters::{Lidar, Parameters, Settings, Value, declaration, parse_yaml};
pub use pipeline::Preprocessor;
pub use plan::{FEATURES, Plan};
pub use point_times::PointTimes;
pub use prepared::PreparedSweep;
pub use scan::Scan;
pub use scores::{BandScores, Groups, IdScores, ObstacleScores, PanopticScores, Scorer, Scores};
pub use segmentation::{Segmentation, StageTimes};
pub use selection::Selection;
pub use sensor::{Grid, Sensor, SensorModel};
pub use transform::{CropBox, Transform};
