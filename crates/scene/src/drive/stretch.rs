//! The sweeps between two breaks, and all that they share.

use std::collections::VecDeque;
use std::f64::consts::PI;

use nalgebra::UnitQuaternion;

use super::options::{MOST_WAITING, Options};
use crate::objects::{Claim, Tracker};
use crate::pose::Vector;
use crate::rays::Views;
use crate::trajectory::seconds;
use crate::votes::{Ballot, Votes};
use crate::{Finished, Kind, Kinds, Map, Pose, Result, Sweep};

/// How many seconds a sweep waits for later votes, and then again for later sightings.
const LOOK_AHEAD: f64 = 1.0;

/// What outlasts a break.
pub(super) struct Outputs<T> {
    pub(super) kinds: Kinds,
    pub(super) options: Options,
    pub(super) map: Option<Map>,
    pub(super) last_id: u32,
    pub(super) finished: Vec<Finished<T>>,
}

struct Waiting<T> {
    located: Finished<T>,
    /// In seconds since the stretch began.
    time: f64,
    /// `None` for a sweep without a pose.
    ballot: Option<Ballot>,
    claims: Vec<Claim>,
}

pub(super) struct Stretch<T> {
    /// Turns the world so that z is up, which objects and rays need.
    level: Option<Pose>,
    first_stamp: Option<i64>,
    now: f64,
    votes: Votes,
    views: Views,
    tracker: Tracker,
    voting: VecDeque<Waiting<T>>,
    tracking: VecDeque<Waiting<T>>,
}

/// A world whose z is nearly up is taken as level, since it knows better than a sweep on a slope.
fn levelling(up: Vector) -> Pose {
    let mut level = Pose::identity();
    if up.z < 10_f64.to_radians().cos() {
        let over = UnitQuaternion::from_euler_angles(PI, 0.0, 0.0);
        level.0.rotation = UnitQuaternion::rotation_between(&up, &Vector::z()).unwrap_or(over);
    }
    level
}

impl<T> Stretch<T> {
    pub(super) fn new(options: &Options) -> Self {
        let (level, first_stamp, votes, views, voting, tracking) = Default::default();
        let tracker = Tracker::new(options.vote);
        Self { level, first_stamp, now: 0.0, votes, views, tracker, voting, tracking }
    }

    pub(super) fn push(&mut self, located: Finished<T>, outputs: &mut Outputs<T>) -> Result<()> {
        let time = seconds(*self.first_stamp.get_or_insert(located.stamp), located.stamp);
        self.now = self.now.max(time);
        let Options { vote, objects, map, .. } = outputs.options;
        let sweep = &located.sweep;

        let pose =
            located.pose.filter(|_| sweep.has_origin() && (vote || objects || map.is_some()));
        let ballot = pose.map(|pose| {
            let up = pose.0.rotation * sweep.unit_up();
            let level = *self.level.get_or_insert_with(|| levelling(up));
            let (ballot, free) = self.votes.cast(sweep, &(level * pose), time, &outputs.kinds);
            self.views.0.push_back(free);
            ballot
        });
        self.voting.push_back(Waiting { located, time, ballot, claims: vec![] });

        let is_due = |queue: &VecDeque<Waiting<T>>, waited: f64| {
            queue.len() > MOST_WAITING || queue.front().is_some_and(|first| first.time <= waited)
        };
        while is_due(&self.voting, self.now - LOOK_AHEAD) {
            self.track_next(outputs);
        }
        while is_due(&self.tracking, self.now - 2.0 * LOOK_AHEAD) {
            self.finish_next(outputs)?;
        }
        let oldest = self.tracking.front().or(self.voting.front());
        let oldest = oldest.map_or(self.now, |first| first.time);
        self.votes.forget(self.voting.len() + self.tracking.len());
        self.views.forget(oldest, 3 * MOST_WAITING);
        self.tracker.forget(oldest, 3 * MOST_WAITING);
        Ok(())
    }

    pub(super) fn finish(mut self, outputs: &mut Outputs<T>) -> Result<()> {
        while !self.voting.is_empty() {
            self.track_next(outputs);
        }
        while !self.tracking.is_empty() {
            self.finish_next(outputs)?;
        }
        Ok(())
    }

    fn track_next(&mut self, outputs: &Outputs<T>) {
        let Some(mut waiting) = self.voting.pop_front() else { return };
        let Outputs { kinds, options, .. } = outputs;
        if let Some(ballot) = &mut waiting.ballot {
            let sweep = &waiting.located.sweep;
            if options.vote {
                self.votes.decide(ballot, kinds);
            } else {
                ballot.trust(sweep, kinds);
            }
            waiting.claims =
                self.tracker.follow(ballot, (waiting.time, sweep.sensor), &self.views, kinds);
        }
        self.tracking.push_back(waiting);
    }

    fn finish_next(&mut self, outputs: &mut Outputs<T>) -> Result<()> {
        let Some(Waiting { located: mut done, time, ballot, claims }) = self.tracking.pop_front()
        else {
            return Ok(());
        };
        let Finished { sweep, instances, objects, doubt, pose, part, .. } = &mut done;
        let Outputs { kinds, options, map, last_id, finished } = outputs;
        doubt.low_confidence = low_confidence(sweep, kinds);
        if let (Some(mut ballot), Some(pose), Some(level)) = (ballot, *pose, self.level) {
            let frames = (level.inverse(), pose.inverse());
            *objects = self.tracker.settle(&claims, time, &mut ballot, frames, kinds, last_id);
            if options.vote {
                doubt.disagreement = ballot.relabel(sweep, kinds);
            }
            if options.objects {
                *instances = ballot.instances(sweep, kinds, objects);
            }
            if let Some(map) = map {
                let earlier = self.views.around(time, sweep.sensor, &[-0.2, -0.4, -0.7, -1.0]);
                let view = self.views.at(time, sweep.sensor);
                map.add((sweep, &ballot), &pose, *part, &level, view, &earlier)?;
            }
        }
        objects.retain(|object| object.points > 0);
        if options.objects {
            instances.resize(sweep.points.len(), 0);
        }
        finished.push(done);
        Ok(())
    }

    pub(super) fn held(&self) -> usize {
        let waiting = self.voting.iter().chain(&self.tracking);
        let points: usize = waiting.map(|waiting| waiting.located.sweep.points.len()).sum();
        points + self.votes.len() + self.views.0.len() + self.tracker.sightings()
    }
}

fn low_confidence(sweep: &Sweep, kinds: &Kinds) -> f32 {
    let (mut sum, mut count) = (0.0, 0.0);
    for (index, &class) in sweep.labels.iter().enumerate() {
        if kinds.of(class) != Kind::Unlabelled {
            (sum, count) = (sum + f64::from(1.0 - sweep.score(index)), count + 1.0);
        }
    }
    (sum / f64::max(count, 1.0)) as f32
}
