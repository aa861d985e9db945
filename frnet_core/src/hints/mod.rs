//! Warnings about input that runs cleanly but would give poor labels. Each is given once.

mod ground;
mod intensity;
mod pose;

use crate::projection::Projection;
use crate::{Cloud, FieldType, Placement, Point, Scan, SensorModel, Settings};

/// Points examined in a frame.
const SAMPLE: usize = 509;
/// Fewer say nothing about the sensor.
const LEAST_POINTS: usize = 32;
/// The share of points outside the field of view that suggests a wrong sensor.
const OUTSIDE_SHARE: f32 = 0.25;
/// A pose warning stands until this many frames in a row have earned none.
const FRAMES_TO_CLEAR: u32 = 10;
/// From here on, in metres, fp32 rounds a coordinate by a millimetre or more.
const COARSE_FROM: f64 = 16_384.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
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
struct Hint {
    kind: Kind,
    message: String,
}

/// One frame, as the checks see it.
pub(crate) struct Evidence<'a> {
    pub(crate) cloud: &'a Cloud<'a>,
    pub(crate) scan: &'a Scan,
    pub(crate) settings: &'a Settings,
    pub(crate) placement: &'a Placement,
}

#[derive(Debug, Default)]
pub(crate) struct Hints {
    given: Vec<Kind>,
    pose_warning: Option<Hint>,
    sound_frames: u32,
}

impl Hints {
    /// The warnings that this frame earns and no earlier one did.
    pub(crate) fn review(&mut self, frame: &Evidence) -> Vec<String> {
        let measured = &frame.scan.points()[..frame.scan.sources().len()];
        let sample: Vec<Point> = spread_over(measured.len()).map(|index| measured[index]).collect();
        let pose = frame
            .settings
            .frames
            .check_pose
            .then(|| pose::check(frame, &sample, self.sound_frames > 0))
            .flatten();
        // A wrong pose would explain these two as well.
        let consequences = match pose {
            None => [outside_view(frame, &sample), stray_points(frame)],
            Some(_) => [None, None],
        };
        let others = [intensity::check(frame, &sample), rounded_outputs(frame)];

        let mut messages = vec![];
        for hint in pose.iter().chain(consequences.iter().chain(&others).flatten()) {
            if !self.given.contains(&hint.kind) {
                self.given.push(hint.kind);
                messages.push(hint.message.clone());
            }
        }
        self.update_pose_warning(pose, sample.len() >= LEAST_POINTS);
        messages
    }

    /// What is wrong with the sensor's pose, for as long as it is.
    pub(crate) fn pose_warning(&self) -> Option<&str> {
        self.pose_warning.as_ref().map(|hint| hint.message.as_str())
    }

    fn update_pose_warning(&mut self, earned: Option<Hint>, had_enough_points: bool) {
        let Some(earned) = earned else {
            self.sound_frames = self.sound_frames.saturating_add(had_enough_points.into());
            self.pose_warning.take_if(|_| self.sound_frames >= FRAMES_TO_CLEAR);
            return;
        };
        self.sound_frames = 0;
        // The first wording stays, although its figures would change a little with every frame.
        self.pose_warning.take_if(|standing| standing.kind != earned.kind);
        self.pose_warning.get_or_insert(earned);
    }
}

/// Up to [`SAMPLE`] indices below `count`. Golden-ratio steps do not fall in with the period of a
/// sensor's beams.
fn spread_over(count: usize) -> impl Iterator<Item = usize> {
    (0..SAMPLE.min(count)).map(move |k| ((k as f64 * 0.618_034).fract() * count as f64) as usize)
}

fn share(points: &[Point], counts: impl Fn(&Point) -> bool) -> f32 {
    points.iter().filter(|point| counts(point)).count() as f32 / points.len() as f32
}

/// A parameter that is also an option of the command, as users of either would write it.
fn setting(name: &str) -> String {
    format!("{name} (--{})", name.replace('_', "-"))
}

fn outside_view(frame: &Evidence, sample: &[Point]) -> Option<Hint> {
    let sensor = &frame.settings.sensor;
    let projection = Projection::new(sensor);
    let outside =
        share(sample, |point| !(0.0..=1.0).contains(&projection.exact_position(point)[0]));
    let choice = match SensorModel::ALL.iter().any(|model| model.sensor() == *sensor) {
        true => "choose the right sensor (--sensor, or the parameter sensor_model)",
        false => "choose a model for this sensor, or correct its fov_up_deg and fov_down_deg",
    };
    (sample.len() >= LEAST_POINTS && outside > OUTSIDE_SHARE).then(|| Hint {
        kind: Kind::OutsideView,
        message: format!(
            "{:.0} % of the points lie outside the model's field of view ({} to {} degrees); \
             {choice}, and give the cloud in the sensor's own frame, or with {} if that is tilted",
            100.0 * outside,
            sensor.fov_down_deg,
            sensor.fov_up_deg,
            setting("level")
        ),
    })
}

fn stray_points(frame: &Evidence) -> Option<Hint> {
    let count = frame.scan.stray_points();
    (count > 0).then(|| Hint {
        kind: Kind::StrayPoints,
        message: format!(
            "dropping {count} point(s) over 1,000 km from the sensor, which would change the \
             others' labels; check the cloud's source"
        ),
    })
}

/// A topic rounds a survey's fp64 coordinates by as much as a quarter of a metre.
fn rounded_outputs(frame: &Evidence) -> Option<Hint> {
    let Evidence { cloud, scan, settings, placement } = frame;
    let is_fp64 = cloud.field("x")?.datatype == FieldType::F64;
    if !is_fp64 || settings.keep_fields || settings.is_for_files || placement.to_output.is_some() {
        return None;
    }
    let (position, _) = cloud.reader().ok()?.precise(*scan.sources().first()? as usize);
    let largest =
        position.map(f64::abs).into_iter().fold(0.0, f64::max) * settings.frames.unit_scale;
    (largest >= COARSE_FROM).then(|| Hint {
        kind: Kind::RoundedOutputs,
        message: format!(
            "the coordinates reach {largest:.0} m, and a topic's float32 rounds them by up to \
             {:.3} m; set {} to keep them exactly",
            largest * f64::from(f32::EPSILON) / 2.0,
            setting("keep_fields")
        ),
    })
}

#[cfg(test)]
mod tests;
