//! The sensor's own frame, and how it is found again for later sweeps.

use super::Evidence;
use super::sighting::Sighting;
use crate::finder::{Ground, Position, degrees_between};
use crate::frames::{FrameKind, Mount};
use crate::{Placement, Pose};

/// What a frame may be off by, as when it has a sensor's nominal mounting.
const MATCHING_AXIS_DEGREES: f64 = 3.0;
/// In metres. No vehicle's frame lies farther from its sensors, so such a frame is a world's.
const LONGEST_VEHICLE: f64 = 15.0;

/// Each gives the transform from the cloud, in metres, into the sensor's frame.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Anchor {
    /// Always this one, or none if the cloud is in that frame.
    Fixed(Option<Pose>),
    /// The parameters'.
    Stated,
    /// Into this TF frame, at each stamp.
    Frame(String),
    /// Into the vehicle's frame at each stamp, and then this.
    OnVehicle(Pose),
    /// The file's `VIEWPOINT`.
    Viewpoint,
    /// Nothing tells where the sensor has moved to, so each sweep is examined.
    Moving,
}

/// The sensor of one sweep.
pub(super) struct Located {
    pub anchor: Anchor,
    pub to_sensor: Option<Pose>,
    pub from: Evidence,
}

impl Anchor {
    /// `None` if this sweep does not come with what it takes.
    pub fn to_sensor(&self, placement: &Placement) -> Option<Option<Pose>> {
        let pose = match self {
            Self::Fixed(pose) => return Some(*pose),
            Self::Stated => return Some(placement.to_sensor),
            Self::Frame(name) => placement.mounts.iter().find(|m| m.name == *name)?.to_frame,
            Self::OnVehicle(onward) => placement.to_vehicle_at_stamp()?.then(onward),
            Self::Viewpoint => placement.stated.viewpoint?.inverse(),
            Self::Moving => return None,
        };
        Some(Some(pose))
    }
}

impl Located {
    /// A known frame that lies where the sensor was seen is exact, and has its true yaw.
    pub fn new(seen: &Sighting, ground: Option<&Ground>, unit: f64, placement: &Placement) -> Self {
        // A robot's sensor may stand lower than beams start above a frame.
        let is_on_ground = ground.is_some_and(|g| seen.origin.dot(&g.up) > g.height / 2.0);
        let is_at_origin = seen.may_be_at(Position::zeros(), unit) && !is_on_ground;
        let is_own = is_at_origin && seen.is_along_z();
        let is_world = placement.frame_kind == FrameKind::World;
        if is_own && !is_world {
            return Self { anchor: Anchor::Fixed(None), to_sensor: None, from: seen.from };
        }
        if let Some(Mount { name, to_frame }) = matching(seen, unit, &placement.mounts) {
            let anchor = Anchor::Frame(name.clone());
            return Self { anchor, to_sensor: Some(*to_frame), from: Evidence::Tf };
        }
        if let Some(pose) =
            placement.stated.viewpoint.filter(|pose| fits(seen, unit, &pose.inverse()))
        {
            let to_sensor = Some(pose.inverse());
            return Self { anchor: Anchor::Viewpoint, to_sensor, from: Evidence::Header };
        }

        let to_vehicle = placement.to_vehicle_at_stamp();
        let origin = if is_at_origin { Position::zeros() } else { seen.origin * unit };
        let up = ground.map(|ground| ground.up).or(to_vehicle.map(|pose| pose.z_axis()));
        let top = match seen.is_along_z() {
            true => Position::z(),
            false => seen.axis * up.map_or(1.0, |up| up.dot(&seen.axis).signum()),
        };
        let forward = to_vehicle.map_or(Position::x(), |pose| pose.x_axis());
        let to_sensor = (!is_own).then(|| Pose::seen_from(origin, top, forward));
        let anchor = match to_vehicle {
            _ if is_at_origin && !is_world => Anchor::Fixed(to_sensor),
            Some(to_vehicle) if placement.frame_kind != FrameKind::Vehicle && !is_own => {
                Anchor::OnVehicle(to_vehicle.inverse().then(&to_sensor.unwrap_or(Pose::IDENTITY)))
            }
            _ if is_world || origin.norm() > LONGEST_VEHICLE => Anchor::Moving,
            _ => Anchor::Fixed(to_sensor),
        };
        Self { anchor, to_sensor, from: seen.from }
    }
}

fn fits(seen: &Sighting, unit: f64, to_frame: &Pose) -> bool {
    let apart = degrees_between(&seen.axis, &to_frame.z_axis());
    // A range field shows no axis.
    let is_along = apart.min(180.0 - apart) < MATCHING_AXIS_DEGREES || seen.axis == Position::z();
    is_along && seen.may_be_at(to_frame.inverse().position().into(), unit)
}

/// An antenna or a camera may stand near a LiDAR, so a frame with another name must be very near.
fn matching<'a>(seen: &Sighting, unit: f64, mounts: &'a [Mount]) -> Option<&'a Mount> {
    let away = |mount: &Mount| (mount.position() - seen.origin * unit).norm();
    let very_near = if seen.is_sharp { 0.05 } else { 0.5 };
    let fitting = mounts.iter().filter(|mount| fits(seen, unit, &mount.to_frame));
    let likely = fitting.filter(|mount| mount.is_lidar() || away(mount) < very_near);
    likely.min_by(|a, b| b.is_lidar().cmp(&a.is_lidar()).then(away(a).total_cmp(&away(b))))
}
