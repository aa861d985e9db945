//! What holds for any sensor's view, with rings or without: it has near points and far ones, the
//! far ones are sparser, and none is seen through another.

use super::NoSweep;
use super::gaps::Gaps;
use super::neighbours::Neighbourhood;
use super::points::{Local, Points, Position, has_near_and_far, principal_axes, share, turns};
use super::rays::Rays;
use crate::quantile;

/// Degrees within which a driver's elevations are equal.
pub(super) const EXACT: f64 = 0.01;
/// Cells of about half a degree.
const ROWS: usize = 230;
const COLUMNS: usize = 720;
/// A point is behind another that is nearer than this part of its range.
const IN_FRONT: f32 = 0.85;
/// The part by which a surface's range differs to a point's left and right.
const SMOOTH: f32 = 0.03;
/// The share of the hidden points that must lie behind such a surface.
const LEAST_SMOOTH: f64 = 0.25;

/// Foliage hides up to 0.08 of a sweep with two returns a beam.
pub(super) const MOST_HIDDEN: f64 = 0.2;
/// Sensors that look all around without rings are sparse, and so have next to no hidden points.
const MOST_HIDDEN_ALL_AROUND: f64 = 0.1;
/// Noise can take a dense sensor's rings away.
const MOST_POINTS_ALL_AROUND: usize = 250_000;
/// Few rosettes or mirrors give more in a frame, so a narrow view with more must show its pattern.
const MOST_POINTS_AT_RANDOM: usize = 160_000;
/// The shares of the points whose two nearest lie in lines, or are about equally near. Chance gives
/// 0.17 and 0.51.
const MOST_IN_LINE: f64 = 0.22;
const MOST_EVEN: f64 = 0.56;
const LEAST_DIVERGENCE: f64 = 0.25;

/// Whether a sensor without rings could have seen the points from `origin`.
pub(crate) fn check_viewpoint(points: &Points, origin: Position) -> Result<(), NoSweep> {
    let rays = points.rays(origin);
    let ranges: Vec<_> = rays.iter().map(Position::norm).collect();
    if !has_near_and_far(&ranges) {
        return Err(NoSweep::NoViewpoint);
    }
    if look_along_z(&rays) {
        return Err(NoSweep::DepthCamera);
    }
    let is_narrow = is_narrow(&rays);
    let most_hidden = match is_narrow {
        true => MOST_HIDDEN,
        false if points.in_all() > MOST_POINTS_ALL_AROUND => return Err(NoSweep::NoViewpoint),
        false => MOST_HIDDEN_ALL_AROUND,
    };
    if is_narrow && points.in_all() > MOST_POINTS_AT_RANDOM && lie_at_random(points, origin) {
        return Err(NoSweep::NoViewpoint);
    }
    // Many sweeps together leave only a trace of their rings. A mirror's lines leave one too.
    if !is_narrow && shows_many_sweeps(points, origin) {
        return Err(NoSweep::Merged);
    }
    let neighbourhoods = Neighbourhood::of_first(1000, points.first(10_000));
    let divergence = divergence(&neighbourhoods, points.local(origin));
    // A narrow view may hold just two surfaces, of which the near one is seen aslant.
    let least = if is_narrow { 0.0 } else { LEAST_DIVERGENCE };
    match divergence.is_some_and(|power| power < least) {
        false if hidden_share(points, origin) < most_hidden => Ok(()),
        _ => Err(NoSweep::NoViewpoint),
    }
}

/// Whether their directions have no pattern. Noise and rough surfaces move a point along its ray, so
/// a pattern shows from its sensor alone.
fn lie_at_random(points: &Points, origin: Position) -> bool {
    let origin = points.local(origin);
    let ways = points.all.iter().filter_map(|point| (point - origin).try_normalize(0.0));
    let all = Neighbourhood::of_first(3000, &Vec::from_iter(ways));
    let is_even = |Neighbourhood { centre, others, .. }: &Neighbourhood| {
        (others[0] - centre).norm() > 0.7 * (others[1] - centre).norm()
    };
    share(all.iter().map(|around| around.are_in_line()[..2] == [true; 2])) < MOST_IN_LINE
        && share(all.iter().map(is_even)) < MOST_EVEN
}

fn shows_many_sweeps(points: &Points, origin: Position) -> bool {
    let gaps_from = |apex: Local| Gaps::of(&Rays::at_rest(points, apex, Local::z()));
    let origin = points.local(origin);
    match gaps_from(origin) {
        // The origin may be at one end of their path, and their rings are sharpest from its middle.
        Gaps::Blurred => gaps_from(Local::z() * origin.z) >= Gaps::FilledBesideRings,
        gaps => gaps >= Gaps::FilledBesideRings,
    }
}

/// Whether the rays fit the view of a sensor that looks one way.
pub(crate) fn is_narrow(rays: &[Position]) -> bool {
    look_one_way(rays) && has_near_and_far(&Vec::from_iter(rays.iter().map(Position::norm)))
}

/// Whether they span under 150 degrees.
pub(super) fn look_one_way(rays: &[Position]) -> bool {
    let ahead = rays.iter().map(Position::normalize).sum::<Position>().normalize();
    share(rays.iter().map(|ray| ray.dot(&ahead) > 0.26 * ray.norm())) > 0.99
}

