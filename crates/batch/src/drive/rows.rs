//! A drive's objects and its ranking, as the rows of tables.

use frnet_core::Classes;
use frnet_scene::{Finished, Object, Pose};
use serde_json::Value;

use super::{Arrival, Driven};

#[rustfmt::skip]
pub const OBJECT_COLUMNS: [&str; 32] = [
    "source", "frame", "stamp_ns", "part", "id", "class", "class_id", "score", "points", "moving",
    "length", "width", "height", "x", "y", "z", "qx", "qy", "qz", "qw", "yaw", "vx", "vy", "vz",
    "sweep_x", "sweep_y", "sweep_z", "sweep_qx", "sweep_qy", "sweep_qz", "sweep_qw", "sweep_yaw",
];
#[rustfmt::skip]
pub const REVIEW_COLUMNS: [&str; 10] = [
    "rank", "source", "frame", "stamp_ns", "disagreement", "low_confidence", "part", "x", "y", "z",
];

/// Finer than any of these values is known.
fn number(value: impl Into<f64>, decimals: i32) -> Value {
    let steps = 10f64.powi(decimals);
    ((value.into() * steps).round() / steps + 0.0).into()
}

fn pose_cells(pose: &Pose) -> impl Iterator<Item = Value> + use<> {
    let angles = pose.quaternion().into_iter().chain([pose.yaw()]);
    pose.translation()
        .map(|metres| number(metres, 3))
        .into_iter()
        .chain(angles.map(|it| number(it, 6)))
}

/// A row of [`OBJECT_COLUMNS`] for each object that the sweep shows.
pub fn object_rows<T>(driven: &Driven<T>, classes: &Classes) -> Vec<Vec<Value>> {
    let Arrival { source, frame, stamp_ns, .. } = &driven.arrival;
    let row = |object: &Object| {
        let mut row: Vec<Value> = vec![
            source.as_str().into(),
            (*frame).into(),
            (*stamp_ns).into(),
            driven.part.into(),
            object.id.into(),
            classes.names().get(usize::from(object.class)).cloned().into(),
            object.class.into(),
            number(object.score, 3),
            object.points.into(),
            object.is_moving.into(),
        ];
        row.extend(object.size.map(|metres| number(metres, 3)));
        row.extend(pose_cells(&object.in_world));
        row.extend(object.velocity.map(|speed| number(speed, 3)));
        row.extend(pose_cells(&object.in_sweep));
        row
    };
    driven.objects.iter().map(row).collect()
}

/// A row of [`REVIEW_COLUMNS`], without the rank.
pub(super) fn review_row<T, U>(arrival: &Arrival<T>, finished: &Finished<U>) -> Vec<Value> {
    let Finished { sweep, pose, part, doubt, .. } = finished;
    let sensor = pose.map(|pose| pose.apply(sweep.origin.map(f64::from)));
    let mut row =
        vec![arrival.source.as_str().into(), arrival.frame.into(), arrival.stamp_ns.into()];
    row.extend([doubt.disagreement, doubt.low_confidence].map(|share| number(share, 4)));
    row.push((*part).into());
    row.extend([0, 1, 2].map(|axis| sensor.map(|place| number(place[axis], 3)).into()));
    row
}
