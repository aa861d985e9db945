//! The names that recorders give to the splits of a recording.

use std::path::{Path, PathBuf};

use super::containers::storage_stem;

/// How ROS 1 writes the time at which it opened a file, with 0 for any digit.
const TIME_PATTERN: &[u8] = b"0000-00-00-00-00-00";

/// The parts of a name such as `drive_10.mcap` or `drive_2024-05-01-10-00-00_0.bag`. Names sort in
/// the order of recording, even if the clock was set back between two splits.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Split {
    pub recording: String,
    pub is_ros1: bool,
    pub number: Option<u64>,
    /// The time in a ROS 1 split's name, which is another for each split.
    pub started: Option<String>,
}

impl Split {
    pub fn of(path: &Path) -> Self {
        let stem = storage_stem(path).unwrap_or_default();
        let is_ros1 = extensions(path, &stem).to_ascii_lowercase().starts_with(".bag");
        let numbered = stem.rsplit_once('_').and_then(|(name, n)| Some((name, n.parse().ok()?)));
        let Some((name, number)) = numbered else {
            return Self { recording: stem, is_ros1, number: None, started: None };
        };
        let parts = name.split_at_checked(name.len().saturating_sub(TIME_PATTERN.len()));
        let (recording, started) = match parts {
            Some((recording, time)) if is_ros1 && is_time(time) => (recording, Some(time.into())),
            _ => (name, None),
        };
        Self { recording: recording.into(), is_ros1, number: Some(number), started }
    }

    pub fn is_named_like(&self, other: &Self) -> bool {
        (&self.recording, self.is_ros1) == (&other.recording, other.is_ros1)
    }

    /// The name of another split beside `path`, which is this one's. `*` stands for its time.
    pub fn sibling(&self, path: &Path, number: u64) -> PathBuf {
        let time = if self.started.is_some() { "*" } else { "" };
        let extensions = extensions(path, &storage_stem(path).unwrap_or_default());
        path.with_file_name(format!("{}{time}_{number}{extensions}", self.recording))
    }
}

/// What follows `stem` in the file's name.
fn extensions(path: &Path, stem: &str) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_prefix(stem).unwrap_or_default().to_owned()
}

fn is_time(text: &str) -> bool {
    text.bytes().map(|c| if c.is_ascii_digit() { b'0' } else { c }).eq(TIME_PATTERN.iter().copied())
}
