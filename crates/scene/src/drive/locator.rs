//! Gives each sweep its pose, removes the motion within it, and finds the breaks.

use std::collections::{BTreeMap, VecDeque};

use super::fit::FitCheck;
use super::options::{MOST_WAITING, Options};
use super::skew::SkewWatch;
use crate::pose::widen;
use crate::trajectory::seconds;
use crate::{
    Break, Finished, Kinds, Location, Odometry, Pose, Skew, Step, Sweep, Trajectory, Velocity,
};

/// In nanoseconds: the time between sweeps whose stamps do not tell.
const USUAL_PERIOD: i64 = 100_000_000;
/// In metres a second. Given poses that move faster have jumped.
const TOP_SPEED: f64 = 120.0;

#[derive(Default)]
struct Sensor {
    /// The last stamp as it came, and as it was used.
    stamps: Option<(i64, i64)>,
    given: Trajectory,
    /// Where its rays last started, in the world.
    origin: Option<crate::pose::Vector>,
}

pub(super) struct Locator<T> {
    odometry: Odometry,
    found: Trajectory,
    sensors: BTreeMap<u16, Sensor>,
    /// Sweeps that need a later pose, and those behind them.
    waiting: VecDeque<Finished<T>>,
    pub(super) ready: VecDeque<Finished<T>>,
    part: u32,
    /// By sensor. They outlast a break.
    skews: BTreeMap<u16, SkewWatch>,
    checked_sensor: Option<u16>,
    pub(super) fit: FitCheck,
}

impl<T> Locator<T> {
    pub(super) fn new(kinds: Kinds, options: &Options) -> Self {
        let (found, sensors, waiting, ready, part, skews) = Default::default();
        let (odometry, fit) = (Odometry::new(kinds.clone()), FitCheck::new(kinds, options));
        let checked_sensor = options.checked_sensor;
        Self { odometry, found, sensors, waiting, ready, part, skews, checked_sensor, fit }
    }

    pub(super) fn push(&mut self, mut sweep: Sweep, tag: T) {
        let sensor = self.sensors.entry(sweep.sensor).or_default();
        let stamp = match sensor.stamps {
            Some((came, used)) if came == sweep.stamp => used.saturating_add(USUAL_PERIOD),
            Some((came, used)) if came < sweep.stamp => sweep.stamp.max(used.saturating_add(1)),
            _ => sweep.stamp,
        };
        let came = std::mem::replace(&mut sweep.stamp, stamp);
        let mut skew = Skew::Untouched;
        if !sweep.times.is_empty()
            && self.skews.entry(sweep.sensor).or_default().is_deskewed(&sweep)
        {
            (sweep.times, skew) = (vec![], Skew::CameRemoved);
        }
        let (pose, after_break) = self.locate(&sweep);
        sweep.stamp = came;
        if after_break.is_some() {
            self.flush();
            self.sensors.clear();
            self.found = Trajectory::default();
            // Given poses stay in their world, whatever they do.
            self.part += u32::from(sweep.location == Location::Odometry);
        }
        let sensor = self.sensors.entry(sweep.sensor).or_default();
        sensor.stamps = Some((came, stamp));
        if let Some(pose) = pose {
            sensor.origin = Some(pose.place(widen(sweep.origin)));
            let is_found = sweep.location == Location::Odometry;
            let trajectory = if is_found { &mut self.found } else { &mut sensor.given };
            trajectory.insert(stamp, pose);
            trajectory.keep_last(2 * MOST_WAITING);
        }
        let (part, (instances, objects, doubt)) = (self.part, Default::default());
        let located = Finished {
            tag,
            sweep,
            stamp,
            instances,
            objects,
            pose,
            part,
            after_break,
            skew,
            doubt,
        };
        self.waiting.push_back(located);
        while self.waiting.front().is_some_and(|first| !self.must_wait(first, stamp)) {
            self.release();
        }
    }

