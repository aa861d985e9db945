//! A vehicle whose sweeps come whether or not there is time for them. It drops what it cannot keep
//! up with, and each sensor has a thread, so that one's wait never holds up another.

use std::sync::Arc;
use std::time::{Duration, Instant};

use frnet_core::{Segmentation, TransformBuffer};
use parking_lot::{Condvar, Mutex};

use super::junction::{Arrival, Junction, Traffic};
use super::lane::{Events, Lane};
use super::places::Places;
use super::{AsSweep, Demand, Event, MergeSettings, Merged, Refusal, Turn};
use crate::Stream;

/// The part that all threads share. Any of them may push sweeps and add transforms.
pub struct LiveVehicle<T> {
    junction: Arc<Junction<T>>,
    opened: Instant,
    /// By sensor.
    sweep_waits: Vec<Condvar>,
    transforms: Mutex<TransformBuffer>,
    transforms_changed: Condvar,
}

/// How long one sensor's sweeps may take.
#[derive(Clone, Copy, Debug)]
pub struct LiveLimits {
    /// For a transform to come.
    pub tf_timeout: Duration,
    /// From receipt.
    pub max_age: Option<Duration>,
}

/// What a sensor's thread asks of its program.
pub trait LiveHost {
    /// Whether the sensor's own labels are wanted just now, merged clouds aside.
    fn is_wanted(&self) -> bool;
    fn wants_interpolated(&self) -> bool;
    /// Tells when the oldest sweep in progress was received, since a backend that hangs gives no event.
    fn working_on(&self, received: Option<Instant>);
    /// The reason that a merged cloud gives for lacking a sensor.
    fn explain(refusal: &Refusal) -> String;
}

impl<T: AsSweep> LiveVehicle<T> {
    /// There is one sensor for each of `queue_depths`, the most sweeps that it lets wait.
    pub fn new(merge: MergeSettings, queue_depths: &[usize]) -> Self {
        let opened = Instant::now();
        Self {
            junction: Arc::new(Junction::new(merge, queue_depths, Some(opened))),
            opened,
            sweep_waits: queue_depths.iter().map(|_| Condvar::new()).collect(),
            transforms: Mutex::default(),
            transforms_changed: Condvar::new(),
        }
    }

    /// For the thread that labels this sensor's sweeps.
    pub fn sensor<H: LiveHost>(
        &self,
        sensor: usize,
        stream: Stream,
        limits: LiveLimits,
        host: H,
    ) -> LiveSensor<'_, T, H> {
        let mut lane = Lane::new(sensor, stream, self.junction.clone());
        (lane.max_age, lane.explain) = (limits.max_age, H::explain);
        let tf_timeout = limits.tf_timeout;
        LiveSensor { host, vehicle: self, lane, tf_timeout, next: None, events: Events::new() }
    }

    /// Queues a sweep, and gives back those that had to go to make room.
    pub fn push(&self, sensor: usize, sweep: T, received: Instant, demand: Demand) -> Vec<T> {
        let traffic = &mut *self.junction.change();
        let arrival = traffic.admit(sensor, sweep, demand, self.opened.elapsed());
        let (arrival, ticket) = (Arrival { received, ticket: None, ..arrival }, arrival.ticket);
        self.sweep_waits[sensor].notify_one();
        let superseded = traffic.backlogs[sensor].push(arrival, ticket, &mut traffic.merger);
        superseded.into_iter().map(|arrival| arrival.sweep).collect()
    }

    /// Sweeps that wait for a transform look again afterwards.
    pub fn change_transforms<R>(&self, change: impl FnOnce(&mut TransformBuffer) -> R) -> R {
        let mut buffer = self.transforms.lock();
        self.transforms_changed.notify_all();
        change(&mut buffer)
    }

    /// Tells of a cloud that another program, the leader, has made of the same sweeps. While those
    /// come, each merged cloud waits for the leader's, and takes its stamp.
    pub fn follow(&self, stamp_ns: i64) {
        self.junction.change().leader.record(stamp_ns, self.opened.elapsed());
    }

    /// Waits until merged clouds are due, and gives them in order; `None` once closed.
    pub fn wait_for_merged(&self) -> Option<Vec<Merged>> {
        let mut traffic = self.junction.traffic.lock();
        while !traffic.is_closed {
            let now = self.opened.elapsed();
            let Traffic { merger, leader, .. } = &mut *traffic;
            leader.hold(std::iter::from_fn(|| merger.pop(now)));
            let due = Vec::from_iter(std::iter::from_fn(|| leader.release(now)));
            if !due.is_empty() {
                drop(traffic);
                let restamp = |(mut merged, stamp_ns)| {
                    self.junction.merge.restamp(&mut merged, stamp_ns, &*self.transforms.lock());
                    merged
                };
                return Some(due.into_iter().map(restamp).collect());
            }
            let deadline =
                merger.next_deadline(now).into_iter().chain(leader.next_deadline()).min();
            let wait = deadline.map_or(Duration::MAX, |at| at - now);
            self.junction.merger_changed.wait_for(&mut traffic, wait);
        }
        None
    }

    /// The time since the first of its sweeps was received.
    pub fn age_of(&self, merged: &Merged) -> Duration {
        self.opened.elapsed().saturating_sub(merged.first_arrival)
    }

    pub fn merge_settings(&self) -> &MergeSettings {
        &self.junction.merge
    }

    pub fn is_closed(&self) -> bool {
        self.junction.traffic.lock().is_closed
    }

    /// Abandons what waits, and wakes every thread.
    pub fn close(&self) {
        self.junction.change().is_closed = true;
        for wait in &self.sweep_waits {
            wait.notify_all();
        }
    }

    fn take(&self, sensor: usize, may_wait: bool) -> Option<Turn<Arrival<T>>> {
        let mut traffic = self.junction.traffic.lock();
        while may_wait && !traffic.is_closed && traffic.backlogs[sensor].is_empty() {
            self.sweep_waits[sensor].wait(&mut traffic);
        }
        let traffic = Some(&mut *traffic).filter(|traffic| !traffic.is_closed)?;
        self.junction.merger_changed.notify_one();
        traffic.backlogs[sensor].take(&mut traffic.merger)
    }

    /// Looks up again with each new transform, while the answer may improve and time is left.
    fn look_up(&self, lane: &Lane<T>, arrival: &Arrival<T>, timeout: Duration) -> Places {
        let mut buffer = self.transforms.lock();
        loop {
            let places = lane.places(arrival, &*buffer);
            let left = timeout.saturating_sub(arrival.pushed.elapsed());
            if left.is_zero() || !places.may_improve() {
                return places;
            }
            self.transforms_changed.wait_for(&mut buffer, left);
        }
    }
}

