//! Seeks a second sensor: cones that stand elsewhere, and explain rings that the first one's do not.
//!
//! A sensor that fills in a part of the turn has a sector to itself. One that shares the view leaves
//! lines among the points that are on no ring.

use std::cell::LazyCell;

use super::cones::{Chords, Cones, SPIRALS};
use super::motion::Motion;
use super::neighbours::Neighbourhood;
use super::points::{Local, Points};
use super::rays::Rays;
use super::{Ground, find_unit, standing};

/// Steps in a turn.
const STEPS: usize = 10;
/// A narrow sector shows its sensor's place less well, and so needs more evidence.
const SECTORS: [Sector; 2] =
    [Sector { steps: 2, apart: 1.0, gain: 6.0 }, Sector { steps: 3, apart: 0.55, gain: 3.0 }];
/// Neighbourhoods that a sector needs for cones of its own.
const LEAST_TO_FIT: usize = 40;

/// Strays among which neighbours are sought, and those whose neighbours are found.
const SEARCHED: usize = 8_000;
const CENTRES: usize = 1000;
/// Strays are no sensor's if they are fewer, or under one point in so many.
const LEAST_STRAYS: usize = 300;
const RARE: usize = 50;
/// The cosine between two chords of one line.
const STRAIGHT: f32 = 0.99;
/// The slopes of lines that cross the rings. Steeper ones are the columns of a wall.
const CROSSING: [f32; 2] = [0.02, 0.9];
/// Chords of such lines that must lie on the second cones. Twigs and wires give a few dozen.
const LEAST_CHORDS: usize = 70;
/// In metres. One sensor's beams start up to 0.2 m apart.
const APART: f32 = 0.25;
/// Likewise for sensors that each have a half of the turn.
const HALVES_APART: f32 = 0.6;
/// The sine of a tilt that is more than rough ground gives.
const TILTED: f32 = 0.1;
/// The factor by which a path that is fitted again must explain more, to be taken.
const BETTER: f64 = 1.02;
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

/// Whether no one path explains the points. `rays` are seen from this one.
pub(super) fn has_rival(
    mut motion: Motion,
    rays: &Rays,
    points: &Points,
    neighbourhoods: &[Neighbourhood],
    has_exact_rings: bool,
) -> bool {
    let all = Chords::of(neighbourhoods);
    let width = points.width() as f32;
    // The unit is not yet known, and few sweeps need it here.
    let origin = points.position(motion.cones.apex);
    let metre = LazyCell::new(move || {
        let ground = Ground::find(&points.rays(origin), &[motion.cones.axis.cast()]);
        find_unit(points, origin, ground).map_or(width / 2.0, |unit| 1.0 / unit as f32)
    });
    let is_elsewhere = |other: &Cones, own: &Cones, metres: f32| {
        let apart = (other.apex - own.apex).norm();
        let is_tilted = other.axis.cross(&own.axis).norm() > TILTED;
        apart < 2.0 * width && (is_tilted || apart > metres && apart > metres * *metre)
    };
    // The rings on flat ground are exact from any height.
    let is_beside = |other: &Cones, own: &Cones| {
        let apex = other.apex - own.axis * (other.apex - own.apex).dot(&own.axis);
        is_elsewhere(&Cones { apex, ..*other }, own, HALVES_APART)
    };
    let has_second = || {
        let strays = rays.strays();
        let other = (strays.len() >= LEAST_STRAYS).then(|| standing::among(&strays, &motion));
        other.flatten().is_some_and(|other| is_elsewhere(&other, &motion.cones, APART))
    };
    let is_standing = has_exact_rings && motion.cones.travel == Local::zeros();
    if standing::in_two_sectors(&motion, points, neighbourhoods, is_beside)
        || is_standing && rays.has_many_strays() && has_second()
    {
        return true;
    }
    let unexplained = |motion: Motion, rays: &Rays| {
        // The path was fitted mostly to far points, and these are mostly near.
        let in_sector = |motion: Motion| in_a_sector(&motion, neighbourhoods, &is_elsewhere);
        let found = in_sector(motion).and_then(|_| in_sector(motion.settle(&all)));
        found.or_else(|| among_strays(&motion, rays, points, &is_elsewhere))
    };
    let mut left = unexplained(motion, rays);
    // The path may only have been fitted badly, so it gets turns to explain those chords too.
    for _ in 0..MOST_FITS {
        let Some(chords) = &left else { break };
        let mixed = all.chunks(2).zip(chords.iter().cycle());
        let mixed = mixed.flat_map(|(own, other)| own.iter().chain([other]));
        let again = motion.improve(&Vec::from_iter(mixed.copied()));
        let both = [&all[..], chords].concat();
        if again.count_on(&both) < BETTER * motion.count_on(&both) {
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
    if strays.len() < LEAST_STRAYS.max(rays.len() / RARE) {
        return None;
    }
    // Rounded coordinates lie on short lines of their own.
    let shortest = 10.0 * points.rounding() as f32;
    let (mut on_lines, mut pairs) = (vec![], vec![]);
    for around in Neighbourhood::of_first(CENTRES, &strays[..strays.len().min(SEARCHED)]) {
        let ways = around.others.map(|other| (other - around.centre).normalize());
        let is_straight =
            |way: &Local| ways.iter().filter(|other| other.dot(way).abs() > STRAIGHT).count() > 1;
        // The path is not quite straight, which slants the nearest rings.
        let slant = 0.1 * motion.cones.travel.norm() / (around.centre - motion.cones.apex).norm();
        let slopes = CROSSING[0] + slant..CROSSING[1];
        let crosses = |&[a, b]: &[Local; 2]| {
            (b - a).norm() > shortest && slopes.contains(&motion.slope(a, b))
        };
        let straight = around.pairs().into_iter().zip(ways).filter(|(_, way)| is_straight(way));
        let crossing = Vec::from_iter(straight.map(|(pair, _)| pair).filter(crosses));
        if crossing.len() > 1 {
            on_lines.push(around);
            pairs.extend(crossing);
        }
    }
    if pairs.len() < LEAST_CHORDS {
        return None;
    }
    let chords = Chords::between(&pairs);
    let other =
        motion.cones.search_beside(&on_lines, &chords, rays.has_many_strays()).polish(&chords);
    // These points may be from any part of the turn, or from beyond a seam that was misjudged.
    let mut path = (-15..=15_i8).map(|step| motion.cones.at(f32::from(step) / 20.0));
    let is_rival = other.support(&chords) > 0.0
        && other.count_on(&chords) > LEAST_CHORDS as f64
        && path.all(|own| is_elsewhere(&other, &own, APART));
    is_rival.then_some(chords)
}
