//! One sensor's inference thread: takes waiting clouds, labels them and publishes the results in
//! order.

mod places;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use frnet_core::{Error, Segmentation};
use frnet_runtime::{InFlight, MergePlacement, MergeTicket, Stream, Turn};

use self::places::Places;
use crate::diagnostics::{FrameTimes, Loss};
use crate::dispatcher::Arrival;
use crate::locking::lock;
use crate::outputs::Sink;
use crate::sensor::Sensor;
use crate::shared::Shared;
use crate::throttle::Throttle;
use crate::time::milliseconds;

const BLIND: &str = "the cloud has no usable points; check that the sensor is not covered, and \
                     that the crop box does not hold them all";

/// A cloud that is to be labelled.
struct Job {
    /// Shared, since the engine reads the cloud while it takes the job as its tag.
    arrival: Rc<Arrival>,
    /// Its place in a merged cloud, until the merger has been told what became of it.
    ticket: Option<MergeTicket>,
    in_merged: Option<MergePlacement>,
    started: Instant,
}

struct Lost(Loss, String);

impl Lost {
    fn missed_merge() -> Self {
        let reason = "Dropping clouds whose merged cloud has gone out without them; \
                      check this sensor's clock and speed, or raise merge.timeout_ms";
        Self(Loss::Unmerged, reason.into())
    }
}

impl From<Error> for Lost {
    fn from(error: Error) -> Self {
        match error {
            Error::Cloud(_) => Self(Loss::Unusable, format!("Cloud refused: {error}")),
            _ => Self(Loss::Failed, format!("Inference failed: {error}")),
        }
    }
}

pub struct Worker<'a, S> {
    shared: &'a Shared,
    index: usize,
    sensor: &'a Sensor,
    in_flight: InFlight<'a, Job>,
    sink: S,
    /// One for each kind of loss, so that a flood of one hides no other.
    throttles: BTreeMap<Loss, Throttle>,
    /// Logged when the `segmented` cloud is first wanted.
    segmented_warning: Option<String>,
}

impl<'a, S: Sink> Worker<'a, S> {
    /// `index` is the sensor's place in `shared`.
    pub fn new(shared: &'a Shared, index: usize, stream: &'a mut Stream, sink: S) -> Self {
        let sensor = &shared.sensors[index];
        let in_flight = stream.in_flight();
        let segmented_warning = in_flight.settings().segmented_warning();
        Self {
            shared,
            index,
            sensor,
            in_flight,
            sink,
            throttles: BTreeMap::new(),
            segmented_warning,
        }
    }

    /// Returns once the dispatcher is closed and the backend is idle.
    pub fn run(&mut self) {
        while let Some(turn) = self.shared.dispatcher.wait_for_turn(self.index) {
            self.work_from(turn);
        }
    }

    /// Works until nothing is in flight. A cloud that already waits is prepared and uploaded while
    /// the device labels the one before it; a result never waits for a cloud or its transforms.
    fn work_from(&mut self, first: Turn<Arrival>) {
        let mut next = self.job_for(first);
        loop {
            let oldest = self.in_flight.oldest().or(next.as_ref());
            lock(&self.sensor.statuses).frames.working_on(oldest.map(|job| job.arrival.received));
            let is_idle = self.in_flight.oldest().is_none();
            let is_placed = |job: &mut Job| !self.places(job, Instant::now()).may_improve();
            if let Some(job) = next.take_if(|job| is_idle || is_placed(job)) {
                self.submit(job);
            } else if let Some((mut job, result)) = self.in_flight.finish() {
                let outcome = result.map_err(Lost::from).and_then(|r| self.publish(&mut job, r));
                if let Err(lost) = outcome {
                    self.give_up(job, lost);
                }
            } else {
                return;
            }
            if next.is_none() && self.in_flight.has_room() {
                next = self.shared.dispatcher.try_turn(self.index).and_then(|t| self.job_for(t));
            }
        }
    }

    fn job_for(&self, turn: Turn<Arrival>) -> Option<Job> {
        let Turn::Label(arrival, ticket) = turn else {
            self.sensor.count_superseded();
            return None;
        };
        Some(Job { arrival: Rc::new(arrival), ticket, in_merged: None, started: Instant::now() })
    }

    fn places(&self, job: &Job, deadline: Instant) -> Places {
        let frames = &self.in_flight.settings().frames;
        let merge = job.ticket.map(|_| &self.shared.merge);
        let find = |buffer: &_| Places::find(buffer, &job.arrival.cloud, frames, merge);
        self.shared.transforms.look_up(deadline, find, Places::may_improve)
    }