/// Whether they leave 150 degrees or more around z empty.
pub(super) fn look_to_one_side(rays: &[Position]) -> bool {
    const STEPS: usize = 24;
    let mut counts = [0; STEPS];
    for ray in rays {
        counts[(turns(ray.x as f32, ray.y as f32) * STEPS as f32) as usize % STEPS] += 1;
    }
    let within = |first: usize| (first..first + 10).map(|step| counts[step % STEPS]).sum::<usize>();
    (0..STEPS).any(|first| 100 * within(first) < rays.len())
}

/// Whether they span a narrow view along z, as in a camera's optical frame.
pub(crate) fn look_along_z(rays: &[Position]) -> bool {
    share(rays.iter().map(|ray| ray.z > 0.6 * ray.norm())) > 0.98
}

/// Whether they span under 100 degrees, and over 32 each way. A dense LiDAR's view is a wide strip.
pub(crate) fn fill_a_frustum(rays: &[Position]) -> bool {
    let ways = Vec::from_iter(rays.iter().map(Position::normalize));
    let [thin, _, ahead] = principal_axes(ways.iter().map(|way| way * way.transpose()).sum());
    let ahead = ahead * ways.iter().sum::<Position>().dot(&ahead).signum();
    share(ways.iter().map(|way| way.dot(&ahead) > 0.64)) > 0.95
        && quantile(ways.iter().map(|way| way.dot(&thin).abs()), 0.9) > 0.25
}

/// The share of the points that lie behind nearer ones on all four sides. Foliage and fences
/// give a true view a few. Rain and dust give it many, but form no surface, and so count as none.
pub(super) fn hidden_share(points: &Points, origin: Position) -> f64 {
    let origin = points.local(origin);
    let cells: Vec<_> = points.all.iter().map(|point| cell(point - origin)).collect();
    let mut nearest = vec![f32::INFINITY; (ROWS + 3) * COLUMNS];
    for &(cell, range) in &cells {
        nearest[cell as usize] = nearest[cell as usize].min(range);
    }
    let fronts = cells.iter().take(points.sample.len()).filter_map(|&(cell, range)| {
        let cell = cell as usize;
        let sides = [cell - 1, cell + 1, cell - COLUMNS, cell + COLUMNS].map(|side| nearest[side]);
        sides.iter().all(|&side| side < IN_FRONT * range).then_some(sides)
    });
    let are_smooth =
        Vec::from_iter(fronts.map(|[left, right, ..]| (left - right).abs() < SMOOTH * left));
    let hidden = are_smooth.len() as f64 / points.sample.len() as f64;
    if share(are_smooth) > LEAST_SMOOTH { hidden } else { 0.0 }
}

/// With the ray's length.
fn cell(ray: Local) -> (u32, f32) {
    let range = ray.norm();
    let row = ((ray.z / range + 1.0) * (0.5 * ROWS as f32)) as usize;
    let column = (turns(ray.x, ray.y) * COLUMNS as f32) as usize;
    (((row.min(ROWS) + 1) * COLUMNS + column.min(COLUMNS - 1)) as u32, range)
}

/// The power of the range by which the points' spacing grows. Beams diverge, so a sensor gives
/// about 1, and a map or a model of an object about 0. `None` if the ranges are too alike to tell.
fn divergence(neighbourhoods: &[Neighbourhood], origin: Local) -> Option<f64> {
    let pair = |around: &Neighbourhood| [(around.centre - origin).norm().into(), around.spacing()];
    let mut pairs: Vec<[f64; 2]> = neighbourhoods.iter().map(pair).collect();
    pairs.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let fifth = pairs.len() / 5;
    let (near, far) = (&pairs[..fifth], &pairs[pairs.len() - fifth..]);
    let median = |pairs: &[[f64; 2]], part: usize| quantile(pairs.iter().map(|p| p[part]), 0.5);
    let [range, spacing] = [0, 1].map(|part| median(far, part) / median(near, part));
    (range > 1.5).then(|| spacing.ln() / range.ln())
}

/// The share of the values whose close neighbours equal them within `tolerance`. Values that are
/// spread evenly give a fifth.
pub(super) fn gathered_share(values: impl Iterator<Item = f64>, tolerance: f64) -> f64 {
    let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    values.sort_unstable_by(f64::total_cmp);
    let others_within = |width: f64| {
        let (values, mut low, mut high) = (&values, 0, 0);
        values.iter().map(move |value| {
            low += values[low..].iter().take_while(|&other| value - other > width).count();
            high += values[high..].iter().take_while(|&other| other - value <= width).count();
            (high - low - 1) as f64
        })
    };
    let pairs = others_within(tolerance).zip(others_within(5.0 * tolerance));
    pairs.map(|(equal, close)| equal / close.max(1.0)).sum::<f64>() / values.len().max(1) as f64
}

/// Whether the points lie on the rows and columns of a pinhole camera that looks along x or z.
pub(crate) fn is_pixel_grid(rays: impl Iterator<Item = Position> + Clone) -> bool {
    const PIXEL_TOLERANCE: f64 = 2e-5;
    [[0, 1, 2], [2, 0, 1]].into_iter().any(|[ahead, across, down]| {
        let is_on_lines = |side: usize| {
            let tangents = rays.clone().map(|ray| ray[side] / ray[ahead]);
            gathered_share(tangents, PIXEL_TOLERANCE) > 0.9
        };
        let is_ahead = rays.clone().all(|ray| ray[ahead] > 0.0);
        let is_off_middle = |side: usize| rays.clone().any(|ray| ray[side] != 0.0);
        is_ahead && [across, down].into_iter().all(|side| is_off_middle(side) && is_on_lines(side))
    })
}
