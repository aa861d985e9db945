//! The points as the sensor saw them, by elevation and azimuth.
//!
//! One sensor puts each point on a ring, and leaves a gap beside that ring, however few points are
//! left of it. A second sensor or a later sweep puts its points anywhere.

use nalgebra::Vector3;

use super::motion::{Motion, Sight};
use super::points::{Local, Points, share};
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
/// The sharpness of the rings that have filled gaps: mirrors seldom give 100, and five sweeps over 200.
const OVERLAID: f32 = 110.0;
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
        radsort::sort_by_key(&mut rays, |ray| ray.cell);
        let rounding = points.rounding();
        Self { points: taken, rounding, strays: strays(&rays, rounding as f32), rays }
    }

    pub fn len(&self) -> usize {
        self.rays.len()
    }

    pub fn gaps(&self) -> Gaps {
        self.judge_gaps(JUDGED).or_else(|| self.judge_gaps(4 * JUDGED)).unwrap_or(Gaps::Blurred)
    }

    /// `None` if so many points show a trace of rings that may be chance.
    fn judge_gaps(&self, judged: usize) -> Option<Gaps> {
        let ranges = || self.rays.iter().step_by(8).map(|ray| f64::from(ray.range));
        let [usual, far] = FAR.map(|at| quantile(ranges(), at));
        // Rounding blurs the farthest rings least.
        let sharp = self.rounding / f64::from(FRINGE).to_radians();
        let depths = if sharp > usual { sharp..f64::INFINITY } else { usual..far };
        let blur = (self.rounding / depths.start).to_degrees() as f32;
        let (ring, fringe) = (RING + 0.4 * blur, FRINGE + blur / 3.0);
        let fair = (judged as f64 / share(ranges().map(|range| depths.contains(&range)))) as u32;
        // Flat ground lies at the horizon of a point in it, and looks like one ring from there.
        let is_judged = |ray: &&Ray| {
            ray.point < fair
                && depths.contains(&ray.range.into())
                && ray.degrees_up.abs() > 2.0 * GAP
        };
        // The neighbours on a ring, in its fringe and in its gap.
        let [mut counts, mut of_filled] = [Vector3::<f32>::zeros(); 2];
        let (mut filled, mut close_in_gap) = (0, 0.0);
        for centre in self.rays.iter().filter(is_judged) {
            let mut own = Vector3::zeros();
            for other in self.neighbours(centre) {
                let rise = (other.degrees_up - centre.degrees_up).abs();
                let aside = (other.cell % COLUMNS).abs_diff(centre.cell % COLUMNS);
                if rise < GAP {
                    own[usize::from(rise >= ring) + usize::from(rise >= fringe)] += 1.0;
                    close_in_gap += f32::from(rise >= fringe && aside < BESIDE / 4);
                }
            }
            counts += own;
            if own[2] > 0.0 {
                filled += 1;
                of_filled += own;
            }
        }
        // A voxel's centroid may lie in a gap too, but keeps its distance. By chance a quarter are close.
        if filled <= MOST_FILLED || close_in_gap < counts[2] / 8.0 {
            return Some(Gaps::Unfilled);
        }
        // A blurred ring fades ever faster, so its fringe and the gap bound what its middle can hold.
        let sharpness = |counts: Vector3<f32>| {
            let if_blurred =
                ring * (counts[1] / (fringe - ring)).powi(2) / (counts[2] / (GAP - fringe));
            (counts[0] - 1.1 * if_blurred) / if_blurred.sqrt()
        };
        // A mirror's lines are level in one part of its view, and slant into their gaps in another.
        let is_overlaid = filled > 3 * MOST_FILLED && sharpness(of_filled) > OVERLAID;
        match sharpness(counts) {
            100.0.. if is_overlaid => Some(Gaps::Overlaid),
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

fn strays(rays: &[Ray], rounding: f32) -> Vec<u32> {
    const SOUGHT: usize = 3;
    let mut strays = vec![];
    for (at, ray) in rays.iter().enumerate() {
        let around = &rays[at.saturating_sub(SOUGHT)..rays.len().min(at + SOUGHT + 1)];
        let width = 1.5 * RING + (rounding / ray.range).to_degrees();
        let on_ring = around.iter().filter(|other| {
            (other.cell.abs_diff(ray.cell) < 2 * BESIDE)
                & ((other.degrees_up - ray.degrees_up).abs() < width)
        });
        if on_ring.count() < 3 {
            strays.push(ray.point);
        }
    }
    strays.sort_unstable();
    strays
}
