//! Where a vehicle's lanes meet: each sweep's place in a merged cloud, and the sweeps that wait.

use std::time::{Duration, Instant};

use frnet_core::{Cloud, MergedPoints};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::leader::Leader;
use super::{AsSweep, Backlog, MergePlacement, MergeSettings, MergeTicket, Merger};

/// Which merged clouds are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub obstacles: bool,
    pub ground: bool,
    pub segmented: bool,
}

/// Makes one of the merged clouds.
pub type MergedWriter = fn(&MergedPoints, &mut Cloud<'_>);

impl Demand {
    /// Each cloud's name and writer, and whether it is wanted, in the order of the fields.
    pub fn clouds(self) -> [(&'static str, MergedWriter, bool); 3] {
        [
            ("obstacles", MergedPoints::write_obstacles, self.obstacles),
            ("ground", MergedPoints::write_ground, self.ground),
            ("segmented", MergedPoints::write_segmented, self.segmented),
        ]
    }

    pub fn any(self) -> bool {
        self != Self::default()
    }
}

/// A sweep on its way through a lane.
pub(super) struct Arrival<T> {
    pub sweep: T,
    /// Its age counts from then.
    pub received: Instant,
    /// Waits for transforms count from then.
    pub pushed: Instant,
    pub demand: Demand,
    /// Its place in a merged cloud, until the merger has been told what became of it.
    pub ticket: Option<MergeTicket>,
    pub in_merged: Option<MergePlacement>,
}

impl<T> Arrival<T> {
    /// Whether its merged cloud had gone out before it came. Ask before the ticket is spent.
    pub fn is_too_late(&self) -> bool {
        self.demand.any() && self.ticket.is_none()
    }
}

pub(super) struct Traffic<T> {
    pub merger: Merger,
    /// Only a live vehicle has one to follow.
    pub leader: Leader,
    /// By sensor. Only a live vehicle lets sweeps wait.
    pub backlogs: Vec<Backlog<Arrival<T>>>,
    pub is_closed: bool,
}

impl<T: AsSweep> Traffic<T> {
    /// `now` is on the merger's clock.
    pub fn admit(&mut self, sensor: usize, sweep: T, demand: Demand, now: Duration) -> Arrival<T> {
        let stamp_ns = sweep.header().map_or(0, |(_, stamp_ns)| stamp_ns);
        let ticket = demand.any().then(|| self.merger.arrived(sensor, stamp_ns, now)).flatten();
        let pushed = Instant::now();
        Arrival { sweep, received: pushed, pushed, demand, ticket, in_merged: None }
    }
}

pub(super) struct Junction<T> {
    pub merge: MergeSettings,
    pub traffic: Mutex<Traffic<T>>,
    pub merger_changed: Condvar,
    /// The zero of the merger's clock. `None` if that is not the machine's, but a recording's.
    pub opened: Option<Instant>,
}

impl<T> Junction<T> {
    /// There is one sensor for each of `queue_depths`.
    pub fn new(merge: MergeSettings, queue_depths: &[usize], opened: Option<Instant>) -> Self {
        let deepest = queue_depths.iter().copied().max().unwrap_or(1);
        let traffic = Traffic {
            merger: Merger::new(&merge, queue_depths.len(), deepest),
            leader: Leader::default(),
            backlogs: queue_depths.iter().map(|&depth| Backlog::new(depth)).collect(),
            is_closed: false,
        };
        Self { merge, traffic: Mutex::new(traffic), merger_changed: Condvar::new(), opened }
    }

    /// Whoever waits for merged clouds looks again once the guard is dropped.
    pub fn change(&self) -> MutexGuard<'_, Traffic<T>> {
        let traffic = self.traffic.lock();
        self.merger_changed.notify_one();
        traffic
    }
}
