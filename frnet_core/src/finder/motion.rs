//! Follows a spinning sensor through its turn.
//!
//! Removing a vehicle's motion moves the cones' apex along a straight path, evenly with the azimuth,
//! from a seam at which the turn began. Sensors that each see a part of the turn fit no such path.

use super::cones::{Chords, Cones, PLAIN_SUPPORT};
use super::neighbours::Neighbourhood;
use super::points::{Local, turns};

/// Azimuths at which the seam is sought, and the neighbourhoods on which each is tried.
const SEAMS: usize = 12;
const TO_TRY: usize = 240;
/// In turns, by how much the seam may be off.
const SEAM_WIDTH: f32 = 0.04;
/// The factors by which support must grow: for a path, for a leap, and for freer cones than those.
const BETTER: f64 = 1.02;
const CLEARLY_BETTER: f64 = 1.05;
pub(super) const FAR_BETTER: f64 = 1.5;
/// In radians. A smaller swing is too little to have broken the rings.
const LEAST_SWING: f32 = 0.01;
const SECTORS: usize = 8;
/// Neighbourhoods that a sector needs for cones of its own.
const LEAST_TO_FIT: usize = 60;

#[derive(Debug, Clone, Copy)]
pub(super) struct Motion {
    pub cones: Cones,
    /// In the terms of [`Cones::support`].
    pub support: f64,
    sides: [Local; 2],
    /// In turns.
    seam: f32,
    /// Whether the apex stands at one place for half a turn, and then at another.
    leaps: bool,
    /// Whether the axis swings along the way.
    rocks: bool,
}

impl Motion {
    pub fn at_rest(cones: Cones, support: f64) -> Self {
        Self { cones, support, sides: cones.sides(), seam: 0.0, leaps: false, rocks: false }
    }

    /// The path that fits best, if that is better than none.
    pub fn follow(self, neighbourhoods: &[Neighbourhood]) -> Self {
        let moving = self.search(neighbourhoods);
        match moving.support / self.support {
            FAR_BETTER.. => moving.search(neighbourhoods),
            BETTER.. => moving,
            _ => self,
        }
    }

    /// Whether the rings fit several places much better than this path.
    pub fn is_broken(&self, neighbourhoods: &[Neighbourhood]) -> bool {
        // The path may only have been fitted badly, so other points get a turn to find a better one.
        let again = || {
            let others = Vec::from_iter(neighbourhoods.iter().rev().copied());
            let other = self.search(&others);
            other.support < self.support || other.is_beaten(&others)
        };
        // Rough ground swings the axis, which a path alone can only mimic.
        let is_rocking = || {
            let cones = Cones::at_rest(self.cones.apex, self.cones.axis);
            let rocking = Self { cones, rocks: true, ..*self }.search(neighbourhoods);
            rocking.cones.swing.norm() > LEAST_SWING
                && rocking.support > CLEARLY_BETTER * self.support
                && !rocking.is_beaten(neighbourhoods)
        };
        self.is_beaten(neighbourhoods) && again() && !is_rocking()
    }

    fn is_beaten(&self, neighbourhoods: &[Neighbourhood]) -> bool {
        // A path is the best compromise between two places, and then has its seam between them.
        let leaping = || Self { leaps: true, ..*self }.settle(neighbourhoods, 0.06).support;
        self.cones.travel != Local::zeros() && leaping() > CLEARLY_BETTER * self.support
            || self.count_astray(neighbourhoods) >= 2
    }

    /// The sectors whose rings lie about an apex of their own. One may hold the seam.
    fn count_astray(&self, neighbourhoods: &[Neighbourhood]) -> usize {
        let mut sectors = [const { Vec::new() }; SECTORS];
        for around in neighbourhoods {
            if let Some((time, _)) = self.sight(around.centre) {
                sectors[((time + 0.5) * SECTORS as f32) as usize].push(*around);
            }
        }
        let is_astray = |sector: &&Vec<Neighbourhood>| {
            let chords = Chords::of(sector, |point| self.time(point));
            let own = self.cones.refine(&chords, [0.06, 0.004], 10).support(&chords);
            own > PLAIN_SUPPORT.max(FAR_BETTER * self.cones.support(&chords))
        };
        sectors.iter().filter(|sector| sector.len() >= LEAST_TO_FIT).filter(is_astray).count()
    }

    /// When the point was seen, and the ray to it from where the sensor then was. `None` where
    /// that is unsure: beside the seam, and beside the path.
    #[inline]
    pub fn sight(&self, point: Local) -> Option<(f32, Local)> {
        let Cones { apex, axis, travel, .. } = self.cones;
        let time = self.time(point);
        let ray = point - apex - travel * time;
        // The path spans an angle, within which either end of the turn may have seen the point.
        let span = (travel.norm_squared() / ray.cross(&axis).norm_squared()).sqrt();
        let is_sure = span < 1.0 && time.abs() < 0.5 - SEAM_WIDTH - span / std::f32::consts::TAU;
        is_sure.then_some((time, ray))
    }

    fn search(self, neighbourhoods: &[Neighbourhood]) -> Self {
        let seams = (0..SEAMS).map(|at| at as f32 / SEAMS as f32);
        self.best_of(seams, neighbourhoods, 0.06).settle(neighbourhoods, 0.03)
    }

    /// From a seam that is roughly right.
    fn settle(self, neighbourhoods: &[Neighbourhood], tolerance: f32) -> Self {
        let seams = [-1.0, 0.0, 1.0].map(|side| self.seam + side / (3 * SEAMS) as f32);
        let best = self.best_of(seams.into_iter(), neighbourhoods, tolerance);
        best.refine(neighbourhoods, [0.01, 0.003])
    }

    fn best_of(self, seams: impl Iterator<Item = f32>, all: &[Neighbourhood], widest: f32) -> Self {
        let few = &all[..TO_TRY.min(all.len())];
        let tried = seams.map(|seam| Self { seam, ..self }.refine(few, [widest, 0.005]));
        tried.max_by(|a, b| a.support.total_cmp(&b.support)).unwrap_or(self)
    }

    fn refine(self, neighbourhoods: &[Neighbourhood], tolerances: [f32; 2]) -> Self {
        let chords = Chords::of(neighbourhoods, |point| self.time(point));
        let fit = if self.rocks { Cones::rock } else { Cones::follow };
        let cones = fit(self.cones, &chords, tolerances, 6);
        Self { cones, support: cones.support(&chords), ..self }
    }

    /// When the point was seen, in turns from the sweep's middle.
    #[inline]
    fn time(&self, point: Local) -> f32 {
        let time_of = |ray: Local| {
            let since = turns(ray.dot(&self.sides[0]), ray.dot(&self.sides[1])) - self.seam + 2.0;
            since - (since as i32) as f32 - 0.5
        };
        let ray = point - self.cones.apex;
        match self.leaps {
            // The line that fits a step best reaches well beyond its two levels.
            true => 0.35_f32.copysign(time_of(ray)),
            false => time_of(ray - self.cones.travel * time_of(ray)),
        }
    }
}
