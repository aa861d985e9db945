//! What goes into a drive, and what comes out.

use std::fmt;

use crate::error::check_length;
use crate::pose::{Vector, widen};
use crate::{Object, Pose, Result};

/// Two signs that a sweep's own labels are wrong, each from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Doubt {
    /// The share of its labelled points that the vote changed.
    pub disagreement: f32,
    /// One less the mean score of those points.
    pub low_confidence: f32,
}

impl Doubt {
    /// The first tells more about a weak model, and the second about a strong one.
    pub fn total(&self) -> f32 {
        self.disagreement + self.low_confidence
    }
}

/// One sensor's labelled sweep.
#[derive(Debug, Clone, PartialEq)]
pub struct Sweep {
    /// In the sweep's own frame. Any may be NaN.
    pub points: Vec<[f32; 3]>,
    /// A class id for each point.
    pub labels: Vec<u8>,
    /// The probability of each label. Empty if all are certain.
    pub scores: Vec<f32>,
    /// For the map's points. May be empty.
    pub intensities: Vec<f32>,
    /// The seconds from `stamp` to each point. Empty if they are unknown.
    pub times: Vec<f32>,
    /// The beam of each point, which helps to tell if their motion has been removed. May be empty.
    pub beams: Vec<u16>,
    /// Where the rays start, in the sweep's frame.
    pub origin: [f32; 3],
    /// Which way is up in the sweep's frame, within a few degrees.
    pub up: [f32; 3],
    /// In nanoseconds. One that repeats its sensor's last is taken to be 0.1 s later.
    pub stamp: i64,
    /// Tells a vehicle's sensors apart.
    pub sensor: u16,
    pub location: Location,
}

/// Where a sweep's frame is at its stamp.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Location {
    /// Its pose in the world.
    Given(Pose),
    /// Odometry is to find that. Only one of a vehicle's sensors may ask.
    Odometry,
    /// Its pose in the frame of the sensor that asks for odometry.
    Mounted(Pose),
    /// The sweep comes back in its turn, as it went in.
    Unknown,
}

impl Sweep {
    /// Beyond this many metres, a point takes no part.
    pub const FARTHEST: f32 = 300.0;
    /// Drivers put missing returns at the origin.
    const NEAREST: f32 = 0.05;

    /// The only sensor's sweep, in that sensor's upright frame, to be located by odometry.
    pub fn new(points: Vec<[f32; 3]>, labels: Vec<u8>, stamp: i64) -> Self {
        Self {
            points,
            labels,
            scores: vec![],
            intensities: vec![],
            times: vec![],
            beams: vec![],
            origin: [0.0; 3],
            up: [0.0, 0.0, 1.0],
            stamp,
            sensor: 0,
            location: Location::Odometry,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let points = self.points.len();
        check_length("labels", points, self.labels.len())?;
        [("scores", &self.scores), ("intensities", &self.intensities), ("times", &self.times)]
            .into_iter()
            .filter(|(_, values)| !values.is_empty())
            .try_for_each(|(field, values)| check_length(field, points, values.len()))
    }

    /// A point's offset from the sensor, if it is a return at a distance that a LiDAR measures.
    #[inline(always)]
    pub(crate) fn offset(&self, index: usize) -> Option<[f32; 3]> {
        let point = self.points[index];
        let [x, y, z] = std::array::from_fn(|axis| point[axis] - self.origin[axis]);
        let is_in_range =
            (Self::NEAREST.powi(2)..Self::FARTHEST.powi(2)).contains(&(x * x + y * y + z * z));
        (is_in_range && point != [0.0; 3]).then_some([x, y, z])
    }

    /// A point's score, from just over 0 to 1.
    #[inline]
    pub(crate) fn score(&self, index: usize) -> f32 {
        self.scores
            .get(index)
            .map_or(1.0, |&score| if score > 0.01 { score.min(1.0) } else { 0.01 })
    }

    /// Whether the origin is a place from which fp32 coordinates can be measured.
    pub(crate) fn has_origin(&self) -> bool {
        widen(self.origin).norm() < 1e6
    }

    pub(crate) fn unit_up(&self) -> Vector {
        let up = widen(self.up).normalize();
        if up.sum().is_finite() { up } else { Vector::z() }
    }
}

/// Why no vote or track joins a sweep to those before it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Break {
    /// Odometry had no usable sweep for this long.
    Gap { seconds: f64 },
    /// The stamps went back by this much.
    Backwards { seconds: f64 },
    /// Odometry could not match the sweep to those before it.
    Mismatch,
    /// The scene leaves some motion open, as a bare tunnel or a field does.
    Unconstrained,
    /// The given poses moved faster than a vehicle can.
    Jump { metres: f64 },
    /// The given pose is this far from where the sweeps show it, as after a new fix.
    Slip { metres: f64, degrees: f64 },
}

impl fmt::Display for Break {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gap { seconds } => write!(formatter, "no usable sweep came for {seconds:.1} s"),
            Self::Backwards { seconds } => write!(formatter, "time went back by {seconds:.3} s"),
            Self::Mismatch => write!(formatter, "the sweep does not match those before it"),
            Self::Unconstrained => write!(formatter, "the scene is too bare to show the motion"),
            Self::Jump { metres } => write!(formatter, "the pose jumped by {metres:.1} m"),
            Self::Slip { metres, degrees } => write!(
                formatter,
                "the pose jumped by {metres:.1} m and {degrees:.1} degrees from what the sweeps show"
            ),
        }
    }
}

/// What became of the motion within a sweep.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Skew {
    /// Its points have no times, or its velocity is unknown.
    Untouched,
    Removed,
    /// Its points have times, but show that it had been removed already.
    CameRemoved,
}

/// A sweep that the drive has done with.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Finished<T> {
    pub tag: T,
    /// As it was pushed, but with the voted labels and their scores, and with the motion within it
    /// removed from its points.
    pub sweep: Sweep,
    /// The sweep's stamp, or what stands in for one that repeats.
    pub stamp: i64,
    /// For each point its object's id, or 0. Empty unless objects were asked for.
    pub instances: Vec<u32>,
    /// Those that this sweep shows, by rising id.
    pub objects: Vec<Object>,
    /// Of the sweep's frame in the world. `None` if it is unknown.
    pub pose: Option<Pose>,
    /// Counts from 0, and rises wherever the world's frame is lost. Poses carry on from the best
    /// guess, but only those of one part agree with each other.
    pub part: u32,
    /// Set on the first sweep after a break.
    pub after_break: Option<Break>,
    pub skew: Skew,
    pub doubt: Doubt,
}
