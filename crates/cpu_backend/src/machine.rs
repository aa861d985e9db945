//! The threads, their scratch memory, and the account of where a frame's time went.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use frnet_core::{Error, Result};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::buffer::Buffer;

thread_local! {
    static SCRATCH: RefCell<Buffer> = RefCell::default();
    static MULTIPLY_ADDS: Cell<u64> = const { Cell::new(0) };
}

pub fn count_multiply_adds(count: usize) {
    MULTIPLY_ADDS.set(MULTIPLY_ADDS.get() + count as u64);
}

/// What one family of layers cost in the last frame.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct FamilyCost {
    pub name: &'static str,
    pub time: Duration,
    /// The multiply-adds that were done, which the engine's rewrites make fewer than the graph's.
    pub multiply_adds: u64,
}

/// Threads that several backends can share. A clone is the same pool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadPool(Arc<rayon::ThreadPool>);

impl ThreadPool {
    /// With 0 `threads`, uses every core.
    pub fn new(threads: usize) -> Result<Self> {
        let available = || std::thread::available_parallelism().map_or(1, usize::from);
        let count = if threads == 0 { available() } else { threads };
        let builder = rayon::ThreadPoolBuilder::new().num_threads(count);
        match builder.thread_name(|index| format!("frnet-cpu-{index}")).build() {
            Ok(pool) => Ok(Self(Arc::new(pool))),
            Err(error) => Err(Error::Backend(format!(
                "cannot start {count} threads ({error}); ask for fewer"
            ))),
        }
    }

    pub(crate) fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.0.install(work)
    }
}

/// The times of one frame's tasks, from which to predict its time on more cores.
#[doc(hidden)]
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct TaskTimes {
    /// The work is divided as for this many threads.
    pub threads: usize,
    /// Each pass's family and tasks. A pass starts when the one before has ended.
    pub passes: Vec<(&'static str, Vec<Duration>)>,
    /// The rest of the frame's time.
    pub serial: Duration,
}

/// Runs the passes of one frame on the current thread pool.
#[derive(Default)]
pub struct Machine {
    pub costs: Vec<FamilyCost>,
    /// The index into `costs` of the family that is running.
    family: usize,
    /// Filled if it is there.
    pub task_times: Option<TaskTimes>,
}

impl Machine {
    /// How many threads to divide a pass for.
    pub fn threads(&self) -> usize {
        self.task_times.as_ref().map_or_else(rayon::current_num_threads, |times| times.threads)
    }

    /// Adds the cost of the passes that follow to this family's.
    pub fn record_costs_as(&mut self, name: &'static str) {
        self.family = self.costs.iter().position(|cost| cost.name == name).unwrap_or_else(|| {
            self.costs.push(FamilyCost { name, time: Duration::ZERO, multiply_adds: 0 });
            self.costs.len() - 1
        });
    }

    /// Runs each task with a scratch buffer of `scratch` values. No task's result may depend on another's,
    /// or on how the work was divided: that is what makes every thread count give the same bits.
    pub fn run<T>(
        &mut self,
        tasks: impl IndexedParallelIterator<Item = T>,
        scratch: usize,
        work: impl Fn(T, &mut [f32]) + Sync,
    ) -> Result<()> {
        let clock = Instant::now();
        let multiply_adds = AtomicU64::new(0);
        let times = self.task_times.is_some().then(Mutex::<Vec<_>>::default);
        tasks.with_max_len(1).try_for_each(|task| {
            let timer = times.as_ref().map(|times| (Instant::now(), times));
            SCRATCH.with_borrow_mut(|buffer| buffer.room(scratch).map(|room| work(task, room)))?;
            multiply_adds.fetch_add(MULTIPLY_ADDS.take(), Relaxed);
            if let Some((start, times)) = timer {
                times.lock().push(start.elapsed());
            }
            Ok(())
        })?;
        if let Some(cost) = self.costs.get_mut(self.family) {
            cost.time += clock.elapsed();
            cost.multiply_adds += multiply_adds.into_inner();
            if let Some((all, times)) = self.task_times.as_mut().zip(times) {
                let times = times.into_inner();
                all.passes.push((cost.name, times));
            }
        }
        Ok(())
    }
}
