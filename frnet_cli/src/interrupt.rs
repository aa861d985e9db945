//! Ctrl-C as an error value, so that outputs are closed and scratch files removed on the way out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// From now on SIGINT and SIGTERM make [`check`] fail.
pub fn catch() -> std::io::Result<()> {
    flag::register(SIGINT, Arc::clone(&REQUESTED))?;
    flag::register(SIGTERM, Arc::clone(&REQUESTED))?;
    // Passing `ulimit -f` then fails the write, as a full disk does, instead of ending the process.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

pub fn check() -> Result<(), Interrupted> {
    if REQUESTED.load(Ordering::Relaxed) { Err(Interrupted) } else { Ok(()) }
}
