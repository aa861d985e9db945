//! Finds each sweep's pose from the sweeps before it, and says when it cannot.

mod registration;
mod surfaces;

use rustc_hash::FxHashSet;

use self::registration::{Fit, follow, polish, search};
use self::surfaces::Surfaces;
use crate::grid::floor;
use crate::pose::{Vector, widen};
use crate::trajectory::seconds;
use crate::{Break, Kind, Kinds, Pose, Sweep, Trajectory, Velocity};

/// One point is kept in each voxel of this many metres.
const THINNING: f64 = 0.25;
/// In metres. Nearer returns are likely from the vehicle itself.
const RANGES: std::ops::Range<f64> = 2.0..100.0;
const FEWEST_POINTS: usize = 200;
/// In metres and radians a second: how fast a drive may be going when it starts.
const TOP_SPEED: (f64, f64) = (45.0, 0.8);
/// In metres a second squared. Harder than any braking, with room for a pose's own error.
const TOP_ACCELERATION: f64 = 20.0;

/// What a fit must show to be believed. On real roads, right fits have a support over 0.015, a
/// sharpness over 2, an agreement over 0.45 and a familiarity over 0.8. Fits to another place have
/// an agreement under 0.3.
const LEAST_SUPPORT: f64 = 0.003;
const LEAST_SHARPNESS: f64 = 1.3;
const LEAST_AGREEMENT: f64 = 0.4;
const LEAST_FAMILIARITY: f64 = 0.6;
/// With this, the place is the right one, even if it does not pin the pose.
const GOOD_AGREEMENT: f64 = 0.6;

/// What odometry made of a sweep. A pose is that of the sweep's frame at its stamp, in the first
/// sweep's frame.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Found(Pose),
    /// Odometry starts afresh at this sweep, from its best guess of the pose.
    Lost(Pose, Break),
    /// The sweep has too few points. The next may still be matched with the one before.
    Skipped,
}

/// A sweep's thinned points.
struct Sample {
    origin: Vector,
    points: Vec<Vector>,
    /// The seconds from the sweep's middle to each point, if they are known.
    times: Vec<f64>,
    /// The seconds from the stamp to the sweep's middle. An error in the velocity does not move the
    /// pose at that time, so that is the pose which is fitted.
    middle: f64,
}

impl Sample {
    fn new(sweep: &Sweep, kinds: &Kinds) -> Self {
        let (origin, mut taken, mut last) = (widen(sweep.origin), FxHashSet::default(), None);
        let mut kept = vec![];
        for (index, &point) in sweep.points.iter().enumerate() {
            let offset = widen(point) - origin;
            let key = offset.map(|value| floor((value * THINNING.recip()) as f32));
            let key = (key.x, key.y, key.z);
            let is_new = last.replace(key) != Some(key);
            if is_new && RANGES.contains(&offset.norm()) && taken.insert(key) {
                kept.push(index);
            }
        }
        // Traffic would drag the poses along. Labels that call most of a scene traffic are wrong.
        let kind = |index: usize| sweep.labels.get(index).map(|&class| kinds.of(class));
        let stays =
            |&index: &usize| !kind(index).is_some_and(|k| k.is_movable() || k == Kind::Noise);
        if 2 * kept.iter().copied().filter(stays).count() > kept.len() {
            kept.retain(stays);
        }
        let time = |&index: &usize| {
            let time = *sweep.times.get(index)?;
            Some(if time.abs() < Velocity::LONGEST_SWEEP { f64::from(time) } else { 0.0 })
        };
        let times: Vec<f64> = kept.iter().filter_map(time).collect();
        let middle = times.iter().sum::<f64>() / times.len().max(1) as f64;
        Self {
            origin,
            points: kept.iter().map(|&index| widen(sweep.points[index])).collect(),
            times: times.iter().map(|time| time - middle).collect(),
            middle,
        }
    }

    fn deskewed(&self, velocity: &Velocity) -> Vec<Vector> {
        let mut points = self.points.clone();
        for (point, &time) in points.iter_mut().zip(&self.times) {
            *point = velocity.carry(*point, time);
        }
        points
    }
}

/// What is known since the last break.
struct Run {
    /// Where the rays start, in the sweeps' frame.
    origin: Vector,
    surfaces: Surfaces,
    /// The last sweep's stamp, the seconds from there to its middle, and its pose then.
    stamp: i64,
    middle: f64,
    pose: Pose,
    velocity: Velocity,
    /// The pose of the last sweep that was added to the surfaces.
    inserted_at: Pose,
    /// The first sweep, until a second has shown how fast it was moving.
    first: Option<Sample>,
}

impl Run {
    fn start(sample: Sample, stamp: i64, pose: Pose, up: Vector, velocity: Velocity) -> Self {
        let mut surfaces = Surfaces::new(up);
        let pose = pose * velocity.over(sample.middle);
        surfaces.insert(sample.deskewed(&velocity).into_iter().map(|point| pose.place(point)));
        let (origin, middle) = (sample.origin, sample.middle);
        Self {
            origin,
            surfaces,
            stamp,
            middle,
            pose,
            velocity,
            inserted_at: pose,
            first: Some(sample),
        }
    }

