//! The runtime's own log. Some faults, such as a throttled clock, appear nowhere else.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The runtime empties the file that it is given, so each process has its own.
const PREFIX: &str = "runtime-";
const FILES_KEPT: usize = 20;
/// Parts of warnings that need no action.
const HARMLESS: [&str; 2] = [
    // Said of a second network on a device. Our traces touch no memory but their own.
    "due to the existence of an active trace",
    // That file describes clusters of cards.
    "No Physical Grouping Descriptor",
];

/// The runtime aborts if it cannot write its log, and a service may have no home.
pub fn folder() -> PathBuf {
    let named = std::env::var_os("TT_METAL_LOGS_PATH").filter(|path| !path.is_empty());
    let in_home =
        || Some(writable_cache()?.join("frnet/tt-metal-logs")).filter(|own| is_writable(own));
    // SAFETY: this call has no preconditions.
    let user = unsafe { libc::getuid() };
    let temporary = || std::env::temp_dir().join(format!("frnet-{user}-tt-metal-logs"));
    let named = named.map(PathBuf::from).filter(|named| is_writable(named));
    named.or_else(in_home).unwrap_or_else(temporary)
}

/// `~/.cache`, unless it cannot be written.
pub fn writable_cache() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".cache")).filter(|cache| is_writable(cache))
}

/// Creates the folder if need be.
fn is_writable(folder: &Path) -> bool {
    let probe = folder.join(format!(".probe-{}", std::process::id()));
    std::fs::create_dir_all(&probe).and_then(|()| std::fs::remove_dir(&probe)).is_ok()
}

pub fn default_file(folder: &Path) -> PathBuf {
    folder.join(format!("{PREFIX}{}.log", std::process::id()))
}

/// Where the runtime logs, by its own rule.
pub fn file() -> PathBuf {
    let mut named = ["TT_LOGGER_FILE", "TT_METAL_LOGGER_FILE"].iter().filter_map(std::env::var_os);
    named.next().unwrap_or_default().into()
}

pub fn remove_old_files() {
    let is_ours = |entry: &std::fs::DirEntry| {
        let name = entry.file_name();
        let pid = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(".log"));
        pid.is_some_and(|pid| pid.parse::<u32>().is_ok())
    };
    let entries = folder().read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.filter(is_ours).collect();
    files.sort_by_cached_key(|entry| entry.metadata().and_then(|file| file.modified()).ok());
    for old in files.iter().rev().skip(FILES_KEPT) {
        let _ = std::fs::remove_file(old.path());
    }
}

/// Repeats in our log the warnings that the runtime has written since the last call.
pub fn relay_warnings() {
    static READ_BYTES: AtomicU64 = AtomicU64::new(0);
    // SAFETY: null means every C stream, and the runtime's log is one. It flushes only when dying.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    // The user may have named a terminal or a pipe, which reading would wait on.
    let Some(Ok(mut log)) = file().is_file().then(|| std::fs::File::open(file())) else { return };
    let mut bytes = Vec::new();
    let _ = log.seek(SeekFrom::Start(READ_BYTES.load(Relaxed))).and(log.read_to_end(&mut bytes));
    READ_BYTES.fetch_add(bytes.len() as u64, Relaxed);
    for warning in String::from_utf8_lossy(&bytes).lines().filter_map(warning_in) {
        log::warn!("Tenstorrent's runtime says: {warning}");
    }
}

/// A line is `time | level | part | message`. Critical ones reach us as exceptions.
fn warning_in(line: &str) -> Option<&str> {
    let mut fields = line.splitn(4, " | ").skip(1).map(str::trim);
    let (level, message) = (fields.next()?, fields.nth(1)?);
    let is_harmless = HARMLESS.iter().any(|words| message.contains(words));
    (["warning", "error"].contains(&level) && !is_harmless).then_some(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_warnings_and_errors_are_relayed() {
        let line = |level| format!("2026-01-01 10:00:00.000 | {level:8} |             UMD | a | b");
        let levels = ["info", "warning", "error", "critical"];
        let relayed = levels.map(|level| warning_in(&line(level)).map(str::to_owned));
        assert_eq!(relayed, [None, Some("a | b".into()), Some("a | b".into()), None]);
        assert_eq!(warning_in("a second line of a message"), None);
    }
}
