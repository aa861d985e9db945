//! Notices a stereo or structured-light camera's depths, however its cloud was moved or thinned.
//!
//! Such a camera measures disparity in steps. So its points lie in parallel layers, whose gaps
//! grow evenly with the depth. Rounded coordinates give equal gaps, and walls give irregular ones.

use super::neighbours::Neighbourhood;
use super::points::{Local, Points, share};
use crate::quantile;

/// Points among which neighbours are sought, those whose neighbours are found, and those of them
/// whose plane is tried.
const SEARCHED: usize = 8000;
const CENTRES: usize = 400;
const TRIED: usize = 48;
/// The sine by which a chord within a layer may leave it.
const WITHIN: f32 = 2e-3;
/// The most between the depths of a layer's points, as a part of the cloud's width.
const THICKNESS: f64 = 5e-5;
const LEAST_IN_LAYER: usize = 8;
const LEAST_LAYERS: usize = 24;
/// The share of the points that they must hold. A simulator's scan lines on a plane hold few.
const LEAST_HELD: f64 = 0.25;
/// The part by which each gap is wider than the last.
const GROWTH: std::ops::Range<f64> = 0.002..0.1;

pub(crate) fn has_layers(points: &Points) -> bool {
    let searched = points.first(SEARCHED);
    let Some(normal) = commonest_normal(&Neighbourhood::of_first(CENTRES, searched)) else {
        return false;
    };
    let mut depths = Vec::from_iter(searched.iter().map(|point| f64::from(point.dot(&normal))));
    depths.sort_unstable_by(f64::total_cmp);
    let thickness = THICKNESS * points.width();
    let runs = depths.chunk_by(|near, far| far - near < thickness);
    let layers = Vec::from_iter(runs.filter(|run| run.len() >= LEAST_IN_LAYER));
    let middles = Vec::from_iter(layers.iter().map(|layer| layer[layer.len() / 2]));
    let gaps = Vec::from_iter(middles.windows(2).map(|pair| pair[1] - pair[0]));
    let growths = Vec::from_iter(gaps.windows(2).map(|pair| (pair[1] / pair[0]).ln()));
    let even = |sign: f64| share(growths.iter().map(|growth| GROWTH.contains(&(sign * growth))));
    // A wall may be one layer, which would hold most of any sensor's points.
    let usual = quantile(layers.iter().map(|layer| layer.len() as f64), 0.5);
    let held = usual * layers.len() as f64 / depths.len() as f64;
    layers.len() >= LEAST_LAYERS && held > LEAST_HELD && even(1.0).max(even(-1.0)) > 0.4
}

/// That of the plane to which most chords are parallel.
fn commonest_normal(neighbourhoods: &[Neighbourhood]) -> Option<Local> {
    let ways = |around: &Neighbourhood| around.others.map(|to| (to - around.centre).normalize());
    let all = Vec::from_iter(neighbourhoods.iter().flat_map(ways));
    let planes = neighbourhoods.iter().map(ways).map(|[first, second, ..]| first.cross(&second));
    let normals = planes.filter_map(|normal| normal.try_normalize(0.5)).take(TRIED);
    normals.max_by_key(|normal| all.iter().filter(|way| way.dot(normal).abs() < WITHIN).count())
}
