//! The one queue in front of a thread pool or a card.
//!
//! Frames run first come, first served. That is fair because no stream may have more than the
//! backend's depth in the queue. The queue has no thread: whoever waits for a frame works through
//! the frames before it, so a stream that never collects holds nobody up.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{self, Arc};

use frnet_core::{Backend, Error, Info, PreparedSweep, Result, Segmentation};
use parking_lot::{Condvar, Mutex, MutexGuard};

#[derive(Clone)]
pub struct SharedBackend {
    /// The standard lock, since a panic must poison it.
    backend: Arc<sync::Mutex<Box<dyn Backend>>>,
    pub info: Info,
}

impl SharedBackend {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        let info = backend.info();
        let info = info.with_depth(info.depth.max(1));
        Self { backend: Arc::new(sync::Mutex::new(backend)), info }
    }

    /// A backend that has panicked may have lost track of its frames, so it is never used again.
    fn with<T: Send>(&self, work: impl FnOnce(&mut dyn Backend) -> Result<T> + Send) -> Result<T> {
        let attempt = || {
            let mut guard = self.backend.lock().ok()?;
            let backend = &mut **guard;
            Some(outside_rayon(|| work(backend)))
        };
        catch_unwind(AssertUnwindSafe(attempt)).ok().flatten().unwrap_or_else(|| {
            Err(Error::Backend(format!(
                "the backend {} has panicked; restart the program, and please report this",
                self.info.name
            )))
        })
    }
}

/// While a rayon thread waits for another pool it takes on its own pool's tasks, and one of those
/// that came to the queue would wait for the very thread that it runs on.
fn outside_rayon<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if rayon::current_thread_index().is_none() {
        return work();
    }
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| resume_unwind(panic))
}

/// Names a frame from when it is submitted until its result is taken.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

struct QueuedFrame {
    ticket: Ticket,
    sweep: PreparedSweep,
    backend: SharedBackend,
}

#[derive(Default)]
pub struct FairQueue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    tickets_given: u64,
    waiting: VecDeque<QueuedFrame>,
    /// Started on their backends, oldest first.
    running: VecDeque<QueuedFrame>,
    done: HashMap<Ticket, Result<Segmentation>>,
    /// Whether a thread has left the lock to call a backend.
    is_busy: bool,
}

impl State {
    fn next_to_start(&mut self) -> Option<QueuedFrame> {
        let next = self.waiting.front()?;
        let all_overlap =
            self.running.iter().chain([next]).all(|frame| !frame.sweep.want().probabilities);
        let fits =
            self.running.is_empty() || all_overlap && self.running.len() < next.backend.info.depth;
        if fits { self.waiting.pop_front() } else { None }
    }
}

impl FairQueue {
    /// Never waits for another frame. If the backend has room and refuses this one, that is the error.
    pub fn submit(&self, sweep: PreparedSweep, backend: &SharedBackend) -> Result<Ticket> {
        let mut state = self.state.lock();
        let ticket = Ticket(state.tickets_given);
        state.tickets_given += 1;
        state.waiting.push_back(QueuedFrame { ticket, sweep, backend: backend.clone() });
        while !state.is_busy
            && state.waiting.iter().any(|frame| frame.ticket == ticket)
            && let Some(frame) = state.next_to_start()
        {
            self.start(&mut state, frame);
        }
        // Only a failure to start can have ended it so soon, unless another thread ran it whole.
        match state.done.get(&ticket) {
            Some(Err(_)) => self.wait_with(state, ticket).map(|_| ticket),
            _ => Ok(ticket),
        }
    }

    pub fn wait(&self, ticket: Ticket) -> Result<Segmentation> {
        self.wait_with(self.state.lock(), ticket)
    }

    /// Drops a frame that has not started. One that has must be finished, to keep the order.
    pub fn cancel(&self, ticket: Ticket) {
        let mut state = self.state.lock();
        match state.waiting.iter().position(|frame| frame.ticket == ticket) {
            Some(place) => drop(state.waiting.remove(place)),
            None => drop(self.wait_with(state, ticket)),
        }
    }

    fn wait_with(&self, mut state: MutexGuard<State>, ticket: Ticket) -> Result<Segmentation> {
        loop {
            if let Some(result) = state.done.remove(&ticket) {
                return result;
            }
            if state.is_busy {
                self.changed.wait(&mut state);
            } else if let Some(frame) = state.next_to_start() {
                self.start(&mut state, frame);
            } else {
                let oldest = state.running.pop_front().expect("an unfinished ticket has a frame");
                self.finish(&mut state, oldest);
            }
        }
    }

    fn start(&self, state: &mut MutexGuard<State>, mut frame: QueuedFrame) {
        match self.unlocked(state, || frame.backend.with(|backend| frame.sweep.start(backend))) {
            Ok(()) => state.running.push_back(frame),
            Err(error) => drop(state.done.insert(frame.ticket, Err(error))),
        }
    }

    fn finish(&self, state: &mut MutexGuard<State>, frame: QueuedFrame) {
        let QueuedFrame { ticket, sweep, backend } = frame;
        let result = self.unlocked(state, || backend.with(|backend| sweep.finish(backend)));
        state.done.insert(ticket, result);
    }

    /// Calls a backend while other threads go on submitting and taking results.
    fn unlocked<T>(&self, state: &mut MutexGuard<State>, call: impl FnOnce() -> T) -> T {
        state.is_busy = true;
        let outcome = MutexGuard::unlocked(state, call);
        state.is_busy = false;
        self.changed.notify_all();
        outcome
    }
}
