//! A labelled cloud as a drive's arithmetic takes it, and the way back.

use anyhow::Result;
use frnet_core::FieldType::{F32, U8, U32};
use frnet_core::{Cloud, Error, Label, PlacementReport, PointTimes, Segmentation, Settings};
use frnet_io::{FrameCounts, PlaceInBag};
use frnet_scene::{Object, Pose, Sweep};

const BEAM_FIELDS: [&str; 6] = ["channel", "ring", "line", "laser_id", "laser_number", "beam"];
/// In metres. No sensor is this far from the origin of a frame on its vehicle.
const FARTHEST_ON_A_VEHICLE: f64 = 20.0;
/// In metres. Nor does it seem to move this far in one, even if it was misplaced at first.
const MOST_DRIFT_ON_A_VEHICLE: f64 = 5.0;

/// A sweep's labels, as a drive takes them and gives them back.
pub enum Labels {
    Model(Box<Segmentation>),
    /// The cloud itself, with its `class_id`.
    Own(Cloud<'static>),
    /// The sweep has none, and only keeps its turn.
    Refused(Error),
}

/// A sweep on its way through a drive.
pub struct Arrival<T> {
    pub sweep: T,
    pub sensor: usize,
    /// Its file's name, or its topic.
    pub source: String,
    /// Counts its sensor's sweeps from 0.
    pub frame: u64,
    pub stamp_ns: i64,
    pub labels: Labels,
    pub placement: PlacementReport,
}

impl<T> Arrival<T> {
    pub fn place(&self) -> PlaceInBag {
        PlaceInBag { topic: self.source.clone(), frame: self.frame, stamp_ns: self.stamp_ns }
    }

    /// For a message.
    pub fn name(&self) -> String {
        match self.source.as_str() {
            "" => format!("frame {}", self.frame),
            source => format!("frame {} ({})", self.frame, frnet_io::printable(source)),
        }
    }
}

/// A sweep that the drive has done with.
pub struct Driven<T> {
    /// With the labels that were wanted.
    pub arrival: Arrival<T>,
    /// For each point of the input, with 255 for none.
    pub classes: Vec<u8>,
    /// Likewise, with 0 for none. Empty unless instances or objects are wanted.
    pub instances: Vec<u32>,
    /// Their `in_sweep` is in the cloud's frame, in metres.
    pub objects: Vec<Object>,
    /// Of the cloud's frame, in metres, in the world.
    pub pose: Option<Pose>,
    /// Of the sensor, in the cloud's frame, in metres.
    pub origin: [f64; 3],
    /// Only the poses of one part agree with each other.
    pub part: u32,
    /// The arrival's, or an assumed one where stamps stand still.
    pub stamp_ns: i64,
}

impl<T> Driven<T> {
    /// `None` if it has no labels.
    pub fn counts(&self) -> Option<FrameCounts> {
        let counts = match &self.arrival.labels {
            Labels::Model(frame) => FrameCounts::of(frame, false),
            Labels::Own(_) => FrameCounts::of_class_ids(&self.classes),
            Labels::Refused(_) => return None,
        };
        Some(FrameCounts { place: Some(self.arrival.place()), ..counts })
    }
}

/// Tells from one sensor's sweeps whether their frame is a world's, and not on the vehicle.
#[derive(Clone, Default)]
pub(super) struct WorldWatch {
    first: Option<[f64; 3]>,
    is_in_world: bool,
}

impl WorldWatch {
    pub fn is_in_world(&mut self, placement: &PlacementReport) -> bool {
        let [x, y, z] = placement.origin;
        let [first_x, first_y, _] = *self.first.get_or_insert(placement.origin);
        self.is_in_world |= x.hypot(y).hypot(z) > FARTHEST_ON_A_VEHICLE
            || (x - first_x).hypot(y - first_y) > MOST_DRIFT_ON_A_VEHICLE;
        self.is_in_world
    }
}

/// A point for each of the cloud's, in metres from `shift`. One without a label is NaN.
pub(super) fn sweep_of(
    cloud: &Cloud,
    labels: &Labels,
    placement: &PlacementReport,
    shift: [f64; 3],
) -> Result<Sweep> {
    let (classes, scores) = match labels {
        Labels::Model(frame) => {
            let none = Label { class_id: Label::NO_CLASS, ..Label::default() };
            let labels = frame.input_labels().into_iter().map(|label| label.unwrap_or(none));
            labels.map(|label| (label.class_id, label.score)).unzip()
        }
        Labels::Own(cloud) => {
            let scores = cloud.values_of("probability")?.unwrap_or_default();
            (cloud.class_ids()?, scores.into_iter().map(|score| score as f32).collect())
        }
        Labels::Refused(_) => return Ok(Sweep::new(vec![], vec![], 0)),
    };
    let from_shift = |metres: [f64; 3]| [0, 1, 2].map(|axis| (metres[axis] - shift[axis]) as f32);
    let point = |([x, y, z, intensity], &class): ([f64; 4], &u8)| {
        let is_measured = class != Label::NO_CLASS && [x, y, z] != [0.0; 3];
        let position = from_shift([x, y, z].map(|value| value * placement.unit_scale));
        (if is_measured { position } else { [f32::NAN; 3] }, intensity as f32)
    };
    let (points, intensities) = cloud.reader()?.values().zip(&classes).map(point).unzip();
    let (origin, up) = (
        from_shift(placement.origin),
        placement.up.unwrap_or([0.0, 0.0, 1.0]).map(|value| value as f32),
    );
    Ok(Sweep { scores, intensities, origin, up, ..Sweep::new(points, classes, 0) })
}

/// Gives the sweep any times that the cloud has. Fails with the name of a field of no clear unit.
pub(super) fn add_times(cloud: &Cloud, sweep: &mut Sweep) -> Result<(), String> {
    sweep.times = match cloud.point_times(sweep.stamp, |row| sweep.points[row][0].is_finite()) {
        PointTimes::Seconds(times) => times,
        PointTimes::Absent => return Ok(()),
        PointTimes::Unclear(field) => return Err(field),
    };
    let beams = BEAM_FIELDS.iter().find_map(|name| cloud.values_of(name).ok().flatten());
    sweep.beams = beams.into_iter().flatten().map(|beam| beam as u16).collect();
    Ok(())
}

impl Labels {
    /// Takes the classes and scores of `voted`, and `instances`, each for every point of the input.
    pub(super) fn update(
        &mut self,
        voted: Option<&Sweep>,
        instances: Option<&[u32]>,
        settings: &Settings,
    ) -> Result<()> {
        match self {
            Self::Model(frame) => {
                if let Some(Sweep { labels, scores, .. }) = voted {
                    frame.relabel(labels, scores, &settings.filter)?;
                }
                instances.map(|ids| frame.set_instances(ids.to_vec())).transpose()?;
            }
            Self::Own(cloud) => {
                if let Some(Sweep { labels, scores, .. }) = voted {
                    *cloud =
                        cloud.with_values("class_id", U8, labels.iter().map(|&it| it.into()))?;
                    if cloud.field("probability").is_some() {
                        let scores = scores.iter().map(|&score| score.into());
                        *cloud = cloud.with_values("probability", F32, scores)?;
                    }
                }
                if let Some(ids) = instances {
                    *cloud =
                        cloud.with_values("instance_id", U32, ids.iter().map(|&id| id.into()))?;
                }
            }
            Self::Refused(_) => {}
        }
        Ok(())
    }
}
