//! The points as the sensor saw them, by elevation and azimuth.
//!
//! One sensor puts each point on a ring, and leaves a gap beside that ring, however few points are
//! left of it. A second sensor or a later sweep puts its points anywhere.

use super::motion::{Motion, Sight};
use super::points::{Local, Points};
use crate::projection::vectorized;
use crate::quantile;

/// Degrees of elevation from a point: to the edge of its ring, to where a ring that is merely
/// blurred has faded, and to where the next beam of the densest sensor may begin.
const RING: f32 = 0.008;
const FRINGE: f32 = 0.03;
const GAP: f32 = 0.07;
/// Thinning at random leaves rings and gaps as they are, but a dense sensor's need more points.
const TAKEN: [usize; 2] = [56_000, 100_000];
/// Steps of azimuth in a turn, and those within which points are neighbours: about a degree.
const COLUMNS: u32 = 1 << 16;
const BESIDE: u32 = COLUMNS / 360;
/// The part by which two ranges may differ. An error in the apex then moves both points alike.
const DEPTH: f32 = 0.025;
/// The quantiles of range between which gaps are judged. Noise and fine voxels blur nearer rings.
const FAR: [f64; 2] = [0.7, 0.95];
/// Points that are judged there, and how many of them may have a neighbour in their gap.
const JUDGED: usize = 3000;
const MOST_FILLED: usize = JUDGED / 24;
/// A sensor that shares the view leaves more than one point in so many off the rings.
const MANY: usize = 28;

#[derive(Clone, Default)]
struct Ray {
    /// Its row, which is [`GAP`] high, and then its column.
    cell: u32,
    degrees_up: f32,
    range: f32,
    point: u32,
}

#[derive(PartialEq, PartialOrd)]
pub(super) enum Gaps {
    Unfilled,
    /// Points lie everywhere alike, as with noise or a sensor that has no rings.
    Blurred,
    /// The overlapping lines of a mirror's lasers can give this too.
    FilledBesideRings,
    /// Many are filled, beside rings that are sharper than a mirror draws them.
    Overlaid,
}

/// In the order of their cells.
pub(super) struct Rays<'a> {
    points: &'a [Local],
    rounding: f64,
    rays: Vec<Ray>,
    /// The indices of the points that have no two others beside them on their ring, in order.
    strays: Vec<u32>,
}

impl<'a> Rays<'a> {
    pub fn new(points: &'a Points, motion: &Motion) -> Self {
        let taken = points.first((2 * points.len() / 5).clamp(TAKEN[0], TAKEN[1]));
        let mut rays = vec![Ray::default(); taken.len()];
        vectorized(
            #[inline(always)]
            || {
                for (point, (ray, &at)) in rays.iter_mut().zip(taken).enumerate() {
                    let Sight { time, range, elevation, is_sure } = motion.sight(at);
                    let degrees_up = elevation.to_degrees();
                    let [row, column] = [(degrees_up + 91.0) / GAP, (time + 0.5) * COLUMNS as f32];
                    let cell = (row as u32).wrapping_mul(COLUMNS).wrapping_add(column as u32);
                    let range = if is_sure { range } else { 0.0 };
                    *ray = Ray { cell, degrees_up, range, point: point as u32 };
                }
            },
        );
        rays.retain(|ray| ray.range > 0.0);
        rays.sort_unstable_by_key(|ray| ray.cell);
        Self { points: taken, rounding: points.rounding(), strays: strays(&rays), rays }
    }

    pub fn len(&self) -> usize {
        self.rays.len()
    }

    pub fn gaps(&self) -> Gaps {
        self.judge_gaps(JUDGED).or_else(|| self.judge_gaps(4 * JUDGED)).unwrap_or(Gaps::Blurred)
    }