    /// The sweep's pose if it is known at once, and any break before the sweep.
    fn locate(&mut self, sweep: &Sweep) -> (Option<Pose>, Option<Break>) {
        match sweep.location {
            Location::Given(pose) => {
                let sensor = &self.sensors[&sweep.sensor];
                let cause =
                    sensor.given.last().zip(sensor.origin).and_then(|((stamp, _), origin)| {
                        let waited = seconds(stamp, sweep.stamp);
                        let metres = (pose.place(widen(sweep.origin)) - origin).norm();
                        if waited < 0.0 {
                            return Some(Break::Backwards { seconds: -waited });
                        }
                        (metres > 1.0 + TOP_SPEED * waited).then_some(Break::Jump { metres })
                    });
                let is_checked = self.checked_sensor == Some(sweep.sensor);
                let slip = is_checked.then(|| self.fit.observe(sweep, pose)).flatten();
                (Some(pose), slip.or(cause))
            }
            Location::Odometry => match self.odometry.step(sweep) {
                Step::Found(pose) => (Some(pose), None),
                Step::Lost(pose, cause) => (Some(pose), Some(cause)),
                Step::Skipped => (None, None),
            },
            Location::Mounted(_) | Location::Unknown => (None, None),
        }
    }

    /// The poses that a sweep's frame follows, and its pose in the frame that they are of.
    fn carrier(&self, sweep: &Sweep) -> Option<(&Trajectory, Pose)> {
        match sweep.location {
            Location::Given(_) => Some((&self.sensors.get(&sweep.sensor)?.given, Pose::identity())),
            Location::Odometry => Some((&self.found, Pose::identity())),
            Location::Mounted(mount) => Some((&self.found, mount)),
            Location::Unknown => None,
        }
    }

    fn must_wait(&self, first: &Finished<T>, now: i64) -> bool {
        let Some((trajectory, _)) = self.carrier(&first.sweep) else { return false };
        let needs_next = first.pose.is_none() || !first.sweep.times.is_empty();
        // A sweep from before the first pose needs two to be placed.
        let has_next = trajectory.last().is_some_and(|(last, _)| last > first.stamp)
            && trajectory.at(first.stamp).is_some();
        let may_come = seconds(first.stamp, now).abs() <= Trajectory::LONGEST_GAP;
        needs_next && !has_next && may_come && self.waiting.len() < MOST_WAITING
    }

    fn release(&mut self) {
        let Some(mut first) = self.waiting.pop_front() else { return };
        if let Some((trajectory, mount)) = self.carrier(&first.sweep) {
            // A lone pose has no velocity to continue it with, but serves for sweeps of its time.
            let lone = trajectory.last().filter(|last| seconds(last.0, first.stamp).abs() < 0.01);
            let between = || trajectory.at(first.stamp).or(lone.map(|(_, pose)| pose));
            first.pose = first.pose.or_else(|| Some(between()? * mount));
            if let Some(velocity) = trajectory.velocity(first.stamp, &mount)
                && !first.sweep.times.is_empty()
            {
                first.skew = self.deskew(&mut first.sweep, velocity);
            }
        }
        self.ready.push_back(first);
    }

    fn deskew(&mut self, sweep: &mut Sweep, velocity: Velocity) -> Skew {
        if self.skews.entry(sweep.sensor).or_default().is_deskewed_at(sweep, &velocity) {
            sweep.times = vec![];
            self.disregard_times(sweep.sensor, velocity);
            return Skew::CameRemoved;
        }
        let mut times = std::mem::take(&mut sweep.times);
        // A missing return must stay where it can be told from a measured one.
        for (point, time) in sweep.points.iter().zip(&mut times) {
            if *point == [0.0; 3] || *point == sweep.origin {
                *time = 0.0;
            }
        }
        velocity.deskew(&mut sweep.points, &times);
        Skew::Removed
    }

    /// Odometry has used a sensor's times so far, and what it remembers is bent by them.
    fn disregard_times(&mut self, sensor: u16, velocity: Velocity) {
        if self.checked_sensor == Some(sensor) {
            self.fit.restart();
        }
        for later in self.waiting.iter_mut().filter(|later| later.sweep.sensor == sensor) {
            (later.sweep.times, later.skew) = (vec![], Skew::CameRemoved);
            if let (Location::Odometry, Some(pose)) = (later.sweep.location, later.pose) {
                self.odometry.restart(&later.sweep, later.stamp, pose, velocity);
            }
        }
    }

    pub(super) fn flush(&mut self) {
        while !self.waiting.is_empty() {
            self.release();
        }
    }

    pub(super) fn held(&self) -> usize {
        let points = self.waiting.iter().map(|located| located.sweep.points.len());
        points.sum::<usize>() + self.odometry.voxels()
    }
}
