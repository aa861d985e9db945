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
const LEAST_GAPS: usize = 24;
/// The part by which a gap may differ from the next, and the factor by which they grow in all.
const EVENLY: f64 = 0.1;
const LEAST_GROWTH: f64 = 1.3;

pub(super) fn has_layers(points: &Points) -> bool {
    let searched = points.first(SEARCHED);
    let Some(normal) = commonest_normal(&Neighbourhood::of_first(CENTRES, searched)) else {
        return false;
    };
    let mut depths = Vec::from_iter(searched.iter().map(|point| f64::from(point.dot(&normal))));
    depths.sort_unstable_by(f64::total_cmp);
    let thickness = THICKNESS * points.width();
    let runs = depths.chunk_by(|near, far| far - near < thickness);
    let layers = runs.filter(|run| run.len() >= LEAST_IN_LAYER).map(|run| run[run.len() / 2]);
    let layers = Vec::from_iter(layers);
    let gaps = Vec::from_iter(layers.windows(2).map(|pair| pair[1] - pair[0]));
    if gaps.len() < LEAST_GAPS {
        return false;
    }
    let are_even = gaps.windows(2).map(|pair| (pair[1] / pair[0]).ln().abs() < EVENLY);
    let (first, last) = (&gaps[..gaps.len() / 3], &gaps[gaps.len() - gaps.len() / 3..]);
    let [first, last] = [first, last].map(|third| quantile(third.iter().copied(), 0.25));
    share(are_even) > 0.5 && first.max(last) > LEAST_GROWTH * first.min(last)
}

/// That of the plane to which most chords are parallel.
fn commonest_normal(neighbourhoods: &[Neighbourhood]) -> Option<Local> {
    let ways = |around: &Neighbourhood| around.others.map(|to| (to - around.centre).normalize());
    let all = Vec::from_iter(neighbourhoods.iter().flat_map(ways));
    let planes = neighbourhoods.iter().map(ways).map(|[first, second, ..]| first.cross(&second));
    let normals = planes.filter_map(|normal| normal.try_normalize(0.5)).take(TRIED);
    normals.max_by_key(|normal| all.iter().filter(|way| way.dot(normal).abs() < WITHIN).count())
}
