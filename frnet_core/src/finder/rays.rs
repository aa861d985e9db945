//! The points as the sensor saw them, by elevation and azimuth.

use std::cell::OnceCell;
use std::ops::Range;

use super::cones::Cones;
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
const ROWS: u32 = (182.0 / GAP) as u32;
/// Steps of azimuth in a turn, and those within which points are neighbours: about a degree.
const COLUMNS: u32 = 1 << 16;
const BESIDE: u32 = COLUMNS / 360;
/// The part by which two ranges may differ. An error in the apex then moves both points alike.
const DEPTH: f32 = 0.025;
/// The steps within which two points lie on one beam. A VLS-128's shots come as close as six.
const ONE_BEAM: u32 = 3;
/// The parts by which their ranges differ if the beam was fired twice.
const REPEATED: Range<f32> = 0.002..0.01;
/// One pulse's two returns are equal, or more metres apart than this. The unit is not yet known, so
/// a cloud in centimetres shows no repeats.
const ONE_PULSE: f32 = 0.3;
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

/// How many neighbours a point has at about its own range, or their sums for many points.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub on_ring: f32,
    pub in_fringe: f32,
    pub in_gap: f32,
    /// Those in the gap that are in the nearest quarter by azimuth.
    pub close_in_gap: f32,
    /// Those on the ring that a second shot along the point's own beam would give.
    pub repeats: f32,
}

impl Tally {
    pub fn sum<'a>(all: impl IntoIterator<Item = &'a Judged>) -> Self {
        all.into_iter().fold(Self::default(), |sum, Judged { tally, .. }| Self {
            on_ring: sum.on_ring + tally.on_ring,
            in_fringe: sum.in_fringe + tally.in_fringe,
            in_gap: sum.in_gap + tally.in_gap,
            close_in_gap: sum.close_in_gap + tally.close_in_gap,
            repeats: sum.repeats + tally.repeats,
        })
    }
}

pub(super) struct Judged {
    /// From the seam.
    pub degrees_around: f32,
    pub degrees_up: f32,
    pub tally: Tally,
}

/// The ranges at which points are judged, and the bounds of elevation that suit them.
pub(super) struct Band {
    ranges: Range<f64>,
    ring: f32,
    fringe: f32,
}

impl Band {
    /// By how many of its deviations the count on the ring beats that of a blurred one.
    pub fn sharpness(&self, tally: Tally) -> f32 {
        let Self { ring, fringe, .. } = *self;
        // A blurred ring fades ever faster, so its fringe and the gap bound what its middle can hold.
        let if_blurred =
            ring * (tally.in_fringe / (fringe - ring)).powi(2) / (tally.in_gap / (GAP - fringe));
        (tally.on_ring - 1.1 * if_blurred) / if_blurred.sqrt()
    }
}

/// In the order of their cells.
pub(super) struct Rays<'a> {
    points: &'a [Local],
    /// The share of the cloud's points that those are.
    pub taken: f32,
    rounding: f64,
    rays: Vec<Ray>,
    /// The index at which each row begins.
    rows: Vec<usize>,
    /// The indices of the points that have no two others beside them on their ring, in order.
    strays: OnceCell<Vec<u32>>,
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
        let start = |row: u32| rays.partition_point(|ray| ray.cell / COLUMNS < row);
        let rows = (0..=ROWS).map(start).collect();
        let share = taken.len() as f32 / points.len() as f32;
        Self { points: taken, taken: share, rounding, rays, rows, strays: OnceCell::new() }
    }

    /// As a sensor that stands still sees them.
    pub fn at_rest(points: &'a Points, apex: Local, axis: Local) -> Self {
        Self::new(points, &Motion::at_rest(Cones::at_rest(apex, axis), 0.0))
    }

    pub fn len(&self) -> usize {
        self.rays.len()
    }

    /// That between two quantiles of range.
    pub fn band(&self, quantiles: [f64; 2]) -> Band {
        let [near, far] = quantiles.map(|at| quantile(self.ranges(), at));
        // Rounding blurs the farthest rings least.
        let sharp = self.rounding / f64::from(FRINGE).to_radians();
        self.band_of(if sharp > near { sharp..f64::INFINITY } else { near..far })
    }

    /// Likewise, however rounding blurs it.
    pub fn plain_band(&self, quantiles: [f64; 2]) -> Band {
        let [near, far] = quantiles.map(|at| quantile(self.ranges(), at));
        self.band_of(near..far)
    }

    /// A fair sample of about `count` points of the band.
    pub fn judge(&self, band: &Band, count: usize) -> Vec<Judged> {
        let fair = (count as f64 / share(self.ranges().map(|it| band.ranges.contains(&it)))) as u32;
        // Flat ground lies at the horizon of a point in it, and looks like one ring from there.
        let is_judged = |ray: &&Ray| {
            ray.point < fair
                && band.ranges.contains(&ray.range.into())
                && ray.degrees_up.abs() > 2.0 * GAP
        };
        let judged = |centre: &Ray| Judged {
            degrees_around: (centre.cell % COLUMNS) as f32 * (360.0 / COLUMNS as f32),
            degrees_up: centre.degrees_up,
            tally: self.tally(centre, band),
        };
        self.rays.iter().filter(is_judged).map(judged).collect()
    }

    /// The points that are on no ring.
    pub fn strays(&self) -> Vec<Local> {
        self.stray_indices().iter().map(|&point| self.points[point as usize]).collect()
    }

    pub fn has_many_strays(&self) -> bool {
        MANY * self.stray_indices().len() > self.rays.len()
    }

    fn stray_indices(&self) -> &[u32] {
        self.strays.get_or_init(|| strays(&self.rays, self.rounding as f32))
    }

    /// Those of some of the rays.
    fn ranges(&self) -> impl Iterator<Item = f64> {
        self.rays.iter().step_by(8).map(|ray| f64::from(ray.range))
    }

    fn band_of(&self, ranges: Range<f64>) -> Band {
        let blur = (self.rounding / ranges.start).to_degrees() as f32;
        Band { ranges, ring: RING + 0.4 * blur, fringe: FRINGE + blur / 3.0 }
    }

    fn tally(&self, centre: &Ray, band: &Band) -> Tally {
        /// More than any sensor has in one row, so that no cloud takes long.
        const MOST: usize = 64;
        let mut tally = Tally::default();
        for middle in [centre.cell.saturating_sub(COLUMNS), centre.cell, centre.cell + COLUMNS] {
            let row = (middle / COLUMNS).min(ROWS - 1) as usize;
            let row = &self.rays[self.rows[row]..self.rows[row + 1]];
            let from = &row[row.partition_point(|ray| ray.cell + BESIDE < middle)..];
            for other in from.iter().take(MOST).take_while(|ray| ray.cell <= middle + BESIDE) {
                let rise = (other.degrees_up - centre.degrees_up).abs();
                let depth = (other.range - centre.range).abs() / centre.range;
                if depth >= DEPTH || rise >= GAP || other.point == centre.point {
                    continue;
                }
                let aside = other.cell.abs_diff(middle);
                if rise < band.ring {
                    tally.on_ring += 1.0;
                    let is_close = REPEATED.contains(&depth) && depth * centre.range < ONE_PULSE;
                    tally.repeats += f32::from(aside <= ONE_BEAM && is_close);
                } else if rise < band.fringe {
                    tally.in_fringe += 1.0;
                } else {
                    tally.in_gap += 1.0;
                    tally.close_in_gap += f32::from(aside < BESIDE / 4);
                }
            }
        }
        tally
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
