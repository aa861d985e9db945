//! Sends the `log` crate's records to ROS, so that `--log-level` and ROS's log files apply.

use std::sync::OnceLock;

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
