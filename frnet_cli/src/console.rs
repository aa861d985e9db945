//! The terminal: results, log lines and progress bars that do not overwrite each other.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{LazyLock, Mutex, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use log::{Level, LevelFilter};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Standard error, with the bars cleared while a line is written.
struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        BARS.suspend(|| std::io::stderr().write(line))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn start_logging(level: LevelFilter) {
    env_logger::Builder::new()
        .filter_level(level)
        .parse_default_env()
        .target(env_logger::Target::Pipe(Box::new(AboveBars)))
        .format(|out, record| match record.level() {
            Level::Error => writeln!(out, "error: {}", record.args()),
            Level::Warn => writeln!(out, "warning: {}", record.args()),
            _ => writeln!(out, "{}", record.args()),
        })
        .init();
}

/// A bar that shows only on a terminal, and leaves nothing behind.
pub fn progress_bar(length: u64, unit: &'static str) -> ProgressBar {
    if !log::log_enabled!(Level::Info) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left")
        .expect("the template is a constant");
    BARS.add(ProgressBar::new(length).with_style(style).with_message(unit))
}

/// Logs a warning unless this run already has, since the inputs of a folder often share a fault.
pub fn warn_once(text: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if !said.contains(text) {
        log::warn!("{text}");
        said.insert(text.to_owned());
    }
}

/// Writes a result to standard output. Unlike `println!`, it does not mind `| head`.
pub fn print(text: impl std::fmt::Display) -> std::io::Result<()> {
    match BARS.suspend(|| writeln!(std::io::stdout(), "{text}")) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
