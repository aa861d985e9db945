//! The hand-overs between threads: of clouds to each sensor's inference thread, and of their labels
//! to the thread that publishes the merged clouds. The libraries decide what waits and what merges.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use frnet_runtime::{Backlog, Contribution, MergeSettings, MergeTicket, Merged, Merger, Turn};

use crate::locking::lock;
use crate::native_cloud::InputCloud;

pub struct Arrival {
    pub cloud: Arc<InputCloud>,
    /// When the middleware was handed it. Its age counts from then.
    pub received: Instant,
    /// When the node took it. Waits for transforms and other sensors count from then.
    pub taken: Instant,
    /// Whether `segmented` had a subscriber.
    pub needs_entropy: bool,
    /// Whether its merged cloud had already gone out without it.
    pub missed_merge: bool,
}

/// Which merged clouds have a subscriber.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub obstacles: bool,
    pub segmented: bool,
}

struct State {
    merger: Merger,
    /// By sensor.
    backlogs: Vec<Backlog<Arrival>>,
    is_closed: bool,
}

impl State {
    fn take(&mut self, sensor: usize) -> Option<Turn<Arrival>> {
        if self.is_closed { None } else { self.backlogs[sensor].take(&mut self.merger) }
    }
}

pub struct Dispatcher {
    state: Mutex<State>,
    /// By sensor.
    cloud_waits: Vec<Condvar>,
    merger_changed: Condvar,
    /// The zero of the merger's time.
    started: Instant,
}

impl Dispatcher {
    /// There is one sensor for each of `queue_depths`.
    pub fn new(merge: &MergeSettings, queue_depths: &[usize]) -> Self {
        let deepest = queue_depths.iter().copied().max().unwrap_or(1);
        Self {
            state: Mutex::new(State {
                merger: Merger::new(merge, queue_depths.len(), deepest),
                backlogs: queue_depths.iter().map(|&depth| Backlog::new(depth)).collect(),
                is_closed: false,
            }),
            cloud_waits: queue_depths.iter().map(|_| Condvar::new()).collect(),
            merger_changed: Condvar::new(),
            started: Instant::now(),
        }
    }

    /// Queues a cloud, and returns those that had to go to make room.
    pub fn push(
        &self,
        sensor: usize,
        cloud: Arc<InputCloud>,
        received: Instant,
        demand: Demand,
    ) -> Vec<Arrival> {
        let taken = Instant::now();
        let is_merged = demand.obstacles || demand.segmented;
        let State { merger, backlogs, .. } = &mut *lock(&self.state);
        let ticket = is_merged
            .then(|| merger.arrived(sensor, cloud.stamp_ns(), taken - self.started))
            .flatten();
        let missed_merge = is_merged && ticket.is_none();
        let arrival =
            Arrival { cloud, received, taken, needs_entropy: demand.segmented, missed_merge };
        self.cloud_waits[sensor].notify_one();
        self.merger_changed.notify_one();
        backlogs[sensor].push(arrival, ticket, merger)
    }

    /// Waits for the sensor's oldest cloud; `None` once closed.
    pub fn wait_for_turn(&self, sensor: usize) -> Option<Turn<Arrival>> {
        let is_idle = |state: &mut State| !state.is_closed && state.backlogs[sensor].is_empty();
        let mut state = self.cloud_waits[sensor].wait_while(lock(&self.state), is_idle).ok()?;
        self.merger_changed.notify_one();
        state.take(sensor)
    }

    pub fn try_turn(&self, sensor: usize) -> Option<Turn<Arrival>> {
        lock(&self.state).take(sensor).inspect(|_| self.merger_changed.notify_one())
    }

    /// False if the merged cloud has gone out without it.
    pub fn labelled(
        &self,
        ticket: MergeTicket,
        contribution: Contribution,
        received: Instant,
    ) -> bool {
        let contribution = contribution.received_at(received - self.started);
        let is_in_time = lock(&self.state).merger.labelled(ticket, contribution);
        self.merger_changed.notify_one();
        is_in_time
    }

    pub fn lost(&self, ticket: MergeTicket, reason: &str) {
        lock(&self.state).merger.lost(ticket, reason);
        self.merger_changed.notify_one();
    }

    /// Waits until merged clouds are due, and returns them in order; `None` once closed.
    pub fn wait_for_merged(&self) -> Option<Vec<Merged>> {
        let mut state = lock(&self.state);
        while !state.is_closed {
            let now = self.started.elapsed();
            let due: Vec<_> = std::iter::from_fn(|| state.merger.pop(now)).collect();
            if !due.is_empty() {
                return Some(due);
            }
            let wait = state.merger.next_deadline(now).map_or(Duration::MAX, |at| at - now);
            let woken = self.merger_changed.wait_timeout(state, wait);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    /// The time since the first of its clouds was received.
    pub fn age_of(&self, merged: &Merged) -> Duration {
        self.started.elapsed().saturating_sub(merged.first_arrival)
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).is_closed
    }

    /// Abandons what waits, and wakes every thread.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.cloud_waits.iter().chain([&self.merger_changed]).for_each(Condvar::notify_all);
    }
}