/// One sensor of a [`LiveVehicle`], on a thread of its own.
pub struct LiveSensor<'a, T, H> {
    pub host: H,
    vehicle: &'a LiveVehicle<T>,
    lane: Lane<T>,
    tf_timeout: Duration,
    /// It has had its turn, and may still lack a transform.
    next: Option<Arrival<T>>,
    events: Events<T>,
}

impl<T: AsSweep, H: LiveHost> LiveSensor<'_, T, H> {
    /// Works until the sensor's next event; `None` once the vehicle is closed and the backend idle.
    /// A sweep that already waits is prepared and uploaded while the device labels the one before
    /// it, but a result never waits for a sweep or its transforms.
    pub fn wait(&mut self) -> Option<Event<T>> {
        while self.events.is_empty() {
            let is_idle = self.lane.oldest().is_none();
            if self.next.is_none() && self.lane.has_room() {
                self.report_work();
                match self.vehicle.take(self.lane.sensor, is_idle) {
                    Some(Turn::Label(arrival, ticket)) => {
                        self.next = Some(Arrival { ticket, ..arrival });
                    }
                    Some(Turn::Drop(arrival)) => {
                        self.lane.refuse(arrival, Refusal::Superseded, None, &mut self.events);
                        break;
                    }
                    None if is_idle => return None,
                    None => {}
                }
            }
            self.report_work();
            let places = |next: &_| self.vehicle.look_up(&self.lane, next, Duration::ZERO);
            match self.next.take_if(|next| is_idle || !places(next).may_improve()) {
                Some(arrival) => self.start(arrival),
                None => self.lane.finish(&mut self.events),
            }
        }
        self.events.pop_front()
    }

    /// For the last moment before a result is published.
    pub fn check_age(&self, received: Instant) -> Result<(), Refusal> {
        self.lane.check_age(received)
    }

    /// As [`Stream::recycle`].
    pub fn recycle(&mut self, result: Segmentation) {
        self.lane.stream.recycle(result);
    }

    fn report_work(&self) {
        let oldest = self.lane.oldest().or(self.next.as_ref());
        self.host.working_on(oldest.map(|arrival| arrival.received));
    }

    fn start(&mut self, arrival: Arrival<T>) {
        match self.admit(&arrival) {
            Ok(places) => {
                self.lane.stream.preprocessor.keep_interpolated(self.host.wants_interpolated());
                self.lane.start(arrival, places, &mut self.events);
            }
            Err(cause) => self.lane.refuse(arrival, cause, None, &mut self.events),
        }
    }

    /// Checks that the sweep is worth labelling and safe to, and finds where it is.
    fn admit(&self, arrival: &Arrival<T>) -> Result<Places, Refusal> {
        let is_wanted = self.host.is_wanted();
        if !is_wanted && arrival.ticket.is_none() {
            let is_late = arrival.is_too_late();
            return Err(if is_late { Refusal::MissedMerge } else { Refusal::Unwanted });
        }
        let places = self.vehicle.look_up(&self.lane, arrival, self.tf_timeout);
        self.check_age(arrival.received)?;
        if let Some(missing) = places.beyond_box() {
            return Err(Refusal::Uncroppable(missing.clone()));
        }
        match (&places.for_network, &places.in_merged) {
            (Ok(_), Some(Err(missing))) if !is_wanted => Err(Refusal::Unplaced(missing.clone())),
            _ => Ok(places),
        }
    }
}
