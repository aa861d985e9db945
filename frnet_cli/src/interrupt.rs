//! Ctrl-C as an error value, so that outputs are closed and scratch files removed on the way out.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on SIGINT, SIGTERM and SIGHUP make [`is_requested`] true, instead of ending the
/// process.
pub fn catch() -> std::io::Result<()> {
    flag::register(SIGINT, Arc::clone(&REQUESTED))?;
    flag::register(SIGTERM, Arc::clone(&REQUESTED))?;
    // Under `nohup` the run is meant to outlive its terminal. Only Linux tells us of that, so
    // elsewhere the signal is left as it is.
    if is_ignored(SIGHUP) == Some(false) {
        flag::register(SIGHUP, Arc::clone(&REQUESTED))?;
    }
    // With this caught, a write beyond `ulimit -f` fails as it does on a full disk.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

fn is_ignored(signal: i32) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let digits = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    let mask = u128::from_str_radix(digits.trim(), 16).ok()?;
    Some(mask >> (signal - 1) & 1 == 1)
}

pub fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub fn check() -> Result<()> {
    ensure!(!is_requested(), "interrupted");
    Ok(())
}

/// As [`frnet_batch::claim`], for a file whose writing Ctrl-C cancels.
pub fn claim(
    path: &Path,
    force: bool,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<frnet_io::Output> {
    frnet_batch::claim(path, force, inputs, is_requested)
}
