//! Notices a depth camera's cloud that was moved to another frame, or thinned.

use crate::finder::{
    Points, Position, fill_a_frustum, has_layers, is_narrow, is_pixel_grid, look_along_z,
};
use crate::frames::{FrameKind, is_camera};
use crate::{Placement, Pose, quantile};

/// The most frames at which pixels are sought.
const MOST_TRIED: usize = 12;
/// In metres, the farthest that most of a depth camera's points lie.
const REACH: f64 = 10.0;
/// More than one sweep of a LiDAR puts into a camera's view.
const DENSE: usize = 200_000;

/// Whether the points are the pixels of a camera at the `VIEWPOINT` or at a TF frame.
pub(super) fn has_pixels(points: &Points, placement: &Placement, unit: f64) -> bool {
    let mut mounts = Vec::from_iter(placement.mounts.iter().filter(|mount| !mount.is_lidar()));
    mounts.sort_by_key(|mount| !is_camera(&mount.name));
    let frames = to_viewpoint(placement).into_iter().chain(mounts.iter().map(|it| it.to_frame));
    frames.take(MOST_TRIED).any(|to_frame| is_pixel_grid(rays(points, to_frame, unit)))
}

/// Whether a cloud without rings has a camera's short and narrow view. A solid-state LiDAR's is
/// like that indoors, so the `VIEWPOINT`, the frame's name or the density must say so too.
/// A stereo camera's layers need no view.
pub(super) fn has_its_view(points: &Points, placement: &Placement, unit: f64) -> bool {
    let short_view = |to_frame| {
        let rays = Vec::from_iter(rays(points, to_frame, unit).filter(|ray| ray.norm() > 0.0));
        (quantile(rays.iter().map(Position::norm), 0.9) < REACH && is_narrow(&rays)).then_some(rays)
    };
    let is_named = placement.frame_id.as_deref().is_some_and(is_camera);
    let is_dense = points.len() > DENSE && placement.frame_kind != FrameKind::Mounted;
    to_viewpoint(placement).and_then(short_view).is_some_and(|rays| look_along_z(&rays))
        || short_view(Pose::IDENTITY).is_some_and(|it| is_named || is_dense && fill_a_frustum(&it))
        || points.width() * unit < REACH / 2.0 && has_layers(points)
}

fn to_viewpoint(placement: &Placement) -> Option<Pose> {
    placement.stated.viewpoint.map(|pose| pose.inverse())
}

/// In metres.
fn rays(points: &Points, to_frame: Pose, unit: f64) -> impl Iterator<Item = Position> + Clone {
    points.sample().map(move |at| to_frame.apply((at * unit).into()).into())
}