    fn submit(&mut self, mut job: Job) {
        let placement = match self.admit(&mut job) {
            Ok(placement) => placement,
            Err(lost) => return self.give_up(job, lost),
        };
        let arrival = job.arrival.clone();
        let is_for_segmented = job.ticket.is_some() && arrival.needs_entropy;
        if let Some(warning) = self.segmented_warning.take_if(|_| is_for_segmented) {
            log::warn!("{warning}");
        }
        self.in_flight.keep_entropy(is_for_segmented);
        self.in_flight.keep_interpolated(self.sink.wants_interpolated());
        // A wait for transforms adds to the result's age, but is not processing time.
        job.started = Instant::now();
        if let Err((job, error)) = self.in_flight.submit(&arrival.cloud.view(), placement, job) {
            self.give_up(job, error.into());
        }
    }

    /// Checks that the cloud is worth labelling, and finds where it is.
    fn admit(&self, job: &mut Job) -> Result<frnet_core::Placement, Lost> {
        let is_wanted = self.sink.is_wanted();
        if !is_wanted && job.ticket.is_none() {
            let unwanted = "Ignoring clouds: no output has a subscriber";
            return Err(match job.arrival.missed_merge {
                true => Lost::missed_merge(),
                false => Lost(Loss::Unwanted, unwanted.into()),
            });
        }
        let places = self.places(job, job.arrival.taken + self.sensor.tf_timeout);
        self.check_age(&job.arrival)?;
        let placement = places.for_network()?;
        match places.in_merged.transpose() {
            Ok(in_merged) => job.in_merged = in_merged,
            Err(missing) if is_wanted => self.leave_out_of_merge(job, &missing.to_string()),
            Err(missing) => return Err(Error::Cloud(missing.to_string()).into()),
        }
        Ok(placement)
    }

    fn publish(&mut self, job: &mut Job, result: Segmentation) -> Result<(), Lost> {
        // An empty output would say that the way is clear.
        if result.sources().is_empty() {
            self.in_flight.recycle(result);
            return Err(Error::Cloud(BLIND.into()).into());
        }
        let arrival = job.arrival.clone();
        let stages = result.times();
        lock(&self.sensor.statuses).pose_warning = result.pose_warning().map(Into::into);
        let building = Instant::now();
        // The merged clouds come first, so that a fault in the sensor's own does not reach them.
        let missed_merge = !self.contribute(job, &result)?;
        self.sink.build(&arrival.cloud, &result)?;
        self.in_flight.recycle(result);
        let postprocess = stages.postprocess + building.elapsed();

        if missed_merge && !self.sink.is_wanted() {
            return Err(Lost::missed_merge());
        }
        self.check_age(&arrival)?;
        self.sink
            .publish(&arrival.cloud)
            .map_err(|error| Lost(Loss::Failed, format!("Publishing failed: {error}")))?;

        let times = FrameTimes {
            preprocess: milliseconds(stages.preprocess),
            inference: milliseconds(stages.inference),
            postprocess: milliseconds(postprocess),
            total: milliseconds(job.started.elapsed()),
            age: milliseconds(arrival.received.elapsed()),
        };
        lock(&self.sensor.statuses).published(times);
        if let Err(error) = self.sink.publish_times(&arrival.cloud, times) {
            log::debug!("Could not publish the timing topics: {error}");
        }
        Ok(())
    }

    /// Hands the labels to the merger, if it asked for them. False if they come too late.
    fn contribute(&self, job: &mut Job, result: &Segmentation) -> Result<bool, Lost> {
        let Some((ticket, place)) = job.ticket.zip(job.in_merged.take()) else { return Ok(true) };
        let contribution = place.contribution(&job.arrival.cloud.view(), result)?;
        self.check_age(&job.arrival)?;
        job.ticket = None;
        Ok(self.shared.dispatcher.labelled(ticket, contribution, job.arrival.received))
    }

    fn check_age(&self, arrival: &Arrival) -> Result<(), Lost> {
        match self.sensor.max_age.filter(|max_age| arrival.received.elapsed() > *max_age) {
            Some(max_age) => Err(Lost(
                Loss::Late,
                format!("Withholding results older than max_age_ms ({})", milliseconds(max_age)),
            )),
            None => Ok(()),
        }
    }

    fn leave_out_of_merge(&self, job: &mut Job, reason: &str) {
        if let Some(ticket) = job.ticket.take() {
            lock(&self.shared.merge_status).left_out(self.index, reason, Instant::now());
            self.shared.dispatcher.lost(ticket, reason);
        }
    }

    fn give_up(&mut self, mut job: Job, Lost(loss, reason): Lost) {
        self.leave_out_of_merge(&mut job, &reason);
        let now = Instant::now();
        // At shutdown the publishers go first, which is no fault.
        let is_fault = loss != Loss::Unwanted && !self.shared.dispatcher.is_closed();
        if is_fault && self.throttles.entry(loss).or_default().allows(&reason, now) {
            let is_error = matches!(loss, Loss::Failed | Loss::Late);
            self.sensor.log(if is_error { log::Level::Error } else { log::Level::Warn }, &reason);
        }
        lock(&self.sensor.statuses).frames.lost(loss, &reason, now);
    }
}

#[cfg(test)]
mod tests;