    /// `None` if so many points show a trace of rings that may be chance.
    fn judge_gaps(&self, judged: usize) -> Option<Gaps> {
        let fair = (judged as f64 / (FAR[1] - FAR[0])) as u32;
        let sample = Vec::from_iter(self.rays.iter().filter(|ray| ray.point < fair));
        let [near, far] = FAR.map(|at| quantile(sample.iter().map(|ray| ray.range.into()), at));
        if (self.rounding / near).to_degrees() > FRINGE.into() {
            return Some(Gaps::Unfilled);
        }
        // Flat ground lies at the horizon of a point in it, and looks like one ring from there.
        let is_judged = |ray: &&&Ray| {
            (near..far).contains(&ray.range.into()) && ray.degrees_up.abs() > 2.0 * GAP
        };
        let mut counts = [0.0; 3];
        let (mut filled, mut close_in_gap) = (0, 0.0);
        for centre in sample.iter().filter(is_judged) {
            let before = counts[2];
            for other in self.neighbours(centre) {
                let rise = (other.degrees_up - centre.degrees_up).abs();
                let aside = (other.cell % COLUMNS).abs_diff(centre.cell % COLUMNS);
                if rise < GAP {
                    counts[usize::from(rise >= RING) + usize::from(rise >= FRINGE)] += 1.0;
                    close_in_gap += f32::from(rise >= FRINGE && aside < BESIDE / 4);
                }
            }
            filled += usize::from(counts[2] > before);
        }
        let [on_ring, fringe, gap] = counts;
        // A voxel's centroid may lie in a gap too, but keeps its distance. By chance a quarter are close.
        if filled <= MOST_FILLED || close_in_gap < gap / 8.0 {
            return Some(Gaps::Unfilled);
        }
        // A blurred ring fades ever faster, so its fringe and the gap bound what its middle can hold.
        let if_blurred = RING * (fringe / (FRINGE - RING)).powi(2) / (gap / (GAP - FRINGE));
        match (on_ring - 1.1 * if_blurred) / if_blurred.sqrt() {
            100.0.. if filled > 3 * MOST_FILLED => Some(Gaps::Overlaid),
            6.0.. => Some(Gaps::FilledBesideRings),
            3.0.. => None,
            _ => Some(Gaps::Blurred),
        }
    }

    /// The points that are on no ring.
    pub fn strays(&self) -> Vec<Local> {
        self.strays.iter().map(|&point| self.points[point as usize]).collect()
    }

    pub fn has_many_strays(&self) -> bool {
        MANY * self.strays.len() > self.rays.len()
    }

    /// The other rays that are beside this one, and as long.
    fn neighbours(&self, centre: &Ray) -> impl Iterator<Item = &Ray> {
        /// More than any sensor has in one row, so that no cloud takes long.
        const MOST: usize = 64;
        let middles = [centre.cell.saturating_sub(COLUMNS), centre.cell, centre.cell + COLUMNS];
        let beside = middles.into_iter().flat_map(|middle| {
            let first = self.rays.partition_point(|ray| ray.cell + BESIDE < middle);
            self.rays[first..].iter().take(MOST).take_while(move |ray| ray.cell <= middle + BESIDE)
        });
        let as_long = beside.filter(|ray| (ray.range - centre.range).abs() < DEPTH * centre.range);
        as_long.filter(|ray| ray.point != centre.point)
    }
}

fn strays(rays: &[Ray]) -> Vec<u32> {
    const SOUGHT: usize = 3;
    let mut strays = vec![];
    for (at, ray) in rays.iter().enumerate() {
        let around = &rays[at.saturating_sub(SOUGHT)..rays.len().min(at + SOUGHT + 1)];
        let on_ring = around.iter().filter(|other| {
            (other.cell.abs_diff(ray.cell) < 2 * BESIDE)
                & ((other.degrees_up - ray.degrees_up).abs() < 1.5 * RING)
        });
        if on_ring.count() < 3 {
            strays.push(ray.point);
        }
    }
    strays.sort_unstable();
    strays
}
