//! Seeks a second sensor: cones that stand elsewhere, and explain rings that the first one's do not.
//!
//! A sensor that fills in a part of the turn has a sector to itself. One that shares the view leaves
//! lines among the points that are on no ring. Where the rings are faint, only chords show it.

use std::cell::LazyCell;

use super::cones::{Chords, Cones, SPIRALS, blur, flat};
use super::motion::Motion;
use super::neighbours::Neighbourhood;
use super::points::{Local, Points, share};
use super::rays::Rays;
use super::{Ground, find_unit, standing};

/// Steps in a turn.
const STEPS: usize = 10;
/// A narrow sector shows its sensor's place less well, and so needs more evidence.
const SECTORS: [Sector; 2] =
    [Sector { steps: 2, apart: 1.0, gain: 6.0 }, Sector { steps: 3, apart: 0.55, gain: 4.0 }];
/// Neighbourhoods that a sector needs for cones of its own.
const LEAST_TO_FIT: usize = 40;

/// Strays among which neighbours are sought, and those whose neighbours are found.
const SEARCHED: usize = 8_000;
const CENTRES: usize = 1000;
/// Strays are no sensor's if they are fewer, or under one point in so many.
const LEAST_STRAYS: usize = 300;
const RARE: usize = 50;
/// The slopes of lines that cross the rings. Steeper ones are the columns of a wall.
const CROSSING: [f32; 2] = [0.02, 0.9];
/// Chords of such lines that must lie on the second cones. Twigs and wires give a few dozen.
const LEAST_CHORDS: usize = 70;
/// From within a fence, a fifth of its bars' chords lie on cones that are on their side. So such
/// cones need this share, if they stand amid the lines.
const LEAST_SIDEWAYS: f64 = 0.35;
/// The cosine between their axis and the first sensor's, and the part of [`reach`] that is amid.
const SIDEWAYS: f32 = 0.25;
const AMID: f32 = 0.03;
/// Chords off the rings that must lie on the second cones: at least, and for those on the first.
/// Chance gives up to 50, and a bump in the road bends some of a sweep's rings off its path.
const LEAST_ON_SECOND: f64 = 100.0;
const LEAST_SHARE: f64 = 0.06;
/// In metres. One sensor's beams start up to 0.2 m apart.
const APART: f32 = 0.25;
/// Likewise for sensors that each have a half of the turn.
const HALVES_APART: f32 = 0.6;
/// The sine of a tilt that is more than rough ground gives.
const TILTED: f32 = 0.1;
/// The factor by which a path that is fitted again must explain more, to be taken.
const BETTER: f64 = 1.02;
/// The share of faint or exact rings' chords that it must keep, or else it has moved to another sensor.
const KEPT: f64 = 0.97;
/// In metres a turn, which is 180 km/h at 10 Hz.
const FASTEST: f32 = 5.0;
const MOST_FITS: usize = 2;

/// Whether other cones are tilted or some metres from these, and yet may be on the same vehicle.
type IsElsewhere<'a> = &'a dyn Fn(&Cones, &Cones, f32) -> bool;

