//! Finds the origin from a field that holds each point's range, in any unit.

use nalgebra::{Matrix5, Vector5};

use super::points::{Points, Position};
use crate::Cloud;
use crate::quantile;

const NAMES: [&str; 2] = ["range", "distance"];
/// As a part of the usual range. Beams start a few centimetres from the origin.
const MOST_MISFIT: f64 = 0.003;

/// `None` if there is no such field, or if no one origin explains it, as after removing motion.
pub(crate) fn origin_from_ranges(cloud: &Cloud, points: &Points) -> Option<Position> {
    let (at, datatype) = cloud.locate(NAMES.iter().find_map(|name| cloud.field(name))?).ok()?;
    let reader = cloud.reader().ok()?;
    let range = |&source: &usize| datatype.read(&reader.record(source)[at..], cloud.is_bigendian);
    let offsets = points.sample.iter().map(|point| point - points.middle);
    let mut pairs: Vec<_> = offsets.zip(points.sources.iter().map(range)).collect();
    // Far points would decide a least-squares fit alone, and wild ones are the farthest.
    let far = quantile(pairs.iter().map(|(offset, _)| offset.norm()), 0.9);
    pairs.retain(|(offset, range)| offset.norm() < far && *range > 0.0 && range.is_finite());
    let usual = quantile(pairs.iter().map(|&(_, range)| range), 0.5);
    let pairs: Vec<_> = pairs.iter().map(|(offset, range)| (offset / far, range / usual)).collect();

    // |p - o|^2 = (k r)^2 is linear in o, in |o|^2 and in k^2.
    let (mut normal, mut target) = (Matrix5::zeros(), Vector5::zeros());
    for (point, range) in &pairs {
        let row = Vector5::new(2.0 * point.x, 2.0 * point.y, 2.0 * point.z, 1.0, range * range);
        normal += row * row.transpose();
        target += row * point.norm_squared();
    }
    let solution = normal.cholesky()?.solve(&target);
    let (origin, scale) = (solution.xyz(), solution[4].sqrt());
    let misfits =
        pairs.iter().map(|(point, range)| ((point - origin).norm() / scale - range).abs());
    (quantile(misfits, 0.9) < MOST_MISFIT).then(|| points.middle + origin * far)
}
