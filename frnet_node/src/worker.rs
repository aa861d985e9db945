//! One sensor's inference thread: publishes its results, and reports what else became of its clouds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use frnet_runtime::{Event, Labelled, LiveHost, LiveSensor, Notice, Refusal, Refused, Stream};

use crate::native_cloud::InputCloud;
use crate::outputs::Sink;
use crate::sensor::SensorState;
use crate::shared::Shared;
use crate::status::{FrameTimes, Loss, Lost};
use crate::throttle::Throttle;
use crate::time::milliseconds;

struct Host<'a, S> {
    sensor: &'a SensorState,
    sink: S,
}

impl<S: Sink> LiveHost for Host<'_, S> {
    fn is_wanted(&self) -> bool {
        self.sink.is_wanted()
    }

    fn wants_interpolated(&self) -> bool {
        self.sink.wants_interpolated()
    }

    fn working_on(&self, received: Option<Instant>) {
        self.sensor.statuses.lock().frames.working_on(received);
    }

    fn explain(refusal: &Refusal) -> String {
        Lost::from(refusal.clone()).reason
    }
}

pub struct Worker<'a, S> {
    shared: &'a Shared,
    live: LiveSensor<'a, Arc<InputCloud>, Host<'a, S>>,
    /// One for each kind of loss, so that a flood of one hides no other.
    throttles: BTreeMap<Loss, Throttle>,
}

impl<'a, S: Sink> Worker<'a, S> {
    /// `index` is the sensor's place in `shared`.
    pub fn new(shared: &'a Shared, index: usize, stream: Stream, sink: S) -> Self {
        let sensor = &shared.sensors[index];
        let live = shared.vehicle.sensor(index, stream, sensor.limits, Host { sensor, sink });
        Self { shared, live, throttles: BTreeMap::new() }
    }

    /// Returns once the vehicle is closed and the backend is idle.
    pub fn run(&mut self) {
        while let Some(event) = self.live.wait() {
            self.handle(event);
        }
    }

    fn handle(&mut self, event: Event<Arc<InputCloud>>) {
        let (outcome, result) = match event {
            Event::Labelled(labelled) => (self.publish(&labelled), Some(labelled.result)),
            Event::Refused(Refused { cause, result, .. }) => (Err(cause.into()), result),
            Event::Notice { sensor, notice } => return self.note(sensor, notice),
            Event::Merged(_) => return,
        };
        if let Some(result) = result {
            let mut statuses = self.live.host.sensor.statuses.lock();
            // A cloud in a map's coordinates is blind, and this tells why.
            statuses.pose_warning = result.pose_warning().map(Into::into);
            if let usable @ 1.. = result.sources().len() {
                statuses.frames.labelled(usable, result.scan().input_points(), Instant::now());
            }
            drop(statuses);
            self.live.recycle(result);
        }
        if let Err(lost) = outcome {
            self.report(lost);
        }
    }

    fn publish(&mut self, labelled: &Labelled<Arc<InputCloud>>) -> Result<(), Lost> {
        let Labelled { sweep, result, received, started, .. } = labelled;
        let stages = result.times();
        let building = Instant::now();
        self.live.host.sink.build(sweep, result).map_err(Refusal::from)?;
        let postprocess = stages.postprocess + labelled.merging + building.elapsed();

        if labelled.missed_merge && !self.live.host.is_wanted() {
            return Err(Refusal::MissedMerge.into());
        }
        self.live.check_age(*received)?;
        let Host { sensor, sink } = &mut self.live.host;
        sink.publish(sweep).map_err(|error| Lost {
            loss: Loss::Failed,
            reason: format!("Publishing failed: {error}"),
        })?;

        let times = FrameTimes {
            preprocess: milliseconds(stages.preprocess),
            inference: milliseconds(stages.inference),
            postprocess: milliseconds(postprocess),
            total: milliseconds(started.elapsed()),
            age: milliseconds(received.elapsed()),
        };
        sensor.statuses.lock().published(times);
        if let Err(error) = sink.publish_times(sweep, times) {
            log::debug!("Could not publish the timing topics: {error}");
        }
        Ok(())
    }

    fn note(&self, sensor: usize, notice: Notice) {
        let reason = match notice {
            Notice::NoMergeTransform(missing) => missing.to_string(),
            Notice::LeftOut(refusal) => Lost::from(refusal).reason,
            // The merged cloud has reported the one, and the node refuses the other.
            Notice::TooLateToMerge | Notice::Uncropped { .. } => return,
        };
        self.shared.merge_status.lock().left_out(sensor, &reason, Instant::now());
    }

    fn report(&mut self, Lost { loss, reason }: Lost) {
        let sensor = self.live.host.sensor;
        let now = Instant::now();
        // The monitor logs overload. At shutdown the publishers go first, which is no fault.
        let is_fault =
            !matches!(loss, Loss::Unwanted | Loss::Superseded) && !self.shared.vehicle.is_closed();
        if is_fault && self.throttles.entry(loss).or_default().allows(&reason, now) {
            let is_error = matches!(loss, Loss::Failed | Loss::Late);
            sensor.log(if is_error { log::Level::Error } else { log::Level::Warn }, &reason);
        }
        sensor.statuses.lock().frames.lost(loss, &reason, now);
    }
}

#[cfg(test)]
mod tests;
