//! Sends the `log` crate's records to ROS, so that `--log-level` and ROS's log files apply.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use log::{Level, LevelFilter, Metadata, Record};
use r2r::LogSeverity;

struct RosLogger {
    name: String,
}

impl log::Log for RosLogger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let severity = match record.level() {
            Level::Error => LogSeverity::Error,
            Level::Warn => LogSeverity::Warn,
            Level::Info => LogSeverity::Info,
            Level::Debug | Level::Trace => LogSeverity::Debug,
        };
        let (file, line) = (record.file().unwrap_or(""), record.line().unwrap_or(0));
        r2r::log(&without_nul(&record.args().to_string()), &self.name, file, line, severity);
    }

    fn flush(&self) {}
}

pub fn init(logger_name: &str) {
    static LOGGER: OnceLock<RosLogger> = OnceLock::new();
    if log::set_logger(LOGGER.get_or_init(|| RosLogger { name: logger_name.into() })).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

/// r2r panics on a string that holds a NUL.
pub fn without_nul(text: &str) -> String {
    text.replace('\0', "\\0")
}

/// Lets a fault that repeats with every cloud through once a second, and any new one at once.
#[derive(Default)]
pub struct Throttle {
    last: Option<(Instant, String)>,
}

impl Throttle {
    pub fn allows(&mut self, message: &str) -> bool {
        let repeated = self.last.as_ref().is_some_and(|(time, previous)| {
            previous == message && time.elapsed() < Duration::from_secs(1)
        });
        if !repeated {
            self.last = Some((Instant::now(), message.into()));
        }
        !repeated
    }
}
