//! Seeks two sensors that stood still, by their exact rings. They may be too close for chords to tell.
//!
//! A front and a rear sensor leave nearly the chords of one that moves. But that one only passes
//! each place, so its near rings are exact about its path, and in no wide sector about one apex.

use std::f32::consts::TAU;

use super::cones::{Chords, Cones, SPIRALS};
use super::motion::Motion;
use super::neighbours::Neighbourhood;
use super::points::{Local, Points};
use super::viewpoint::{EXACT, gathered_share};
use crate::quantile;

/// Sectors of 120 degrees, so many that one lies within any half.
const SECTORS: u8 = 8;
/// The sine of 30 degrees. Each flank beyond that must hold one in so many of a sector's points,
/// since one apex fits a narrower part of any path.
const FLANK: f32 = 0.5;
const FEWEST_IN_FLANK: usize = 12;
/// Neighbourhoods to which a sector's cones are fitted, and the points of a turn that are judged.
const FITTED: usize = 128;
const JUDGED: usize = 8000;
/// The share of the telling elevations that must be equal.
const LEAST_EXACT: f64 = 0.77;
/// By how much the shares of two sensors must beat those of one path, together.
const LEAST_GAIN: f64 = 0.4;
/// In radians, how much the step between them must change a usual elevation. Far points show no path.
const LEAST_PARALLAX: f64 = 0.002;
/// The share of the elevations that may be unequal, for each such radian. A path leaves 49 or more.
const MOST_BLUR: f64 = 30.0;

/// A sector with exact rings.
struct Place {
    cones: Cones,
    /// Of the elevations that are equal.
    share: f64,
    /// By how much that beats the path's.
    gain: f64,
    /// The usual [`parallax`].
    parallax: f64,
}

/// Whether two sectors have exact rings, which `path` does not explain, about places that are apart.
pub(super) fn in_two_sectors(
    path: &Motion,
    points: &Points,
    neighbourhoods: &[Neighbourhood],
    are_apart: impl Fn(&Cones, &Cones) -> bool,
) -> bool {
    let middle = path.cones.at(0.0);
    let [ahead, aside] = middle.sides();
    let in_sector = |sector: u8| {
        let (sine, cosine) = (TAU * f32::from(sector) / f32::from(SECTORS)).sin_cos();
        let sides = [ahead * cosine + aside * sine, aside * cosine - ahead * sine];
        // The sine of a point's angle from the sector's middle, if it is inside.
        let across = |point: &Local| {
            let [x, y] = sides.map(|side| (point - middle.apex).dot(&side));
            let reach = (x * x + y * y).sqrt();
            (x > 0.5 * reach).then(|| y / reach)
        };
        let inside = points.first(JUDGED).iter().filter(|point| across(point).is_some());
        let judged = telling(inside.copied().collect(), &middle);
        let has_flank = |side: f32| {
            let flank = judged.iter().filter_map(across).filter(|sine| side * sine > FLANK);
            FEWEST_IN_FLANK * flank.count() > judged.len()
        };
        if !(has_flank(1.0) && has_flank(-1.0)) {
            return None;
        }
        let inside = neighbourhoods.iter().filter(|around| across(&around.centre).is_some());
        let chords = Chords::of(Vec::from_iter(inside.take(FITTED).copied()).get(..FITTED)?);
        let cones = sharpened(middle.refine(&chords, [0.04, 0.004], 10), &chords);
        let share = exact_share(&Motion::at_rest(cones, 0.0), &judged);
        (share > LEAST_EXACT).then(|| {
            let parallax = quantile(judged.iter().map(|at| parallax(at, &cones).into()), 0.5);
            Place { cones, share, gain: share - exact_share(path, &judged), parallax }
        })
    };
    let are_two = |own: &Place, other: &Place| {
        let step = f64::from((other.cones.apex - own.cones.apex).norm());
        let parallax = step * own.parallax.min(other.parallax);
        own.gain + other.gain > LEAST_GAIN
            && parallax > LEAST_PARALLAX
            && 1.0 - own.share.min(other.share) < MOST_BLUR * parallax
            && are_apart(&other.cones, &own.cones)
    };
    // One of two opposite sensors is in any half of the sectors, which spares most sweeps the rest.
    let mut places = Vec::from_iter((0..SECTORS / 2).filter_map(in_sector));
    if places.is_empty() {
        return false;
    }
    places.extend((SECTORS / 2..SECTORS).filter_map(in_sector));
    places.iter().any(|own| places.iter().any(|other| are_two(own, other)))
}

/// Other cones, about which the points that are off the rings of `own` have exact ones.
pub(super) fn among(strays: &[Local], own: &Motion, reach: f32) -> Option<Cones> {
    let strays = &strays[..strays.len().min(JUDGED)];
    let judged = telling(strays.to_vec(), &own.cones);
    let neighbourhoods = Neighbourhood::of_first(3 * FITTED, strays);
    let chords = Chords::of(&neighbourhoods);
    let cones = own.cones.search_beside(&neighbourhoods, &chords, true, reach).polish(&chords);
    let cones = sharpened(cones, &chords);
    let share = exact_share(&Motion::at_rest(cones, 0.0), &judged);
    let is_second = share > LEAST_EXACT.max(exact_share(own, &judged) + LEAST_GAIN);
    (is_second && cones.support(&chords) > SPIRALS).then_some(cones)
}

fn sharpened(cones: Cones, chords: &[Chords]) -> Cones {
    cones.refine(chords, [0.004, 0.0003], 8)
}

/// The radians by which a point's elevation changes for each unit that the apex comes nearer.
fn parallax(point: &Local, cones: &Cones) -> f32 {
    let ray = point - cones.apex;
    ray.dot(&cones.axis).abs() / ray.norm_squared()
}

/// The half of the points with the greatest [`parallax`].
fn telling(mut points: Vec<Local>, cones: &Cones) -> Vec<Local> {
    let change = |point: &Local| parallax(point, cones);
    let half = points.len() / 2;
    if half > 0 {
        points.select_nth_unstable_by(half, |a, b| change(b).total_cmp(&change(a)));
    }
    points.truncate(half);
    points
}

fn exact_share(motion: &Motion, points: &[Local]) -> f64 {
    let elevations = points.iter().map(|&point| motion.sight(point).elevation.to_degrees());
    // Flat ground has one elevation too, from an apex that lies in it.
    gathered_share(elevations.map(f64::from).filter(|degrees| degrees.abs() > EXACT), EXACT)
}
