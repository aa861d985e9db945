//! The libraries' log. A call's own warnings go back with its value, and the rest to `logging`.
//!
//! Records wait in a list until a call returns, so that no Rust thread ever needs the GIL.

use std::cell::RefCell;
use std::sync::Once;

use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;
use pyo3::prelude::*;

/// A value, and the warnings that making it gave.
pub type Warned<T> = (T, Vec<String>);

/// Beyond this many, details are dropped, and warnings still kept.
const MOST_WAITING: usize = 1000;

static WAITING: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());

thread_local! {
    /// `None` on a thread that runs no call, such as a card's.
    static WARNINGS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let text = frnet_io::printable(&record.args().to_string());
        WARNINGS.with_borrow_mut(|warnings| match warnings {
            Some(warnings) if record.level() <= Level::Warn => warnings.push(text),
            _ => {
                let mut waiting = WAITING.lock();
                if waiting.len() < MOST_WAITING || record.level() <= Level::Warn {
                    waiting.push((record.level(), text));
                }
            }
        });
    }

    fn flush(&self) {}
}

pub fn collect_warnings<T>(work: impl FnOnce() -> T) -> Warned<T> {
    // Not on import, since the command sets a logger of its own.
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        if log::set_logger(&Logger).is_ok() {
            log::set_max_level(LevelFilter::Debug);
        }
    });
    WARNINGS.set(Some(Vec::new()));
    let value = work();
    (value, WARNINGS.take().unwrap_or_default())
}

/// Hands the waiting records to the logger `frnet`.
pub fn forward(py: Python<'_>) -> PyResult<()> {
    let records = std::mem::take(&mut *WAITING.lock());
    records.iter().try_for_each(|(level, text)| log_in_python(py, *level, text))
}

pub fn log_in_python(py: Python<'_>, level: Level, text: &str) -> PyResult<()> {
    let method = match level {
        Level::Error => "error",
        Level::Warn => "warning",
        Level::Info => "info",
        Level::Debug | Level::Trace => "debug",
    };
    let logger = py.import("logging")?.call_method1("getLogger", ("frnet",))?;
    logger.call_method1(method, (text,)).map(drop)
}
