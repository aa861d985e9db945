//! Ctrl-C as an error value, so that outputs are closed and scratch files removed on the way out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on SIGINT and SIGTERM make [`is_requested`] true, instead of ending the process.
pub fn catch() -> std::io::Result<()> {
    flag::register(SIGINT, Arc::clone(&REQUESTED))?;
    flag::register(SIGTERM, Arc::clone(&REQUESTED))?;
    // With this caught, a write beyond `ulimit -f` fails as it does on a full disk.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

pub fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub fn check() -> Result<()> {
    ensure!(!is_requested(), "interrupted");
    Ok(())
}
