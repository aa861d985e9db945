//! SIGINT and SIGTERM, which end the node with status 0.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

/// Under the 5 s after which `ros2 launch` stops asking nicely.
const GRACE: Duration = Duration::from_secs(4);

pub struct Shutdown(Arc<AtomicBool>);

impl Shutdown {
    pub fn on_signal() -> std::io::Result<Self> {
        let flag = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, flag.clone())?;
        }
        Ok(Self(flag))
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Waits for a thread. Work cannot be interrupted, so if it outlasts a signal by [`GRACE`], the
    /// process ends here.
    pub fn join<T>(&self, thread: ScopedJoinHandle<T>) -> T {
        self.wait_until(|| thread.is_finished());
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Likewise, with one grace for all.
    pub fn join_all(&self, threads: Vec<ScopedJoinHandle<()>>) {
        self.wait_until(|| threads.iter().all(ScopedJoinHandle::is_finished));
        threads.into_iter().for_each(|thread| self.join(thread));
    }

    fn wait_until(&self, is_done: impl Fn() -> bool) {
        let mut requested = None;
        while !is_done() {
            if self.is_requested() && requested.get_or_insert_with(Instant::now).elapsed() > GRACE {
                log::warn!("Stopping without waiting for the work in progress");
                // Exit handlers would destroy what the threads still use.
                signal_hook::low_level::exit(0);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
