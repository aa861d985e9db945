//! Traits that the released types have. A private field can take one away, and only this shows it.

use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};

use frnet_core::*;
use tt_backend::planner::{Budget, PlacementError, Question, Report};
use tt_backend::{Dispatch, Options, Precision};
use tt_metal_sys::{CircularBuffer, Device, Machine, Pages, PendingRead};

/// Compiles only if each of the types has the traits.
macro_rules! have {
    ([$($traits:tt)+]: $($type:ty),+) => {
        const _: () = {
            const fn check<T: $($traits)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// The auto traits of ordinary data.
trait Plain: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Plain for T {}

have!([Plain + Debug + Copy + Eq]:
    FieldType, GraphHash, Grid, Layout, SensorModel, StageTimes, frnet_runtime::WhenMissing,
    Budget, Dispatch, Precision, Machine);
have!([Plain + Debug + Copy + PartialEq]:
    CropBox, Label, Sensor, Transform, cpu_backend::FamilyCost);
have!([Plain + Debug + Copy]: PointReader, Question, CircularBuffer, Pages);
have!([Plain + Debug + Clone + Eq]: Classes, Cloud, Error, Field);
have!([Plain + Debug + Clone + PartialEq]:
    ClassFilter, Conv, Fusion, InputNorm, Linear, Network, Parameters, Residual, Settings, Stage,
    Value, frnet_models::Sweep, Options, PlacementError);
have!([Plain + Debug + Clone]:
    Plan, TransformTree, frnet_models::Lidar, Report, tt_metal_sys::Error);
have!([Plain + Debug + Default]: Scan, Segmentation);
have!([Plain]: frnet_runtime::Model, tt_metal_sys::Settings, tt_metal_sys::Program<1>);
have!([Send + Sync + Unpin]: cpu_backend::CpuBackend);
have!([Send + Unpin]: Pipeline, Box<dyn Backend>);
have!([Send + Unpin + UnwindSafe + RefUnwindSafe]: Device, PendingRead);
have!([Default]: Budget, Classes, Label, StageTimes, frnet_models::Sweep);
have!([Hash]: Grid);
have!([std::error::Error + Send + Sync]:
    Error, tt_backend::Error, tt_backend::planner::Error, PlacementError, tt_metal_sys::Error);
