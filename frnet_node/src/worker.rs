//! The inference thread: takes waiting clouds, labels them and publishes the results in order.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use frnet_core::{Error, Segmentation};
use frnet_runtime::{InFlight, Stream};

use crate::diagnostics::{FrameTimes, Loss};
use crate::ego_box::EgoBox;
use crate::locking::lock;
use crate::outputs::Sink;
use crate::sensor::{Arrival, Sensor};
use crate::throttle::Throttle;
use crate::time::milliseconds;

/// A cloud that the engine has been given.
struct Submitted {
    /// Shared, since the engine reads the cloud while it takes this tag.
    arrival: Rc<Arrival>,
    started: Instant,
}

struct Lost(Loss, String);

impl From<Error> for Lost {
    fn from(error: Error) -> Self {
        match error {
            Error::Cloud(_) => Self(Loss::Unusable, format!("Cloud refused: {error}")),
            _ => Self(Loss::Failed, format!("Inference failed: {error}")),
        }
    }
}

pub struct Worker<'a, S> {
    sensor: &'a Sensor,
    ego_box: Option<&'a EgoBox>,
    in_flight: InFlight<'a, Submitted>,
    sink: S,
    /// One for each kind of loss, so that a flood of one hides no other.
    throttles: BTreeMap<Loss, Throttle>,
}

impl<'a, S: Sink> Worker<'a, S> {
    pub fn new(
        sensor: &'a Sensor,
        ego_box: Option<&'a EgoBox>,
        stream: &'a mut Stream,
        sink: S,
    ) -> Self {
        Self { sensor, ego_box, in_flight: stream.in_flight(), sink, throttles: BTreeMap::new() }
    }

    /// Returns once the queue is closed and the backend is idle.
    pub fn run(&mut self) {
        while let Some(arrival) = self.sensor.queue.pop() {
            self.work_from(arrival);
        }
    }

    /// Works until nothing is in flight. A cloud that already waits is prepared and uploaded while
    /// the device labels the one before it; a result never waits for a cloud to arrive.
    fn work_from(&mut self, first: Arrival) {
        let mut next = Some(first);
        loop {
            let oldest = self.in_flight.oldest().map(|frame| &*frame.arrival).or(next.as_ref());
            lock(&self.sensor.statuses).frames.working_on(oldest.map(|arrival| arrival.time));
            let outcome = if let Some(arrival) = next {
                self.submit(arrival)
            } else if let Some((frame, result)) = self.in_flight.finish() {
                result.map_err(Lost::from).and_then(|result| self.publish(&frame, result))
            } else {
                return;
            };
            if let Err(lost) = outcome {
                self.report(lost);
            }
            next = self.in_flight.has_room().then(|| self.sensor.queue.try_pop()).flatten();
        }
    }

    fn submit(&mut self, arrival: Arrival) -> Result<(), Lost> {
        let started = Instant::now();
        if !self.sink.is_wanted() {
            return Err(Lost(Loss::Unwanted, "Ignoring clouds: no output has a subscriber".into()));
        }
        self.check_age(&arrival)?;
        let frame_id = arrival.cloud.frame_id().to_string_lossy();
        let to_box = self.ego_box.map(|ego_box| ego_box.transform_from(&frame_id));
        let to_box = to_box.transpose()?;
        let arrival = Rc::new(arrival);
        let frame = Submitted { arrival: arrival.clone(), started };
        let submitted = self.in_flight.submit(&arrival.cloud.view(), to_box.as_ref(), frame);
        submitted.map_err(|(_, error)| error.into())
    }

    fn publish(&mut self, frame: &Submitted, result: Segmentation) -> Result<(), Lost> {
        let Submitted { arrival, started } = frame;
        let stages = result.times();
        let building = Instant::now();
        self.sink.build(&arrival.cloud, &result)?;
        self.in_flight.recycle(result);
        let postprocess = stages.postprocess + building.elapsed();

        self.check_age(arrival)?;
        self.sink
            .publish(&arrival.cloud, self.ego_box)
            .map_err(|error| Lost(Loss::Failed, format!("Publishing failed: {error}")))?;

        let times = FrameTimes {
            preprocess: milliseconds(stages.preprocess),
            inference: milliseconds(stages.inference),
            postprocess: milliseconds(postprocess),
            total: milliseconds(started.elapsed()),
            age: milliseconds(arrival.time.elapsed()),
        };
        lock(&self.sensor.statuses).published(times);
        if let Err(error) = self.sink.publish_times(&arrival.cloud, times) {
            log::debug!("Could not publish the timing topics: {error}");
        }
        Ok(())
    }

    fn check_age(&self, arrival: &Arrival) -> Result<(), Lost> {
        match self.sensor.max_age.filter(|max_age| arrival.time.elapsed() > *max_age) {
            Some(max_age) => Err(Lost(
                Loss::Late,
                format!("Withholding results older than max_age_ms ({})", milliseconds(max_age)),
            )),
            None => Ok(()),
        }
    }

    fn report(&mut self, Lost(loss, reason): Lost) {
        let now = Instant::now();
        // At shutdown the publishers go first, which is no fault.
        let is_fault = loss != Loss::Unwanted && !self.sensor.queue.is_closed();
        if is_fault && self.throttles.entry(loss).or_default().allows(&reason, now) {
            let level = if loss == Loss::Unusable { log::Level::Warn } else { log::Level::Error };
            self.sensor.log(level, &reason);
        }
        lock(&self.sensor.statuses).frames.lost(loss, &reason, now);
    }
}

#[cfg(test)]
mod tests;