struct Sector {
    steps: usize,
    /// In metres, how far from the path its own apex must lie.
    apart: f32,
    /// The chords that it must gain by that, for the root of its neighbourhoods. Chance gives 1.
    gain: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clarity {
    /// Spirals give as much.
    Faint,
    Clear,
    /// Some of the elevations are equal.
    Exact,
}

/// Whether no one path explains the points. `rays` are seen from this one.
pub(super) fn has_rival(
    mut motion: Motion,
    rays: &Rays,
    points: &Points,
    neighbourhoods: &[Neighbourhood],
    clarity: Clarity,
) -> bool {
    let all = Chords::of(neighbourhoods);
    let reach = reach(points);
    // The unit is not yet known, and few sweeps need it here.
    let origin = points.position(motion.cones.apex);
    let metre = LazyCell::new(move || {
        let ground = Ground::find(&points.rays(origin), &[motion.cones.axis.cast()]);
        find_unit(points, origin, ground).map_or(reach / 4.0, |unit| 1.0 / unit as f32)
    });
    let is_elsewhere = |other: &Cones, own: &Cones, metres: f32| {
        let apart = (other.apex - own.apex).norm();
        let is_tilted = other.axis.cross(&own.axis).norm() > TILTED;
        apart < reach && (is_tilted || apart > metres && apart > metres * *metre)
    };
    // The rings on flat ground are exact from any height.
    let is_beside = |other: &Cones, own: &Cones| {
        let apex = other.apex - own.axis * (other.apex - own.apex).dot(&own.axis);
        is_elsewhere(&Cones { apex, ..*other }, own, HALVES_APART)
    };
    let has_second = || {
        let strays = rays.strays();
        let other =
            (strays.len() >= LEAST_STRAYS).then(|| standing::among(&strays, &motion, reach));
        other.flatten().is_some_and(|other| is_elsewhere(&other, &motion.cones, APART))
    };
    let is_standing = clarity == Clarity::Exact && motion.cones.travel == Local::zeros();
    let are_clear = clarity != Clarity::Faint;
    if are_clear && standing::in_two_sectors(&motion, points, neighbourhoods, is_beside)
        || is_standing && rays.has_many_strays() && has_second()
    {
        return true;
    }
    let unexplained = |motion: Motion, rays: &Rays| {
        // The path was fitted mostly to far points, and these are mostly near.
        let in_sector = |motion: Motion| in_a_sector(&motion, neighbourhoods, &is_elsewhere);
        let by_clear_rings = || {
            let found = in_sector(motion).and_then(|_| in_sector(motion.settle(&all)));
            found.or_else(|| among_strays(&motion, rays, points, &is_elsewhere))
        };
        let found = are_clear.then(by_clear_rings).flatten();
        found.or_else(|| off_the_rings(&motion, neighbourhoods, points, is_beside))
    };
    let mut left = unexplained(motion, rays);
    // The path may only have been fitted badly, so it gets turns to explain those chords too.
    for _ in 0..MOST_FITS {
        let Some(chords) = &left else { break };
        let mixed = all.chunks(2).zip(chords.iter().cycle());
        let mixed = mixed.flat_map(|(own, other)| own.iter().chain([other]));
        let again = motion.improve(&Vec::from_iter(mixed.copied()));
        let both = [&all[..], chords].concat();
        let gain = |chords| again.count_on(chords) / motion.count_on(chords);
        let has_left = || clarity != Clarity::Clear && gain(&all) < KEPT;
        if gain(&both) < BETTER || has_left() || again.cones.travel.norm() > FASTEST * *metre {
            break;
        }
        (motion, left) = (again, unexplained(again, &Rays::new(points, &again)));
    }
    left.is_some()
}

/// The chords of a sector that other cones explain far better.
fn in_a_sector(
    motion: &Motion,
    neighbourhoods: &[Neighbourhood],
    is_elsewhere: IsElsewhere,
) -> Option<Vec<Chords>> {
    let mut steps = [const { Vec::new() }; STEPS];
    for around in neighbourhoods {
        let sight = motion.sight(around.centre);
        if sight.is_sure {
            steps[((sight.time + 0.5) * STEPS as f32) as usize].push(*around);
        }
    }
    let chords = steps.each_ref().map(|step| motion.timed(&Chords::of(step)));
    let judge = |sector: &Sector, first: usize| {
        let span = first..first + sector.steps;
        let count: usize = steps[span.clone()].iter().map(Vec::len).sum();
        let chords = chords[span].concat();
        let own = motion.cones.at((2 * first + sector.steps) as f32 / (2 * STEPS) as f32 - 0.5);
        let other = own.refine(&chords, [0.04, 0.004], 10);
        let gain = || other.count_on(&chords) - motion.cones.count_on(&chords);
        let is_rival = count >= LEAST_TO_FIT
            && other.support(&chords) > SPIRALS
            && gain() > sector.gain * (count as f64).sqrt()
            && is_elsewhere(&other, &own, sector.apart);
        is_rival.then_some(chords)
    };
    SECTORS.iter().find_map(|it| (0..=STEPS - it.steps).find_map(|first| judge(it, first)))
}

/// The chords of the lines that cross the rings, if many of them lie on other cones.
fn among_strays(
    motion: &Motion,
    rays: &Rays,
    points: &Points,
    is_elsewhere: IsElsewhere,
) -> Option<Vec<Chords>> {
    let strays = rays.strays();
    // If nearly all points are strays, the rings are only sparse, and their columns would count.
    if !(LEAST_STRAYS.max(rays.len() / RARE)..rays.len() * 5 / 6).contains(&strays.len()) {
        return None;
    }
    // Rounded coordinates lie on short lines of their own.
    let rounding = points.rounding() as f32;
    let shortest = 10.0 * rounding;
    let (mut on_lines, mut pairs) = (vec![], vec![]);
    for around in Neighbourhood::of_first(CENTRES, &strays[..strays.len().min(SEARCHED)]) {
        // The path is not quite straight, which slants the nearest rings.
        let slant = 0.1 * motion.cones.travel.norm() / (around.centre - motion.cones.apex).norm();
        let crosses = |&[a, b]: &[Local; 2]| {
            let length = (b - a).norm();
            let least = CROSSING[0] + slant + blur(length, rounding);
            length > shortest && (least..CROSSING[1]).contains(&motion.slope(a, b))
        };
        let straight = around.pairs().into_iter().zip(around.are_in_line()).filter(|it| it.1);
        let crossing = Vec::from_iter(straight.map(|(pair, _)| pair).filter(crosses));
        if crossing.len() > 1 {
            on_lines.push(around);
            pairs.extend(crossing);
        }
    }
    if pairs.len() < LEAST_CHORDS {
        return None;
    }
    let chords = Chords::between(&pairs, rounding);
    let other = motion
        .cones
        .search_beside(&on_lines, &chords, rays.has_many_strays(), reach(points))
        .polish(&chords);
    let is_sideways = other.axis.dot(&motion.cones.axis).abs() < SIDEWAYS;
    let is_near = |[at, _]: &[Local; 2]| (at - other.apex).norm() < AMID * reach(points);
    let may_be_fence = is_sideways && share(pairs.iter().map(is_near)) > 0.01;
    let least = if may_be_fence { LEAST_SIDEWAYS * pairs.len() as f64 } else { 0.0 };
    let is_rival = other.support(&chords) > 0.0
        && other.count_on(&chords) > least.max(LEAST_CHORDS as f64)
        && path(motion).all(|own| is_elsewhere(&other, &own, APART));
    is_rival.then_some(chords)
}

/// The chords of the neighbourhoods that have none on the rings, if many lie on other cones.
fn off_the_rings(
    motion: &Motion,
    neighbourhoods: &[Neighbourhood],
    points: &Points,
    is_beside: impl Fn(&Cones, &Cones) -> bool,
) -> Option<Vec<Chords>> {
    let is_off = |around: &Neighbourhood| {
        let flat = |a: Local, b: Local| flat(blur((b - a).norm(), around.rounding));
        around.pairs().iter().all(|&[a, b]| motion.slope(a, b) > flat(a, b))
    };
    let left = neighbourhoods.iter().copied().filter(is_off);
    let (on_lines, others): (Vec<_>, Vec<_>) =
        left.partition(|around| around.are_in_line().contains(&true));
    let least = LEAST_ON_SECOND.max(LEAST_SHARE * motion.support * neighbourhoods.len() as f64);
    // Each line gives about one chord, so this spares most sweeps the search.
    if (on_lines.len() as f64) < least {
        return None;
    }
    // The search sees only the first of them.
    let left = [on_lines, others].concat();
    let chords = Chords::of(&left);
    let other = motion.cones.search_around(&chords, reach(points)).polish(&chords);
    // A spiral's turns are tilted cones about one apex, so only the distance counts.
    let is_apart = |own: Cones| is_beside(&Cones { axis: own.axis, ..other }, &own);
    let is_rival = other.support(&chords) > 0.0
        && other.count_on(&chords) > least
        && path(motion).all(is_apart);
    is_rival.then_some(chords)
}

/// How far apart the sensors of one vehicle may be.
fn reach(points: &Points) -> f32 {
    2.0 * points.width() as f32
}

/// The cones in every part of the turn, and beyond a seam that was misjudged.
fn path(motion: &Motion) -> impl Iterator<Item = Cones> {
    (-15..=15_i8).map(|step| motion.cones.at(f32::from(step) / 20.0))
}
