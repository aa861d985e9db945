//! What goes into a vehicle, and what comes out. Sensors are known by their places in it.

use std::time::{Duration, Instant};

pub use frnet_core::AsSweep;
use frnet_core::{Error, MissingTransform, Segmentation};

use super::Merged;

/// Every sweep ends as one `Labelled` or one `Refused`.
#[derive(Debug)]
pub enum Event<T> {
    Labelled(Labelled<T>),
    Merged(Merged),
    Notice { sensor: usize, notice: Notice },
    Refused(Refused<T>),
}

/// A sweep of which at least one point has a label.
#[derive(Debug)]
#[non_exhaustive]
pub struct Labelled<T> {
    pub sensor: usize,
    pub sweep: T,
    pub result: Segmentation,
    /// Whether its merged cloud went out while it was being labelled.
    pub missed_merge: bool,
    /// What handing its labels to the merger took.
    pub merging: Duration,
    /// Its age counts from then.
    pub received: Instant,
    /// When work on it began, after any wait for its turn or its transforms.
    pub started: Instant,
}

/// A sweep that must give no output.
#[derive(Debug)]
#[non_exhaustive]
pub struct Refused<T> {
    pub sensor: usize,
    pub sweep: T,
    pub cause: Refusal,
    /// If it got that far, as a blind one does. It tells where the points went.
    pub result: Option<Segmentation>,
}

/// Why a sweep gives no output. The last five happen only in a [`LiveVehicle`](super::LiveVehicle).
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// It lacks a transform that the parameters need.
    #[error("{0}")]
    Unplaced(MissingTransform),
    /// A fault of this sweep; the next may be fine.
    #[error("{0}")]
    Unusable(Error),
    /// An empty output would say that the way is clear.
    #[error(
        "the cloud has no usable points; check that the sensor is not covered, and that the crop \
         box does not hold them all"
    )]
    Blind,
    /// A fault of the backend or of the parameters.
    #[error("{0}")]
    Failed(Error),
    /// The crop box cannot reach it, so the vehicle would be its own obstacle.
    #[error("{0}")]
    Uncroppable(MissingTransform),
    #[error("it is older than the limit of {0:?}")]
    Stale(Duration),
    #[error("sweeps arrive faster than they are labelled")]
    Superseded,
    #[error("it is wanted only for a merged cloud, which has gone out without it")]
    MissedMerge,
    #[error("nothing wants its labels")]
    Unwanted,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Cloud(_) | Error::Placement(_) => Self::Unusable(error),
            _ => Self::Failed(error),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unusable(error) | Refusal::Failed(error) => error,
            _ => Self::Cloud(refusal.to_string()),
        }
    }
}

/// What a sweep's outputs lack. It comes before that sweep's own event, and has no remedy in its
/// text, since each front end has its own terms for one.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Notice {
    #[error("no transform joins {frame_id:?} to {vehicle_frame:?}, so the cloud stays uncropped")]
    Uncropped { frame_id: String, vehicle_frame: String },
    #[error("the cloud came too long after the others' to be merged")]
    TooLateToMerge,
    #[error("leaving clouds out of the merged ones: {0}")]
    NoMergeTransform(MissingTransform),
    /// It is refused, and a merged cloud was waiting for it.
    #[error("a merged cloud goes without it: {0}")]
    LeftOut(Refusal),
}