    fn advance(&mut self, sample: &Sample, stamp: i64) -> Result<Pose, Break> {
        let waited = seconds(self.stamp, stamp);
        if waited < 0.0 {
            return Err(Break::Backwards { seconds: -waited });
        } else if waited > Trajectory::LONGEST_GAP {
            return Err(Break::Gap { seconds: waited });
        }
        let elapsed = (waited + sample.middle - self.middle).max(0.01);
        let mut points = sample.deskewed(&self.velocity);
        let mut fit = self.register(&points, elapsed)?;
        let mut velocity = Velocity::between(&self.pose, &fit.pose, elapsed);
        if !sample.times.is_empty() {
            if let Some(first) = self.first.take() {
                let at_stamp = self.pose * self.velocity.over(self.middle).inverse();
                *self = Self::start(first, self.stamp, at_stamp, self.surfaces.up, velocity);
                fit.pose = self.pose * velocity.over(elapsed);
            }
            points = sample.deskewed(&velocity);
            fit = polish(&mut self.surfaces, &points, fit.pose);
            velocity = Velocity::between(&self.pose, &fit.pose, elapsed);
        }
        (self.stamp, self.middle, self.pose) = (stamp, sample.middle, fit.pose);
        (self.velocity, self.first) = (velocity, None);
        self.remember(&points);
        Ok(fit.pose * velocity.over(sample.middle).inverse())
    }

    fn register(&mut self, points: &[Vector], elapsed: f64) -> Result<Fit, Break> {
        let guess = self.pose * self.velocity.over(elapsed);
        let mut reach = ((TOP_SPEED.0 * elapsed).min(15.0), (TOP_SPEED.1 * elapsed).min(0.5));
        if self.first.is_none() {
            reach.0 = reach.0.min(0.5 + TOP_ACCELERATION * elapsed * elapsed);
            let fit = follow(&mut self.surfaces, points, guess);
            if self.verdict(&fit, points, &guess, reach.0).is_ok() {
                return Ok(fit);
            }
        }
        let fit = search(&mut self.surfaces, points, guess, reach);
        self.verdict(&fit, points, &guess, reach.0 + 1.0).map(|()| fit)
    }

    fn verdict(
        &mut self,
        fit: &Fit,
        points: &[Vector],
        guess: &Pose,
        reach: f64,
    ) -> Result<(), Break> {
        let is_near = (fit.pose.position() - guess.position()).norm() <= reach;
        let is_pinned = fit.support > LEAST_SUPPORT
            && fit.sharpness(&mut self.surfaces, points) > LEAST_SHARPNESS;
        if self.familiarity(fit, points) < LEAST_FAMILIARITY {
            return Err(Break::Mismatch);
        }
        match (is_pinned, fit.agreement) {
            (true, LEAST_AGREEMENT..) if is_near => Ok(()),
            (false, GOOD_AGREEMENT..) => Err(Break::Unconstrained),
            _ => Err(Break::Mismatch),
        }
    }

    /// Of the points near the sensor's height or above, the share that land where something was.
    /// Another street has the same ground, and some wall may fit, but the rest stands in the open.
    fn familiarity(&self, fit: &Fit, points: &[Vector]) -> f64 {
        let sensor = fit.pose.place(self.origin);
        let places = points.iter().step_by(8).map(|&point| fit.pose.place(point));
        let raised = places.filter(|place| (place - sensor).dot(&self.surfaces.up) > -0.5);
        let (known, all) = raised.fold((10.0, 10.0), |(known, all), place| {
            (known + f64::from(u8::from(self.surfaces.is_known(&place))), all + 1.0)
        });
        known / all
    }

    /// A vehicle that stands still adds nothing, so its pose cannot creep.
    fn remember(&mut self, points: &[Vector]) {
        let moved = self.inserted_at.inverse() * self.pose;
        let is_new = moved.metres() > 0.3 || moved.radians() > 0.03;
        if is_new || self.surfaces.insertions < 3 {
            let (rotation, position) = (self.pose.rotation(), self.pose.position());
            self.surfaces.insert(points.iter().map(|point| rotation * point + position));
            self.inserted_at = self.pose;
        }
    }
}

/// LiDAR odometry for one sensor. A [`Drive`](crate::Drive) runs it for the sweeps that ask.
pub struct Odometry {
    kinds: Kinds,
    run: Option<Run>,
}

impl Odometry {
    /// The points of classes that can move are left out.
    pub fn new(kinds: Kinds) -> Self {
        Self { kinds, run: None }
    }

    /// Takes the next sweep, whose `labels` may be empty here.
    pub fn step(&mut self, sweep: &Sweep) -> Step {
        let sample = Sample::new(sweep, &self.kinds);
        if sample.points.len() < FEWEST_POINTS || !sweep.has_origin() {
            return Step::Skipped;
        }
        let (step, pose, velocity) = match &mut self.run {
            None => (Step::Found(Pose::identity()), Pose::identity(), Velocity::default()),
            Some(run) => match run.advance(&sample, sweep.stamp) {
                Ok(pose) => return Step::Found(pose),
                Err(cause) => {
                    let waited =
                        seconds(run.stamp, sweep.stamp).clamp(0.0, Trajectory::LONGEST_GAP);
                    let guess = run.pose * run.velocity.over(waited - run.middle);
                    let kept = if cause == Break::Unconstrained {
                        run.velocity
                    } else {
                        Velocity::default()
                    };
                    (Step::Lost(guess, cause), guess, kept)
                }
            },
        };
        let up = pose.0.rotation * sweep.unit_up();
        self.run = Some(Run::start(sample, sweep.stamp, pose, up, velocity));
        step
    }

    /// Carries on from this sweep alone, which has this pose.
    pub(crate) fn restart(&mut self, sweep: &Sweep, stamp: i64, pose: Pose, velocity: Velocity) {
        let (sample, up) = (Sample::new(sweep, &self.kinds), pose.0.rotation * sweep.unit_up());
        self.run = Some(Run::start(sample, stamp, pose, up, velocity));
    }

    pub(crate) fn voxels(&self) -> usize {
        self.run.as_ref().map_or(0, |run| run.surfaces.len())
    }
}
