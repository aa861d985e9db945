//! Checks that given poses are those of the sweeps, by a little odometry: now and then, and
//! wherever their motion changes suddenly.

use std::fmt;

use super::options::Options;
use crate::trajectory::seconds;
use crate::votes::VOXEL;
use crate::{Break, Kinds, Odometry, Pose, Step, Sweep, Velocity};

/// A trial tells something once either side has moved this many metres, or turned this many radians.
const TELLING: (f64, f64) = (1.0, 0.2);
/// It ends after this many metres, which show a wrong scale or heading, or this many sweeps.
const LONGEST_TRIAL: (f64, u32) = (10.0, 12);
/// Sweeps between trials. After one that told nothing, each in which the poses move counts as several.
const PAUSE: u32 = 100;
const HASTE_IN_DOUBT: u32 = 5;
/// While the poses fit and move steadily, a trial skips the sweeps that come within this many seconds.
const STRIDE: f64 = 0.25;
/// Odometry can be wrong too, so one trial proves nothing.
const MISFITS_NEEDED: u32 = 3;
/// A turn blurs a map by as far as it moves a point this many metres away.
const LEVER: f64 = 20.0;
/// The shares of a distance and of a turn by which odometry itself may be wrong.
const DRIFT: (f64, f64) = (0.01, 0.05);

/// Between a trial's two sides. It leaves room for a wheel's slip, and for poses with no pitch.
const MISFIT: Tolerance = Tolerance { metres: (0.3, 0.1), radians: (0.03, 0.25), voxels: 1.0 };
/// Between a step of the poses and what their last velocity would give.
const SUDDEN: Tolerance = Tolerance { metres: (0.25, 0.0), radians: (0.03, 0.0), voxels: 1.25 };
/// Between a sudden step and odometry's. It is wider, since a single one is a loss.
const SLIP: Tolerance = Tolerance { metres: (0.5, 0.2), radians: (0.05, 0.3), voxels: 1.5 };

/// How far two motions may differ: by a constant and a share of the larger, and for a map by no more
/// than would blur it by this many voxels.
struct Tolerance {
    metres: (f64, f64),
    radians: (f64, f64),
    voxels: f64,
}

impl Tolerance {
    fn allows(&self, one: &Pose, other: &Pose, voxel: Option<f64>) -> bool {
        let excess = |size: fn(&Pose) -> f64, share: f64| {
            size(&(one.inverse() * *other)) - share * size(one).max(size(other))
        };
        let blur = excess(Pose::metres, DRIFT.0).max(LEVER * excess(Pose::radians, DRIFT.1));
        excess(Pose::metres, self.metres.1) < self.metres.0
            && excess(Pose::radians, self.radians.1) < self.radians.0
            && voxel.is_none_or(|voxel| blur < self.voxels * voxel)
    }
}

/// A trial that failed.
#[derive(Debug, Clone, Copy)]
pub struct Misfit {
    steps: u32,
    given: Pose,
    /// `None` if the sweeps show different places.
    found: Option<Pose>,
}

impl Misfit {
    /// Whether the poses are near enough for anything but a map.
    pub fn only_blurs(&self) -> bool {
        self.found.is_some_and(|found| MISFIT.allows(&found, &self.given, None))
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let motion = |pose: Pose| {
            let [x, y, z] = pose.translation().map(|metres| (metres * 100.0).round() / 100.0 + 0.0);
            format!("({x}, {y}, {z}) m and {:.1} degrees", pose.radians().to_degrees())
        };
        let (steps, given) = (self.steps, motion(self.given));
        // Two turns of one size may be about different axes.
        let shown = self.found.map_or("different places".into(), |found| {
            let error = found.inverse() * self.given;
            let (metres, degrees) = (error.metres(), error.radians().to_degrees());
            format!("{}, which is {metres:.2} m and {degrees:.1} degrees off", motion(found))
        });
        write!(formatter, "in {steps} step(s) they move by {given}, but the sweeps show {shown}")
    }
}

struct Trial {
    odometry: Odometry,
    /// The given pose of its first sweep.
    first: Pose,
    /// The stamp of the last that odometry took, and its motion since the first by each side.
    stamp: i64,
    given: Pose,
    found: Pose,
    steps: u32,
    /// Whether it has gone far enough to tell, and has not failed.
    fits: bool,
}

/// The sweep before, from which a trial starts.
struct Last {
    sweep: Sweep,
    pose: Pose,
    velocity: Option<Velocity>,
}

#[derive(Default)]
pub struct FitCheck {
    kinds: Kinds,
    /// That of the map, but no finer than odometry can judge.
    voxel: Option<f64>,
    last: Option<Last>,
    trial: Option<Trial>,
    pause: u32,
    is_in_doubt: bool,
    fits: u32,
    misfits: u32,
    misfits_in_a_row: u32,
    last_misfit: Option<Misfit>,
}

impl FitCheck {
    pub(super) fn new(kinds: Kinds, options: &Options) -> Self {
        let voxel = options.map.map(|map| map.voxel.max(VOXEL));
        Self { kinds, voxel, ..Self::default() }
    }

