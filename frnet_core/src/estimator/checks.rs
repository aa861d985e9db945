//! Examines a settled stream's sweep once a second, on a thread of its own.
//!
//! Each result is taken when the next check is due. So what happens to a sweep depends on the
//! sweeps and their stamps alone, and never on how fast that thread runs.

use std::borrow::Cow;
use std::process;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use super::finding::Finding;
use super::unplaceable::Unplaceable;
use crate::{Cloud, Placement, Settings};

const PERIOD_NS: u64 = 1_000_000_000;
/// A second's sweeps, for those whose stamps do not advance.
const PERIOD_SWEEPS: u32 = 10;
/// A check costs a sweep of fewer points too much beside its other work, so it comes a third as often.
const FEW_POINTS: usize = 20_000;
/// Points. A run holds several firings of all the beams, so neighbours on a ring stay together.
const RUN: usize = 2048;
const MOST_COPIED: usize = 16 * RUN;

pub(super) struct Checked {
    pub outcome: Result<Finding, Unplaceable>,
    pub placement: Placement,
    /// The copy of the cloud, whose memory the next check reuses.
    data: Vec<u8>,
}

#[derive(Debug, Default)]
pub(super) struct Checks {
    /// It is at work, or holds a result.
    worker: Option<Worker>,
    last_stamp_ns: Option<i64>,
    sweeps_since: u32,
    is_small: bool,
}

/// A sweep, and the finding that it is held against.
type Check = (Cloud<'static>, Placement, Finding);

/// Starting a thread for each check would take the sweep longer than copying its points does.
#[derive(Debug)]
struct Worker {
    checks: Sender<Check>,
    /// The lock only keeps a stream `Sync`.
    results: Mutex<Receiver<Checked>>,
    thread: JoinHandle<()>,
    /// A forked process does not inherit the thread.
    process: u32,
}

impl Worker {
    fn start(settings: Settings) -> Option<Self> {
        let ((checks, to_do), (done, results)) = (channel::<Check>(), channel());
        let work = move || {
            for (cloud, placement, settled) in to_do {
                let outcome = Finding::examine(&cloud, &settings, &placement, Some(&settled));
                done.send(Checked { outcome, placement, data: cloud.data.into_owned() }).ok();
            }
        };
        let thread = thread::Builder::new().name("frnet-placement".into()).spawn(work).ok()?;
        Some(Self { checks, results: results.into(), thread, process: process::id() })
    }
}

impl Checks {
    pub fn is_due(&self, stamp_ns: i64) -> bool {
        let periods: u32 = if self.is_small { 3 } else { 1 };
        match self.last_stamp_ns.map(|last| last.abs_diff(stamp_ns)) {
            None => false,
            Some(0) => self.sweeps_since >= periods * PERIOD_SWEEPS,
            Some(elapsed) => elapsed >= u64::from(periods) * PERIOD_NS,
        }
    }

    /// Notes a sweep. If a check is due, this begins it, and gives the result of the one before.
    pub fn pass(
        &mut self,
        cloud: &Cloud,
        settings: &Settings,
        placement: &Placement,
        settled: &Finding,
    ) -> Option<Checked> {
        let is_due = self.is_due(placement.stamp_ns);
        self.last_stamp_ns.get_or_insert(placement.stamp_ns);
        self.sweeps_since += 1;
        self.is_small = cloud.point_count() < FEW_POINTS;
        if !is_due {
            return None;
        }
        (self.last_stamp_ns, self.sweeps_since) = (Some(placement.stamp_ns), 1);
        let mut worker = self.take_own_worker();
        let mut last = worker.as_mut().and_then(|it| it.results.get_mut().ok()?.recv().ok());

        let data = last.as_mut().map(|last| std::mem::take(&mut last.data)).unwrap_or_default();
        let Ok(cloud) = part_of(cloud, data) else { return last };
        let check = (cloud, placement.clone(), settled.clone());
        let worker = worker.or_else(|| Worker::start(settings.clone()));
        self.worker = worker.filter(|worker| worker.checks.send(check).is_ok());
        last
    }

    fn take_own_worker(&mut self) -> Option<Worker> {
        std::mem::forget(self.worker.take_if(|worker| worker.process != process::id()));
        self.worker.take()
    }
}

/// Copying all of a large cloud would hold its sweep up, so this takes runs from all over it.
fn part_of(cloud: &Cloud, mut data: Vec<u8>) -> crate::Result<Cloud<'static>> {
    let (packed, step) = (cloud.without_row_padding()?, cloud.point_step as usize);
    data.clear();
    for run in packed.data.chunks(RUN * step).step_by(cloud.point_count().div_ceil(MOST_COPIED)) {
        data.extend_from_slice(run);
    }
    let (width, row_step) = ((data.len() / step) as u32, data.len() as u32);
    let (fields, data) = (packed.fields, Cow::Owned(data));
    Ok(Cloud { fields, data, width, height: 1, row_step, ..*cloud })
}

impl Drop for Checks {
    fn drop(&mut self) {
        if let Some(Worker { checks, thread, .. }) = self.take_own_worker() {
            drop(checks);
            thread.join().ok();
        }
    }
}
