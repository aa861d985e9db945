//! What every check is given, and what it gives back.

use crate::{Cloud, Placement, Point, Scan, Settings};

/// Points examined in a frame.
const SAMPLE: usize = 509;
/// Fewer say nothing about the sensor.
pub(super) const LEAST_POINTS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    NoIntensity,
    NarrowIntensity,
    WideIntensity,
    OutsideView,
    StrayPoints,
    RoundedOutputs,
    /// In the vehicle's frame or a world frame.
    ForeignFrame,
    Tilted,
    Height,
    Units,
}

#[derive(Debug)]
pub(super) struct Hint {
    pub(super) kind: Kind,
    pub(super) message: String,
}

/// One frame, as the checks see it.
pub(crate) struct Evidence<'a> {
    pub(crate) cloud: &'a Cloud<'a>,
    pub(crate) scan: &'a Scan,
    pub(crate) settings: &'a Settings,
    pub(crate) placement: &'a Placement,
}

/// Up to [`SAMPLE`] indices below `count`. Golden-ratio steps do not fall in with the period of a
/// sensor's beams.
pub(super) fn spread_over(count: usize) -> impl Iterator<Item = usize> {
    (0..SAMPLE.min(count)).map(move |k| ((k as f64 * 0.618_034).fract() * count as f64) as usize)
}

pub(super) fn share(points: &[Point], counts: impl Fn(&Point) -> bool) -> f32 {
    points.iter().filter(|point| counts(point)).count() as f32 / points.len() as f32
}
