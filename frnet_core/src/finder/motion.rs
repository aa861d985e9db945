//! Follows a spinning sensor through its turn.
//!
//! Removing a vehicle's motion moves the cones' apex along a straight path, evenly with the azimuth,
//! from a seam at which the turn began.

use super::cones::{Chords, Cones};
use super::points::{Local, turns};
use crate::projection::vectorized;

/// Azimuths at which the seam is sought, and the chords on which each is tried.
const SEAMS: usize = 12;
const TO_TRY: usize = 1920;
/// In turns, by how much the seam may be off.
const SEAM_WIDTH: f32 = 0.04;
/// The factors by which support must grow: for a path, and for a second search from there.
const BETTER: f64 = 1.02;
pub(super) const FAR_BETTER: f64 = 1.5;

#[derive(Debug, Clone, Copy)]
pub(super) struct Motion {
    pub cones: Cones,
    /// In the terms of [`Cones::support`].
    pub support: f64,
    sides: [Local; 2],
    /// In turns.
    seam: f32,
}

pub(super) struct Sight {
    /// In turns from the sweep's middle.
    pub time: f32,
    pub range: f32,
    /// In radians.
    pub elevation: f32,
    /// It is not beside the seam, nor beside the path.
    pub is_sure: bool,
}

impl Motion {
    pub fn at_rest(cones: Cones, support: f64) -> Self {
        Self { cones, support, sides: cones.sides(), seam: 0.0 }
    }

    /// The path that fits best, if that is better than none.
    pub fn follow(self, chords: &[Chords]) -> Self {
        let moving = self.search(chords);
        match moving.support / self.support {
            FAR_BETTER.. => moving.search(chords),
            BETTER.. => moving,
            _ => self,
        }
    }

    /// The path that fits these chords best, which may be this one.
    pub fn improve(self, chords: &[Chords]) -> Self {
        let anew = Self { cones: self.cones.at(0.0), ..self }.search(chords).settle(chords);
        let nearby = self.settle(chords);
        if anew.support > nearby.support { anew } else { nearby }
    }

    /// In the terms of [`Cones::count_on`].
    pub fn count_on(&self, chords: &[Chords]) -> f64 {
        self.cones.count_on(&self.timed(chords))
    }

    /// How the point was seen from where the sensor then was.
    #[inline(always)]
    pub fn sight(&self, point: Local) -> Sight {
        let Cones { apex, axis, travel, swing } = self.cones;
        let time = self.time(point);
        let ray = point - apex - travel * time;
        let (range, up) = (ray.dot(&ray).sqrt(), ray.dot(&(axis + swing * time)));
        // The path spans an angle, within which either end of the turn may have seen the point.
        let span = (travel.dot(&travel) / (range * range - up * up)).sqrt();
        let is_sure = (span < 1.0) & (time.abs() < 0.5 - SEAM_WIDTH - span / std::f32::consts::TAU);
        Sight { time, range, elevation: arcsine(up / range), is_sure }
    }

    /// By how much the step between two points rises across the rings. NaN where that is unsure.
    pub fn slope(&self, a: Local, b: Local) -> f32 {
        let (from, to) = (self.sight(a), self.sight(b));
        let rise = (to.elevation - from.elevation).abs() * from.range;
        if from.is_sure && to.is_sure { rise / (b - a).norm() } else { f32::NAN }
    }

    fn search(self, chords: &[Chords]) -> Self {
        let seams = (0..SEAMS).map(|at| at as f32 / SEAMS as f32);
        self.best_of(seams, chords, 0.06).settle(chords)
    }

    /// From a seam that is roughly right.
    pub fn settle(self, chords: &[Chords]) -> Self {
        let seams = [-1.0, 0.0, 1.0].map(|side| self.seam + side / (3 * SEAMS) as f32);
        self.best_of(seams.into_iter(), chords, 0.03).refine(chords, [0.02, 0.004])
    }

    fn best_of(self, seams: impl Iterator<Item = f32>, chords: &[Chords], widest: f32) -> Self {
        let few = Chords::first(chords, TO_TRY);
        let tried = seams.map(|seam| Self { seam, ..self }.refine(few, [widest, 0.005]));
        tried.max_by(|a, b| a.support.total_cmp(&b.support)).unwrap_or(self)
    }

    /// The same chords, with when their ends were seen.
    pub fn timed(&self, chords: &[Chords]) -> Vec<Chords> {
        let mut chords = chords.to_vec();
        vectorized(
            #[inline(always)]
            || {
                for chords in &mut chords {
                    chords.set_times(
                        #[inline(always)]
                        |point| self.time(point),
                    );
                }
            },
        );
        chords
    }

    fn refine(self, chords: &[Chords], tolerances: [f32; 2]) -> Self {
        let chords = self.timed(chords);
        let cones = self.cones.follow(&chords, tolerances, 6);
        Self { cones, support: cones.support(&chords), ..self }
    }

    /// When the point was seen, in turns from the sweep's middle.
    #[inline(always)]
    fn time(&self, point: Local) -> f32 {
        let ray = point - self.cones.apex;
        self.time_of(ray - self.cones.travel * self.time_of(ray))
    }

    #[inline(always)]
    fn time_of(&self, ray: Local) -> f32 {
        let since = turns(ray.dot(&self.sides[0]), ray.dot(&self.sides[1])) - self.seam;
        since - f32::from(since >= 1.0) + f32::from(since < 0.0) - 0.5
    }
}

/// The start of its series, which is enough to compare elevations that are close.
#[inline(always)]
fn arcsine(sine: f32) -> f32 {
    let squared = sine * sine;
    sine * (1.0 + squared * (1.0 / 6.0 + squared * (3.0 / 40.0 + squared * 15.0 / 336.0)))
}
