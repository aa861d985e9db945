//! Notices a cloud that was thinned by voxels. It shows near the sensor, where a sweep crowds.

use super::NoSweep;
use super::neighbours::Neighbourhood;
use super::points::{Local, Points, Position};
use crate::quantile;

/// The nearest points, among which neighbours are sought, and those of them that are judged.
const SEARCHED: usize = 8000;
const JUDGED: usize = 6000;
const CENTRES: usize = 1000;

/// Centimetres. Finer voxels cost the labels little.
const SIZES: std::ops::RangeInclusive<u32> = 20..=200;
/// In metres. Autoware's voxels are this high, and three times as wide.
const LOW: f64 = 0.1;
/// So many neighbours share a cell of the grid when it is moved by half a cell. That none do where
/// it stands is then no accident.
const LEAST_SHARING: usize = 22;
/// As a part of a cell. Rounding can carry a point that is nearer to a face into the next cell.
const ON_THE_FACE: f64 = 0.005;
const MOST_STRAYS: usize = 2;

/// In metres, what voxels of 0.2 m leave: the spacing where the points crowd most, and the usual gap
/// to the nearest neighbour.
const LEAST_SPACING: f64 = 0.19;
const LEAST_GAP: f64 = 0.115;
/// The closest spacing over the usual one. Voxels give 0.6 to 0.75.
const LEAST_EVENNESS: f64 = 0.55;
/// A wide gap over the usual one. Points that were drawn at random give 1.8 or more.
const MOST_SCATTER: f64 = 1.78;
/// The power of the range by which the spacing may grow. A sensor gives about 1.
const MOST_DIVERGENCE: f64 = 0.52;
/// Ranges that differ by a smaller factor do not show that power.
const LEAST_DEPTH: f64 = 1.6;

/// `unit` is the metres in one of the cloud's.
pub(crate) fn check_thinning(points: &Points, origin: Position, unit: f64) -> Result<(), NoSweep> {
    let origin = points.local(origin);
    let range_of = |count: usize| {
        let ranges = points.first(points.sample.len()).iter().map(|at| (at - origin).norm().into());
        quantile(ranges, (count as f64 / points.len() as f64).min(1.0)) as f32
    };
    let (searched, judged) = (range_of(SEARCHED), range_of(JUDGED.min(points.len() / 2)));
    let near = points.all.iter().copied().filter(|point| (point - origin).norm() <= searched);
    let (inner, outer): (Vec<_>, Vec<_>) = near.partition(|at| (at - origin).norm() <= judged);
    let count = CENTRES.min(inner.len());
    let near = [inner, outer].concat();

    // A few points of an ordinary sweep show that it crowds.
    let mut each = Neighbourhood::each(&near).take(count);
    let mut all = Vec::from_iter(each.by_ref().take(50));
    if gap(&all, 0.5) * unit < LEAST_GAP / 3.0 {
        return Ok(());
    }
    all.extend(each);
    match width_of_grid(&all, points, unit) {
        Some(width) => Err(NoSweep::Voxels(width)),
        None if lie_evenly(all, origin, unit) => Err(NoSweep::EvenlyThinned),
        None => Ok(()),
    }
}

/// A quantile of the distance to the nearest neighbour.
fn gap(all: &[Neighbourhood], share: f64) -> f64 {
    quantile(all.iter().map(|around| (around.others[0] - around.centre).norm().into()), share)
}

/// That of a grid along the frame's axes in which no two points share a cell.
fn width_of_grid(neighbourhoods: &[Neighbourhood], points: &Points, unit: f64) -> Option<f64> {
    let pairs = neighbourhoods.iter().flat_map(|n| n.others.map(|other| [n.centre, other]));
    let pairs: Vec<_> = pairs.map(|pair| pair.map(|end| points.position(end) * unit)).collect();

    let least = points.corner * unit;
    let is_thinned = |&width: &f64| {
        let is_grid = |(corner, size): (Position, Position)| {
            let in_cells =
                |point: Position, corner: Position| (point - corner).component_div(&size);
            let cell = |point, corner| in_cells(point, corner).map(f64::floor);
            let is_inside = |&point: &Position| {
                let within = in_cells(point, corner) - cell(point, corner);
                // Level ground may lie in a face, but no point can have come from below it.
                let is_lowest = in_cells(point, least).z < ON_THE_FACE;
                let within = &within.as_slice()[..if is_lowest { 2 } else { 3 }];
                within.iter().all(|part| (ON_THE_FACE..1.0 - ON_THE_FACE).contains(part))
            };
            let sharing = |corner: Position, enough: usize| {
                let shares = |&&[a, b]: &&[Position; 2]| cell(a, corner) == cell(b, corner);
                let telling = pairs.iter().filter(shares).filter(|ends| ends.iter().all(is_inside));
                telling.take(enough).count()
            };
            sharing(corner, MOST_STRAYS + 1) <= MOST_STRAYS
                && sharing(corner + size / 2.0, LEAST_SHARING) == LEAST_SHARING
        };
        let (cube, half) = (Position::repeat(width), Position::repeat(width / 2.0));
        // PCL's grid starts at the origin, and Open3D's half a cell before the cloud's corner.
        let cubes = [Position::zeros(), half, least, least - half].map(|corner| (corner, cube));
        cubes.into_iter().any(is_grid)
            || is_grid((Position::zeros(), Position::new(width, width, LOW)))
    };
    SIZES.rev().map(|centimetres| f64::from(centimetres) / 100.0).find(is_thinned)
}

/// Beams diverge, so however few of a sweep's points are left, they crowd near the sensor. Thinning
/// on any grid, or by distance, spreads them evenly.
fn lie_evenly(mut all: Vec<Neighbourhood>, origin: Local, unit: f64) -> bool {
    let range = |around: &Neighbourhood| f64::from((around.centre - origin).norm());
    all.sort_by(|a, b| range(a).total_cmp(&range(b)));
    let spacing =
        |part: &[Neighbourhood], share| quantile(part.iter().map(Neighbourhood::spacing), share);
    let (nearest, farthest) = (&all[..all.len() / 4], &all[all.len() - all.len() / 4..]);
    let usual_range = |part: &[Neighbourhood]| quantile(part.iter().map(range), 0.5);
    let depth = usual_range(farthest) / usual_range(nearest);
    let growth = spacing(farthest, 0.25) / spacing(nearest, 0.25);

    let (closest, usual_gap) = (spacing(&all, 0.05), gap(&all, 0.5));
    let is_wide = closest * unit > LEAST_SPACING && usual_gap * unit > LEAST_GAP;
    let is_even =
        closest > LEAST_EVENNESS * spacing(&all, 0.5) && gap(&all, 0.9) < MOST_SCATTER * usual_gap;
    is_wide && is_even && depth > LEAST_DEPTH && growth < depth.powf(MOST_DIVERGENCE)
}
