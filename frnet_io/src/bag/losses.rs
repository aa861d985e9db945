//! What reading a bag could not recover.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use crate::printable::printable;

/// What a bag has lost, from [`Bag::losses`](crate::Bag::losses). It displays as one line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Losses {
    /// How many chunks, records or runs of bytes were skipped as damaged.
    pub damaged_parts: u64,
    /// By topic, how many messages the bag's index or metadata counts beyond those that were read.
    pub missing_messages: BTreeMap<String, u64>,
    /// Splits that the metadata lists or the numbering implies, but that are absent or unreadable.
    pub missing_files: Vec<PathBuf>,
    /// Files that end early, as they do when the recorder loses power.
    pub truncated_files: Vec<PathBuf>,
}

impl Losses {
    /// Whether nothing is known to be lost.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if self.damaged_parts > 0 {
            parts.push(format!("{} damaged part(s)", self.damaged_parts));
        }
        let missing = self.missing_messages.iter();
        parts.extend(missing.map(|(topic, count)| format!("{count} message(s) on {topic}")));
        parts.extend(self.missing_files.iter().map(|file| format!("the split {}", file.display())));
        let truncated = self.truncated_files.iter();
        parts.extend(truncated.map(|file| format!("the end of {} (truncated)", file.display())));
        match parts.is_empty() {
            true => formatter.write_str("nothing"),
            false => formatter.write_str(&printable(&parts.join(", "))),
        }
    }
}
