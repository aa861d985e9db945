//! Seeks points where one sweep has none.
//!
//! One sensor fires each beam once in a turn, and leaves a gap beside each ring, however few points
//! are left of it. A second sensor or a later sweep puts its points anywhere.

use super::rays::{Judged, Rays, Tally};
use crate::quantile;

/// The quantiles of range between which gaps are judged. Noise and fine voxels blur nearer rings.
const FAR: [f64; 2] = [0.7, 0.95];
/// Points that are judged there, and how many of them may have a neighbour in their gap.
const JUDGED: usize = 3000;
const MOST_FILLED: usize = JUDGED / 24;
/// Likewise where points have few neighbours: how many, and those in gaps for each on a ring.
const MOST_SPARSELY_FILLED: (usize, f32) = (30, 0.07);
/// The degrees of elevation within which filled gaps may only be those of two close beams.
const ONE_PAIR: f64 = 0.3;
/// The sharpness of the rings that have filled gaps: mirrors seldom give 100, and five sweeps over 200.
const OVERLAID: f32 = 110.0;

/// The quantiles of range of the closer look, and those at which voxels would show.
const MOST_RANGES: [f64; 2] = [0.4, 1.0];
const NEAR: [f64; 2] = [0.1, 0.3];
/// Points of a glance, the columns with a clash that earn the closer look, and the points of that.
const GLANCED: usize = 2500;
const LEAST_GLANCED: usize = 4;
const LOOKED_AT: usize = 50_000;
/// The neighbours in the fringe for each on a ring: the fewest that a mirror's crossing lines give,
/// and those beyond which noise may fill gaps, or give repeats.
const SHARP: f32 = 0.015;
const BLURS_GAPS: f32 = 0.2;
const BLURS_BEAMS: f32 = 0.5;
/// The share of the points whose beam may seem to be fired twice. Real sweeps give none.
const MOST_REPEATS: f32 = 0.03;
/// Degrees around and up of a patch of the view, and the patches with a clash that mark a column.
/// Two beams that are close mark none.
const PATCH: [f32; 2] = [3.0, 0.35];
const LEAST_IN_COLUMN: usize = 3;
/// Marked columns. The two ends of a turn overlap in up to six.
const MOST_COLUMNS: usize = 8;

#[derive(PartialEq, PartialOrd)]
pub(super) enum Gaps {
    Unfilled,
    /// Points lie everywhere alike, as with noise or a sensor that has no rings.
    Blurred,
    /// The overlapping lines of a mirror's lasers can give this too.
    FilledBesideRings,
    /// Many are filled, or beams repeated, beside rings that are sharper than a mirror draws them.
    Overlaid,
}

impl Gaps {
    pub fn of(rays: &Rays) -> Self {
        let far = Self::judge(rays, JUDGED).or_else(|| Self::judge(rays, 4 * JUDGED));
        match far.unwrap_or(Self::Blurred) {
            Self::Unfilled => by_clashes(rays),
            gaps => gaps,
        }
    }

    /// `None` if so many points show a trace of rings that may be chance.
    fn judge(rays: &Rays, count: usize) -> Option<Self> {
        let band = rays.band(FAR);
        let judged = rays.judge(&band, count);
        let filled = Vec::from_iter(judged.iter().filter(|point| point.tally.in_gap > 0.0));
        let all = Tally::sum(&judged);
        let (few, for_each) = MOST_SPARSELY_FILLED;
        let are_many =
            filled.len() > MOST_FILLED || filled.len() > few && all.in_gap > for_each * all.on_ring;
        let up_to = |share| quantile(filled.iter().map(|point| point.degrees_up.into()), share);
        // A voxel's centroid may lie in a gap too, but keeps its distance. By chance a quarter are close.
        if !are_many || all.close_in_gap < all.in_gap / 8.0 || up_to(0.95) - up_to(0.05) < ONE_PAIR
        {
            return Some(Self::Unfilled);
        }
        // A mirror's lines are level in one part of its view, and slant into their gaps in another.
        let is_overlaid =
            filled.len() > 3 * MOST_FILLED && band.sharpness(Tally::sum(filled)) > OVERLAID;
        match band.sharpness(all) {
            100.0.. if is_overlaid => Some(Self::Overlaid),
            6.0.. => Some(Self::FilledBesideRings),
            3.0.. => None,
            _ => Some(Self::Blurred),
        }
    }
}

/// By beams that are fired twice, or sharp lines that touch, in much of the view. Sweeps of two places
/// share few surfaces, and those of one sensor share their rings, so they fill few gaps.
pub(super) fn by_clashes(rays: &Rays) -> Gaps {
    let touches = |&Judged { tally, .. }: &Judged| {
        tally.on_ring > 1.0 && tally.in_fringe == 0.0 && tally.in_gap > 1.0
    };
    let is_repeated = |point: &Judged| point.tally.repeats > 0.0;
    let band = rays.band(MOST_RANGES);
    let glance = rays.judge(&band, GLANCED);
    let clashes = glance.iter().filter(|point| touches(point) || is_repeated(point));
    if columns(clashes, 1) < LEAST_GLANCED {
        return Gaps::Unfilled;
    }
    let judged = rays.judge(&band, LOOKED_AT);
    let all = Tally::sum(&judged);
    let is_wide = |clashes: &dyn Fn(&Judged) -> bool| {
        columns(judged.iter().filter(|point| clashes(point)), LEAST_IN_COLUMN) > MOST_COLUMNS
    };
    // A centroid of two close rings lies midway, and voxels take most from the nearest rings.
    let may_be_voxels = || {
        let near = rays.judge(&rays.plain_band(NEAR), GLANCED);
        all.in_fringe < 0.3 * all.in_gap || density(&near) < 0.9 * density(&judged)
    };
    let has_repeats =
        all.repeats > MOST_REPEATS * rays.taken * judged.len() as f32 && is_wide(&is_repeated);
    match all.in_fringe / all.on_ring {
        ..SHARP if has_repeats => Gaps::Overlaid,
        ..BLURS_BEAMS if has_repeats => Gaps::FilledBesideRings,
        ..BLURS_GAPS if is_wide(&touches) && !may_be_voxels() => Gaps::FilledBesideRings,
        _ => Gaps::Unfilled,
    }
}

/// The neighbours of a point, on average.
fn density(judged: &[Judged]) -> f32 {
    let all = Tally::sum(judged);
    (all.on_ring + all.in_fringe + all.in_gap) / judged.len() as f32
}

/// The columns of the view in which these points lie in at least so many patches.
fn columns<'a>(points: impl Iterator<Item = &'a Judged>, least: usize) -> usize {
    let patch = |point: &Judged| {
        [point.degrees_around / PATCH[0], point.degrees_up / PATCH[1]].map(|at| at.floor() as i32)
    };
    let mut patches = Vec::from_iter(points.map(patch));
    patches.sort_unstable();
    patches.dedup();
    patches.chunk_by(|a, b| a[0] == b[0]).filter(|column| column.len() >= least).count()
}
