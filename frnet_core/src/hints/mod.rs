//! Warnings about input that runs cleanly but would give poor labels. Each is given once.

mod evidence;
mod ground;
mod intensity;
mod pose;

pub(crate) use self::evidence::Evidence;
use self::evidence::{Hint, Kind, LEAST_POINTS, share, spread_over};
use crate::projection::Projection;
use crate::wording::setting;
use crate::{FieldType, Point, SensorModel};

/// The share of points outside the field of view that suggests a wrong sensor.
const OUTSIDE_SHARE: f32 = 0.25;
/// A pose warning stands until this many frames in a row have earned none.
const FRAMES_TO_CLEAR: u32 = 10;
/// From here on, in metres, fp32 rounds a coordinate by a millimetre or more.
const COARSE_FROM: f64 = 16_384.0;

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
