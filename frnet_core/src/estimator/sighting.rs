//! Where one cloud was seen from, by the best evidence that there is.

use super::unplaceable::Unplaceable;
use super::{Evidence, camera};
use crate::finder::{
    self, CLEAR_SUPPORT, Ground, LEVEL_DEGREES, NoSweep, Points, Position, Rings, check_viewpoint,
    degrees_between, is_narrow, origin_from_ranges,
};
use crate::frames::{FrameKind, Mount};
use crate::{Cloud, Placement, Pose};

/// In metres. An origin that is nearer to the ground is a vehicle's, and no sensor's.
const LOWEST_SENSOR: f64 = 0.25;
/// Likewise, if the frame also has a vehicle's name. Such a frame may lie on an axle.
const LOWEST_IN_VEHICLE_FRAME: f64 = 0.7;
/// In metres. Frames that are closer, such as a sensor's and its base's, are one place.
const SAME_PLACE: f64 = 0.2;
/// An axis that is closer to a frame's z is taken to be that.
const SAME_AXIS_DEGREES: f64 = 1.5;
/// The most frames at which exact rings are sought.
const MOST_TRIED: usize = 16;

/// In the cloud's frame and unit.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sighting {
    pub origin: Position,
    pub axis: Position,
    pub from: Evidence,
    /// Whether the origin is a point, and not a stretch of the vehicle's path.
    pub is_sharp: bool,
}

impl Sighting {
    /// `unit` is the one to assume where transforms, which are in metres, have to be tried.
    pub fn find(
        cloud: &Cloud,
        points: &Points,
        placement: &Placement,
        unit: f64,
    ) -> Result<Self, Unplaceable> {
        let rings = finder::examine(points)?.filter(|&it| !are_lines(it, points, placement, unit));
        if camera::has_pixels(points, placement, unit) {
            return Err(NoSweep::DepthCamera.into());
        }
        let by_ranges = origin_from_ranges(cloud, points);
        if let Some(rings) = rings.filter(|rings| rings.support > CLEAR_SUPPORT) {
            let seen = Self::of_rings(rings);
            // A range field may have been filled in after the cloud was moved.
            let close = 0.05 * points.usual_range(seen.origin);
            let is_close = |origin: &Position| (origin - seen.origin).norm() < close;
            let by_ranges = by_ranges.map(|origin| (origin, Evidence::RangeField));
            let by_pile = points.pile().map(|origin| (origin, Evidence::MissingReturns));
            let surer = by_pile.into_iter().chain(by_ranges).find(|(origin, _)| is_close(origin));
            return Ok(surer.map_or(seen, |(origin, from)| Self {
                origin,
                from,
                is_sharp: true,
                ..seen
            }));
        }

        let of_pose = |to_sensor: &Pose, from| Self::of_pose(to_sensor, unit, from);
        let mounts = placement.mounts.iter().filter(|mount| mount.is_lidar());
        let exact = mounts.take(MOST_TRIED).find_map(|mount| {
            let Self { origin, axis, .. } = of_pose(&mount.to_frame, Evidence::Tf);
            Rings::exactly_at(points, origin, axis)
        });
        if let Some(rings) = exact {
            return Ok(Self::of_rings(rings));
        }
        if camera::has_its_view(points, placement, unit) {
            return Err(NoSweep::DepthCamera.into());
        }
        let at = |origin, from| Self { origin, axis: Position::z(), from, is_sharp: true };
        let by_ranges = by_ranges.map(|origin| at(origin, Evidence::RangeField));
        let is_own = |seen: &Self| seen.origin.norm() < 0.02 * points.usual_range(seen.origin);
        let is_viewpoint = |seen: &Self| check_viewpoint(points, seen.origin).is_ok();
        if let Some(seen) = by_ranges.filter(|seen| !is_own(seen) && is_viewpoint(seen)) {
            return Ok(seen);
        }
        let cause = match check_own_frame(points, placement, unit) {
            Ok(()) => {
                // Faint rings verify nothing, since a sparse merged cloud has them too.
                let from = by_ranges.filter(is_own).map(|seen| seen.from);
                return Ok(at(Position::zeros(), from.unwrap_or(Evidence::Assumed)));
            }
            Err(cause @ Unplaceable::NoSweep(NoSweep::DepthCamera)) => return Err(cause),
            Err(cause) => cause,
        };
        let stands = |seen: &Self| {
            let ground = Ground::find(&points.rays(seen.origin), &[seen.axis, Position::z()]);
            ground.is_some_and(|ground| ground.height * unit > LOWEST_SENSOR)
        };
        let others = [
            rings.map(Self::of_rings).filter(stands),
            points.pile().map(|origin| at(origin, Evidence::MissingReturns)).filter(stands),
            placement.stated.viewpoint.map(|pose| of_pose(&pose.inverse(), Evidence::Header)),
            only_lidar(&placement.mounts).map(|mount| of_pose(&mount.to_frame, Evidence::Tf)),
        ];
        others.into_iter().flatten().find(is_viewpoint).ok_or(cause)
    }