    /// Takes one sensor's sweeps in order. Gives a break if the pose has slipped since the last.
    pub(super) fn observe(&mut self, sweep: &Sweep, pose: Pose) -> Option<Break> {
        let last = self.last.take().filter(|last| last.sweep.stamp < sweep.stamp);
        let velocity = last.as_ref().map(|last| {
            Velocity::between(&last.pose, &pose, seconds(last.sweep.stamp, sweep.stamp))
        });
        self.trial.take_if(|_| last.is_none());
        let slip = last.and_then(|last| self.compare(&last, sweep, pose));
        // Only what odometry reads is copied.
        let copy = Sweep::new(sweep.points.clone(), sweep.labels.clone(), sweep.stamp);
        let sweep =
            Sweep { times: sweep.times.clone(), origin: sweep.origin, up: sweep.up, ..copy };
        self.last = Some(Last { sweep, pose, velocity });
        slip
    }

    /// Compares no later sweep with those so far.
    pub(super) fn restart(&mut self) {
        self.last = None;
    }

    fn compare(&mut self, last: &Last, sweep: &Sweep, pose: Pose) -> Option<Break> {
        let given_step = last.pose.inverse() * pose;
        let expected = last.velocity.map(|it| it.over(seconds(last.sweep.stamp, sweep.stamp)));
        let is_steady = expected.is_some_and(|it| SUDDEN.allows(&it, &given_step, self.voxel));
        if self.trial.is_none() && self.pause > 0 && is_steady {
            let is_hasty = self.is_in_doubt && given_step.metres() > 0.05;
            self.pause = self.pause.saturating_sub(if is_hasty { HASTE_IN_DOUBT } else { 1 });
            return None;
        }
        let mut trial = self.trial.take().or_else(|| self.begin(last))?;
        trial.steps += 1;
        let is_between = (2..LONGEST_TRIAL.1).contains(&trial.steps);
        let is_calm = is_steady && MISFIT.allows(&trial.found, &trial.given, self.voxel);
        if is_calm && is_between && seconds(trial.stamp, sweep.stamp) < STRIDE {
            self.trial = Some(trial);
            return None;
        }
        let given = trial.first.inverse() * pose;
        let given_step = std::mem::replace(&mut trial.given, given).inverse() * given;
        trial.stamp = sweep.stamp;
        let misfit = |found| Some(Misfit { steps: trial.steps, given, found });
        let misfit = match trial.odometry.step(sweep) {
            Step::Found(found) => {
                let found_step = std::mem::replace(&mut trial.found, found).inverse() * found;
                if !is_steady && !SLIP.allows(&found_step, &given_step, self.voxel) {
                    (self.pause, self.fits) = (0, self.fits + u32::from(trial.fits));
                    let error = found_step.inverse() * given_step;
                    let (metres, degrees) = (error.metres(), error.radians().to_degrees());
                    return Some(Break::Slip { metres, degrees });
                }
                let distance = given.metres().max(found.metres());
                trial.fits |=
                    distance >= TELLING.0 || given.radians().max(found.radians()) >= TELLING.1;
                let is_over = distance >= LONGEST_TRIAL.0 || trial.steps >= LONGEST_TRIAL.1;
                if (trial.fits || is_over) && !MISFIT.allows(&found, &given, self.voxel) {
                    misfit(Some(found))
                } else if !is_over {
                    self.trial = Some(trial);
                    return None;
                } else {
                    None
                }
            }
            // Two sweeps from one place look alike.
            Step::Lost(_, Break::Mismatch) if given.metres() < 0.1 && given.radians() < 0.02 => {
                misfit(None)
            }
            _ => None,
        };
        (self.pause, self.is_in_doubt) = (PAUSE, !trial.fits);
        if misfit.is_some() {
            (self.misfits, self.misfits_in_a_row) = (self.misfits + 1, self.misfits_in_a_row + 1);
            (self.last_misfit, self.pause) = (misfit, 0);
        } else if trial.fits {
            (self.fits, self.misfits_in_a_row) = (self.fits + 1, 0);
        }
        None
    }

    /// `None` if the sweep has too few points.
    fn begin(&self, last: &Last) -> Option<Trial> {
        let mut odometry = Odometry::new(self.kinds.clone());
        let Step::Found(found) = odometry.step(&last.sweep) else { return None };
        let (first, stamp) = (last.pose, last.sweep.stamp);
        Some(Trial { odometry, first, stamp, given: found, found, steps: 0, fits: false })
    }

    /// How many trials have failed.
    pub fn misfits(&self) -> u32 {
        self.misfits
    }

    /// Whether the poses have just stopped fitting, although most of them fit.
    pub fn is_astray(&self) -> bool {
        self.misfits_in_a_row >= MISFITS_NEEDED
    }

    /// How the poses last differed from the sweeps, if they cannot be theirs.
    pub fn refusal(&self, is_end: bool) -> Option<Misfit> {
        let misfit = self.last_misfit.filter(|_| self.misfits >= MISFITS_NEEDED || is_end)?;
        // A small error takes some steps to show.
        let has_outlasted = |trial: &Trial| trial.fits && trial.steps >= misfit.steps;
        let fits = self.fits + u32::from(self.trial.as_ref().is_some_and(has_outlasted));
        (self.misfits > fits).then_some(misfit)
    }
}
