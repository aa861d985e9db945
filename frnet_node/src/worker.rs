//! The inference thread: takes waiting clouds, labels them and publishes the results in order.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use frnet_core::{Error, Pipeline};

use crate::diagnostics::{FrameTimes, Loss, Statuses, milliseconds};
use crate::ego_box::EgoBox;
use crate::lock;
use crate::logging::Throttle;
use crate::native_cloud::InputCloud;
use crate::outputs::Sink;
use crate::queue::Queue;

/// What the spin thread and the inference thread have in common.
pub struct Shared {
    pub queue: Queue<Arrival>,
    pub ego_box: Option<EgoBox>,
    pub statuses: Mutex<Statuses>,
    pub max_age: Option<Duration>,
}

pub struct Arrival {
    cloud: InputCloud,
    time: Instant,
}

impl Shared {
    pub fn receive(&self, cloud: InputCloud) {
        let time = Instant::now();
        lock(&self.statuses).frames.received(time);
        if self.queue.push(Arrival { cloud, time }).is_some() {
            let reason = "Dropping clouds that arrive faster than they are labelled; \
                          for replay, raise queue_depth or lower the rate";
            lock(&self.statuses).frames.lost(Loss::Superseded, reason, time);
        }
    }
}

/// A cloud that the backend has started on.
struct Submitted {
    arrival: Arrival,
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
    shared: &'a Shared,
    pipeline: &'a mut Pipeline,
    sink: S,
    /// In step with the pipeline's own frames.
    in_flight: VecDeque<Submitted>,
    throttle: Throttle,
}

impl<'a, S: Sink> Worker<'a, S> {
    pub fn new(shared: &'a Shared, pipeline: &'a mut Pipeline, sink: S) -> Self {
        Self { shared, pipeline, sink, in_flight: VecDeque::new(), throttle: Throttle::default() }
    }

    /// Returns once the queue is closed and the backend is idle.
    pub fn run(&mut self) {
        while let Some(arrival) = self.shared.queue.pop() {
            self.work_from(arrival);
        }
    }

    /// Works until nothing is in flight. A cloud that already waits is prepared and uploaded while
    /// the device labels the one before it; a result never waits for a cloud to arrive.
    fn work_from(&mut self, first: Arrival) {
        let mut next = Some(first);
        loop {
            let oldest = self.in_flight.front().map(|frame| &frame.arrival).or(next.as_ref());
            lock(&self.shared.statuses).frames.working_on(oldest.map(|arrival| arrival.time));
            let outcome = if let Some(arrival) = next {
                self.submit(arrival)
            } else if let Some(frame) = self.in_flight.pop_front() {
                self.finish(&frame)
            } else {
                return;
            };
            if let Err(lost) = outcome {
                self.report(lost);
            }
            let has_room = self.in_flight.len() < self.pipeline.depth();
            next = has_room.then(|| self.shared.queue.try_pop()).flatten();
        }
    }

    fn submit(&mut self, arrival: Arrival) -> Result<(), Lost> {
        let started = Instant::now();
        if !self.sink.is_wanted() {
            return Err(Lost(Loss::Unwanted, "Ignoring clouds: no output has a subscriber".into()));
        }
        self.check_age(&arrival)?;
        let frame_id = arrival.cloud.header().frame_id;
        let to_box = self.shared.ego_box.as_ref().map(|ego_box| ego_box.transform_from(&frame_id));
        self.pipeline.submit(&arrival.cloud.view(), to_box.transpose()?.as_ref())?;
        self.in_flight.push_back(Submitted { arrival, started });
        Ok(())
    }

    fn finish(&mut self, Submitted { arrival, started }: &Submitted) -> Result<(), Lost> {
        let result = self.pipeline.finish()?;
        let (stages, building) = (result.times(), Instant::now());
        self.sink.build(&arrival.cloud, result)?;
        let postprocess = stages.postprocess + building.elapsed();

        self.check_age(arrival)?;
        self.sink
            .publish(&arrival.cloud, self.shared.ego_box.as_ref())
            .map_err(|error| Lost(Loss::Failed, format!("Publishing failed: {error}")))?;

        let times = FrameTimes {
            preprocess: milliseconds(stages.preprocess),
            inference: milliseconds(stages.inference),
            postprocess: milliseconds(postprocess),
            total: milliseconds(started.elapsed()),
            age: milliseconds(arrival.time.elapsed()),
        };
        lock(&self.shared.statuses).published(times);
        if let Err(error) = self.sink.publish_times(&arrival.cloud, times) {
            log::debug!("Could not publish the timing topics: {error}");
        }
        Ok(())
    }

    fn check_age(&self, arrival: &Arrival) -> Result<(), Lost> {
        match self.shared.max_age.filter(|max_age| arrival.time.elapsed() > *max_age) {
            Some(max_age) => Err(Lost(
                Loss::Late,
                format!("Withholding results older than max_age_ms ({})", milliseconds(max_age)),
            )),
            None => Ok(()),
        }
    }

    fn report(&mut self, Lost(loss, reason): Lost) {
        // At shutdown the publishers go first, which is no fault.
        if loss != Loss::Unwanted && !self.shared.queue.is_closed() && self.throttle.allows(&reason)
        {
            let level = if loss == Loss::Unusable { log::Level::Warn } else { log::Level::Error };
            log::log!(level, "{reason}");
        }
        lock(&self.shared.statuses).frames.lost(loss, &reason, Instant::now());
    }
}

#[cfg(test)]
mod tests;
