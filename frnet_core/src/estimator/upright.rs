//! Which way is up and how high the sensor stands, and whether the model needs that corrected.

use super::Evidence;
use super::unplaceable::Unplaceable;
use crate::finder::{Ground, LEVEL_DEGREES, Position, degrees_between};
use crate::frames::{FrameKind, Level, level_on_vehicle};
use crate::{Frames, Placement, Pose};

/// By these, in degrees and metres, a sweep must pass a limit to undo the decision on an earlier one.
const SLACK_DEGREES: f64 = 2.0;
const SLACK_METRES: f64 = 0.3;
/// In metres. A frame that far from the ground in view does not lie on it.
const OFF_THE_GROUND: f64 = 0.5;
/// In metres. A transform that puts a sensor lower is a stand-in, and was not measured.
const LOWEST_MOUNT: f64 = 0.1;
/// No ramp is this steep to a vehicle, so a transform that differs more from the ground is wrong.
const STEEPEST_RAMP_DEGREES: f64 = 20.0;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Upright {
    /// From the sensor's frame into the network's, if they differ.
    pub correction: Option<Pose>,
    /// Whether the correction is to follow the vehicle's transform at each stamp.
    pub follows_vehicle: bool,
    pub is_levelled: bool,
    /// In metres.
    pub raised: f64,
    /// In the sensor's frame.
    pub up: Option<Position>,
    pub height: Option<f64>,
    pub from: Evidence,
}

/// What one sweep comes with, in metres.
pub(super) struct Stance<'a> {
    pub frames: &'a Frames,
    pub placement: &'a Placement,
    pub to_sensor: Option<Pose>,
    /// Whether `to_sensor` turns the cloud by what the rings show, with a yaw that is a guess.
    pub is_turned_by_fit: bool,
    /// In the cloud's frame, with the sensor's height.
    pub ground: Option<Ground>,
}

impl Upright {
    pub fn decide(stance: &Stance, earlier: Option<&Self>) -> Result<Self, Unplaceable> {
        let frames = stance.frames;
        let known = stance.by_vehicle().or_else(|| stance.by_ground());
        let Some(known @ Self { up: Some(up), .. }) = known else {
            let is_asked_for = frames.level == Level::Always;
            return if is_asked_for { Err(Unplaceable::NoGround) } else { Ok(Self::default()) };
        };
        let slack = |was_done: fn(&Self) -> bool| {
            earlier.map_or(0.0, |earlier| if was_done(earlier) { -1.0 } else { 1.0 })
        };
        let most_tilt = LEVEL_DEGREES + SLACK_DEGREES * slack(|earlier| earlier.is_levelled);
        let margin = SLACK_METRES * slack(|earlier| earlier.raised != 0.0);
        let [lowest, highest] = frames.trained_heights;
        let is_unusual = |height: f64| height < lowest - margin || height > highest + margin;
        let is_sure = |ground: Ground| ground.shows_height() && is_unusual(ground.wide_height);
        let is_off_height = known.height.is_some_and(is_unusual)
            && (known.follows_vehicle || stance.ground.is_some_and(is_sure));

        let top = Position::z() * up.z.signum();
        let is_tilted = degrees_between(&up, &top) > most_tilt;
        let is_inverted = up.z < 0.0;
        let was_trained_level = frames.trained_tilt_deg <= LEVEL_DEGREES;
        let (new_top, shifts) = match frames.level {
            Level::Never => (Position::z(), false),
            Level::Always => (up, true),
            // A sensor on its side is not upside down.
            Level::Auto if !was_trained_level => (
                if up.z < -0.5 && frames.trained_tilt_deg < 90.0 { top } else { Position::z() },
                false,
            ),
            Level::Auto if known.follows_vehicle => {
                let is_wrong = is_tilted || is_inverted || is_off_height || stance.is_turned_by_fit;
                if is_wrong { (up, true) } else { (Position::z(), false) }
            }
            // A view that has to be made anew may as well be the one that the model knows best.
            Level::Auto if is_tilted => (up, stance.ground.is_some_and(|it| it.is_certain())),
            Level::Auto => (top, is_off_height),
        };
        let raised = known.height.filter(|_| shifts).map_or(0.0, |h| frames.model_height - h);
        let is_levelled = new_top != Position::z();
        let follows_vehicle = known.follows_vehicle && shifts;
        let correction = match stance.placement.to_vehicle.filter(|_| follows_vehicle) {
            Some(to_vehicle) => {
                let level = level_on_vehicle(&to_vehicle, stance.to_sensor, frames.model_height);
                Some(stance.to_sensor.map_or(level, |pose| pose.inverse().then(&level)))
            }
            None => (is_levelled || raised != 0.0)
                .then(|| Pose::seen_from(new_top * raised, new_top, Position::x())),
        };
        Ok(Self { correction, follows_vehicle, is_levelled, raised, ..known })
    }
}

