//! The points as the sensor saw them, by elevation and azimuth.
//!
//! One sensor puts each point on a ring, and leaves a gap beside that ring, however few points are
//! left of it. A second sensor or a later sweep puts its points anywhere.

use super::cones::{Chords, Cones, SPIRALS};
use super::motion::Motion;
use super::neighbours::Neighbourhood;
use super::points::{Local, Points, share};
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
/// Fewer points off the rings are no sensor's.
const LEAST_STRAYS: usize = 500;
/// The share and the count of those that must lie on lines. Twigs and wires give fewer.
const LEAST_ON_LINES: (f64, f64) = (0.02, 100.0);
/// Cones take long to seek, so strays that are under one point in so many are spared that.
const RARE: usize = 16;
/// A path that was too short to fit slants the nearest rings by less.
const LEAST_SLOPE: f32 = 0.07;

struct Ray {
    /// Its row, which is [`GAP`] high, and then its column.
    cell: u32,
    degrees_up: f32,
    range: f32,
    point: u32,
}

#[derive(PartialEq)]
pub(super) enum Gaps {
    Unfilled,
    /// Points lie everywhere alike, as with noise or a sensor that has no rings.
    Blurred,
    FilledBesideRings,
}

/// In the order of their cells.
pub(super) struct Rays<'a> {
    points: &'a [Local],
    rounding: f64,
    motion: &'a Motion,
    rays: Vec<Ray>,
}

impl<'a> Rays<'a> {
    pub fn new(points: &'a Points, motion: &'a Motion) -> Self {
        let taken = points.first((2 * points.len() / 5).clamp(TAKEN[0], TAKEN[1]));
        let mut rays = Vec::from_iter(taken.iter().zip(0..).filter_map(|(&at, point)| {
            let (time, ray) = motion.sight(at)?;
            let range = ray.norm();
            let degrees_up = (ray.dot(&motion.cones.axis) / range).asin().to_degrees();
            let [row, column] = [(degrees_up + 91.0) / GAP, (time + 0.5) * COLUMNS as f32];
            Some(Ray { cell: row as u32 * COLUMNS + column as u32, degrees_up, range, point })
        }));
        rays.sort_unstable_by_key(|ray| ray.cell);
        Self { points: taken, rounding: points.rounding(), motion, rays }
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
            6.0.. => Some(Gaps::FilledBesideRings),
            3.0.. => None,
            _ => Some(Gaps::Blurred),
        }
    }

    /// Whether the points that lie on no ring are another sensor's: on lines across the rings, or
    /// on cones of their own.
    pub fn show_another_sensor(&self, strays: &[Local]) -> bool {
        // Where few points show their ring, those of every few columns form lines too. Where few
        // are sure, the path is so long that it leaves the others unsure too.
        let on_rings = self.rays.len() - strays.len();
        let is_telling =
            5 * on_rings > self.points.len() && 2 * self.rays.len() > self.points.len();
        if strays.len() < LEAST_STRAYS || !is_telling {
            return false;
        }
        let some = Neighbourhood::of_first(1000, &strays[..strays.len().min(12_000)]);
        let on_lines = share(some.iter().map(|it| self.is_crossing_line(it) == Some(true)));
        on_lines > LEAST_ON_LINES.0 && on_lines * strays.len() as f64 > LEAST_ON_LINES.1
            || strays.len() > self.rays.len() / RARE && self.have_other_cones(&some)
    }

    fn have_other_cones(&self, strays: &[Neighbourhood]) -> bool {
        let Cones { apex, axis, travel, .. } = self.motion.cones;
        let chords = Chords::of(strays, |_| 0.0);
        let other = self.motion.cones.search_beside(strays).polish(&chords);
        let range = quantile(strays.iter().map(|it| (it.centre - apex).norm().into()), 0.5) as f32;
        let is_elsewhere = (other.apex - apex).norm() > 1.5 * travel.norm() + 0.1 * range;
        let is_tilted = other.axis.dot(&axis).abs() < 0.98;
        (is_elsewhere || is_tilted) && other.support(&chords) > SPIRALS
    }

    fn is_crossing_line(&self, around: &Neighbourhood) -> Option<bool> {
        let Cones { axis, travel, .. } = self.motion.cones;
        // A seam that was misjudged leaves rings of the turn's other end.
        let is_far_from_seam = |(time, _): &(f32, _)| time.abs() < 0.4 || travel == Local::zeros();
        let (_, ray) = self.motion.sight(around.centre).filter(is_far_from_seam)?;
        let (range, along_ring) = (ray.norm(), axis.cross(&ray).normalize());
        let elevation = |ray: Local| (ray.dot(&axis) / ray.norm()).asin();
        // To the nearest points as the sensor sees them: along the ring, and up across it.
        let mut steps = [(0.0, 0.0); 4];
        for (step, other) in steps.iter_mut().zip(around.others) {
            let (_, other) = self.motion.sight(other)?;
            *step = (other.dot(&along_ring), range * (elevation(other) - elevation(ray)));
        }
        let sum = |part: fn(&(f32, f32)) -> f32| steps.iter().map(part).sum::<f32>();
        let slope = sum(|(run, rise)| run * rise) / sum(|(run, _)| run * run);
        let misfit: f32 = steps.iter().map(|(run, rise)| (rise - slope * run).powi(2)).sum();
        // The path is not quite straight, which slants the nearest rings.
        let least = LEAST_SLOPE + 0.1 * travel.norm() / range;
        Some((least..2.0).contains(&slope.abs()) && misfit < 0.03 * sum(|(_, rise)| rise * rise))
    }

    /// The points that have no two others beside them on their ring, in their own order.
    pub fn strays(&self) -> Vec<Local> {
        const SOUGHT: usize = 3;
        let mut strays = vec![];
        for (at, ray) in self.rays.iter().enumerate() {
            let around =
                &self.rays[at.saturating_sub(SOUGHT)..self.rays.len().min(at + SOUGHT + 1)];
            let on_ring = around.iter().filter(|other| {
                (other.cell.abs_diff(ray.cell) < 2 * BESIDE)
                    & ((other.degrees_up - ray.degrees_up).abs() < 1.5 * RING)
            });
            if on_ring.count() < 3 {
                strays.push(ray.point);
            }
        }
        strays.sort_unstable();
        strays.into_iter().map(|point| self.points[point as usize]).collect()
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