    pub fn of_pose(to_sensor: &Pose, unit: f64, from: Evidence) -> Self {
        let origin = Position::from(to_sensor.inverse().position()) / unit;
        Self { origin, axis: to_sensor.z_axis(), from, is_sharp: true }
    }

    fn of_rings(Rings { origin, axis, support }: Rings) -> Self {
        Self { origin, axis, from: Evidence::Rings, is_sharp: support.is_infinite() }
    }

    /// Whether the sensor may be at this place, in metres. Beams start up to 0.2 m above a sensor's
    /// frame, and a vehicle moves up to 3 m in a sweep.
    pub fn may_be_at(&self, place: Position, unit: f64) -> bool {
        let offset = self.origin * unit - place;
        let along = offset.dot(&self.axis);
        along.abs() < 0.3 && (offset - self.axis * along).norm() < self.leeway()
    }

    pub fn is_along_z(&self) -> bool {
        degrees_between(&self.axis, &Position::z()) < SAME_AXIS_DEGREES
    }

    /// How far the origin may be off sideways, in metres.
    pub fn leeway(&self) -> f64 {
        if self.is_sharp { 0.15 } else { 2.0 }
    }
}

/// Whether the rings may be a mirror's lines. In a tunnel those fit cones anywhere along it, and
/// bowed ones fit a leaning axis. Were the rings true, the view would still be level and as high.
fn are_lines(rings: Rings, points: &Points, placement: &Placement, unit: f64) -> bool {
    let (seen, own, z) = (Sighting::of_rings(rings), Position::zeros(), Position::z());
    if seen.is_sharp {
        return false;
    }
    let rays = points.rays(own);
    let is_doubtful = || match seen.may_be_at(own, unit) {
        true if seen.is_along_z() => false,
        true => Ground::find(&rays, &[z])
            .is_some_and(|it| degrees_between(&it.up, &z) < degrees_between(&it.up, &seen.axis)),
        false => (seen.origin.z * unit).abs() < SAME_PLACE,
    };
    is_narrow(&rays) && is_doubtful() && check_own_frame(points, placement, unit).is_ok()
}

/// Whether a cloud without rings can be taken as its sensor's own.
fn check_own_frame(points: &Points, placement: &Placement, unit: f64) -> Result<(), Unplaceable> {
    let viewpoint = check_viewpoint(points, Position::zeros());
    let lowest = match placement.frame_kind {
        _ if viewpoint == Err(NoSweep::DepthCamera) => return Ok(viewpoint?),
        FrameKind::World => return Err(Unplaceable::OriginUnknown),
        FrameKind::Vehicle => LOWEST_IN_VEHICLE_FRAME,
        FrameKind::Mounted => return Ok(viewpoint?),
        FrameKind::Unknown => LOWEST_SENSOR,
    };
    // A plane does not show from within itself, so it is sought from above.
    let raised = Position::z() * 0.2 * points.usual_range(Position::zeros());
    let rays = points.rays(raised);
    let ground = Ground::find(&rays, &[Position::z()]).filter(|ground| !ground.is_a_cut(&rays));
    let level = ground.filter(|ground| degrees_between(&ground.up, &Position::z()) < LEVEL_DEGREES);
    let is_low = match level.filter(Ground::is_certain) {
        Some(ground) => (ground.height - raised.dot(&ground.up)) * unit < lowest,
        None => placement.frame_kind == FrameKind::Vehicle,
    };
    match viewpoint {
        Ok(()) if is_low => Err(Unplaceable::OriginUnknown),
        _ => Ok(viewpoint?),
    }
}

/// The LiDAR's frame, if the transforms leave no doubt which it is.
fn only_lidar(mounts: &[Mount]) -> Option<&Mount> {
    // The points would pass as seen from a camera or an antenna too, so only a name tells.
    let likely = || mounts.iter().filter(|mount| mount.is_lidar() && !mount.may_be_2d());
    // Of a sensor's frame and its base's, the sensor's lies higher.
    let highest = likely().max_by(|a, b| a.position().z.total_cmp(&b.position().z))?;
    let is_one_place =
        likely().all(|mount| (mount.position() - highest.position()).norm() < SAME_PLACE);
    is_one_place.then_some(highest)
}