impl Stance<'_> {
    fn in_sensor_frame(&self, direction: Position) -> Position {
        self.to_sensor.map_or(direction, |pose| pose.turn(direction))
    }

    /// A transform's tilt beats the ground's, because of ramps.
    fn by_vehicle(&self) -> Option<Upright> {
        let to_vehicle = self.placement.to_vehicle?;
        let mounting = self.to_sensor.map_or(to_vehicle, |pose| pose.inverse().then(&to_vehicle));
        let (up, height) = (mounting.z_axis(), mounting.position()[2]);
        let is_stated = self.frames.extrinsics.is_some();
        let slope = |ground: &Ground| degrees_between(&ground.up, &to_vehicle.z_axis());
        // A plane overhead may be a ceiling, and then the transform knows better.
        let refutes = |ground: Ground| {
            ground.is_certain() && (STEEPEST_RAMP_DEGREES..90.0).contains(&slope(&ground))
        };
        if !is_stated && self.ground.is_some_and(refutes) {
            return None;
        }
        let from = if is_stated { Evidence::Parameters } else { Evidence::Tf };
        let known = Upright { up: Some(up), from, ..Upright::default() };
        let on_ground = Upright { height: Some(height), follows_vehicle: true, ..known.clone() };
        // A sensor's own cloud may bear the vehicle's name, to do without TF.
        let is_own_name = self.placement.frame_kind == FrameKind::Vehicle && height < LOWEST_MOUNT;
        if self.frames.level == Level::Always
            && (is_stated || !is_own_name || self.ground.is_none())
        {
            return Some(on_ground);
        }
        // A frame whose z points down, as an aircraft's does, has its sensor below its ground.
        let is_upside_down = !is_stated
            && self.ground.is_some_and(|ground| {
                ground.is_certain() && self.in_sensor_frame(ground.up).z > 0.5 && up.z < -0.5
            });
        match self.ground.filter(|ground| slope(ground) < 10.0) {
            _ if height < LOWEST_MOUNT && is_upside_down => None,
            _ if height < LOWEST_MOUNT && (is_own_name || to_vehicle == Pose::IDENTITY) => None,
            Some(ground)
                if ground.shows_height() && (ground.height - height).abs() > OFF_THE_GROUND =>
            {
                Some(Upright { height: Some(ground.height), ..known })
            }
            _ if height < LOWEST_MOUNT => Some(known),
            _ => Some(on_ground),
        }
    }

    fn by_ground(&self) -> Option<Upright> {
        let ground = self.ground?;
        // A vehicle's or a world's z is truer than a road, which has a camber.
        let is_z =
            self.is_turned_by_fit && degrees_between(&ground.up, &Position::z()) < LEVEL_DEGREES;
        let up = Some(self.in_sensor_frame(if is_z { Position::z() } else { ground.up }));
        Some(Upright {
            up,
            height: Some(ground.height),
            from: Evidence::Ground,
            ..Upright::default()
        })
    }
}
