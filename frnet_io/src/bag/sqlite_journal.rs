//! What a recorder that died left beside its database. SQLite applies that to our copy, but does
//! not say what it had to leave out, so the losses are found here.
//!
//! The formats are those of <https://www.sqlite.org/fileformat2.html>.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::scratch::cannot_use_scratch;
use super::storage::StorageFile;
use crate::error::{Context, Result};
use crate::files::{cannot_read, open_ordinary, read_start};

const ROLLBACK_MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
const LOG_HEADER_BYTES: u64 = 32;
const FRAME_HEADER_BYTES: u64 = 24;

/// The journals of one database.
#[derive(Default)]
pub struct Journals {
    /// The pages as they were before a transaction that never finished.
    rollback: Option<PathBuf>,
    /// Transactions that finished, and were not yet merged into the database.
    write_ahead: Option<PathBuf>,
}

impl Journals {
    pub fn of(file: &StorageFile) -> Self {
        let Some(path) = file.path_on_disk() else { return Self::default() };
        // SQLite keeps them beside the real file. Tools that link every file put them by the link.
        let places = [fs::canonicalize(path).unwrap_or_else(|_| path.into()), path.into()];
        let find = |suffix: &str| {
            let mut journals = places.iter().map(|database| {
                let mut name = database.as_os_str().to_owned();
                name.push(suffix);
                PathBuf::from(name)
            });
            journals.find(|path| fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0))
        };
        Self { rollback: find("-journal"), write_ahead: find("-wal") }
    }

    pub fn is_empty(&self) -> bool {
        self.rollback.is_none() && self.write_ahead.is_none()
    }

    /// Copies them to where SQLite looks for those of the database that was opened as `name`, and
    /// puts an empty file at that name, whose permissions it asks for. All go when dropped.
    pub fn lay_beside(&self, name: &Path) -> Result<Vec<NamedTempFile>> {
        let create = |suffix| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(name.file_name().unwrap_or_default()).rand_bytes(0).suffix(suffix);
            builder.tempfile().with_context(cannot_use_scratch)
        };
        let mut laid = vec![create("")?];
        for (journal, suffix) in [(&self.rollback, "-journal"), (&self.write_ahead, "-wal")] {
            let Some(path) = journal else { continue };
            let mut journal = open_ordinary(path).with_context(|| cannot_read(path))?;
            let mut copy = create(suffix)?;
            // A journal's last bytes can name any file, which SQLite would then delete.
            io::copy(&mut journal, &mut copy)
                .and_then(|_| copy.write_all(&[0; ROLLBACK_MAGIC.len()]))
                .with_context(cannot_use_scratch)?;
            laid.push(copy);
        }
        Ok(laid)
    }

    /// Notes what is lost, given how many of the log's frames SQLite has `merged`. It returns the
    /// last page that those hold.
    pub fn note_losses(&self, file: &StorageFile, merged: u64, page_bytes: u64) -> Result<u64> {
        if let Some(path) = &self.rollback
            && read_start(path, ROLLBACK_MAGIC.len() as u64)? == ROLLBACK_MAGIC
        {
            // The messages of the unfinished transaction are lost.
            file.note_cut();
        }
        let Some(path) = &self.write_ahead else { return Ok(0) };
        let log = open_ordinary(path)?;
        let length = log.metadata()?.len();
        let Some([.., salt_0, salt_1]) = six_words(&log, 0) else { return Ok(0) };
        let starts = (LOG_HEADER_BYTES..length).step_by((FRAME_HEADER_BYTES + page_bytes) as usize);
        let (mut last_page, mut lost_commits, mut is_cut) = (0, 0, false);
        for (index, start) in (0..).zip(starts) {
            file.check_cancelled()?;
            let is_whole = start + FRAME_HEADER_BYTES + page_bytes <= length;
            match six_words(&log, start) {
                Some([page, ..]) if index < merged => last_page = last_page.max(page),
                // Frames with another salt are left over from before the last merge, but never come first.
                Some([_, _, a, b, ..]) if [a, b] != [salt_0, salt_1] => {
                    lost_commits += u64::from(index == 0);
                }
                Some([_, pages_if_commit, ..]) if pages_if_commit > 0 && is_whole => {
                    lost_commits += 1
                }
                _ => is_cut = true,
            }
        }
        if lost_commits > 0 {
            let how = format!("its last {lost_commits} transaction(s) follow a wrong checksum");
            file.shared.ledger.note_damage(path, 0, &how);
        } else if is_cut {
            file.shared.ledger.note_cut(path);
        }
        Ok(last_page.into())
    }
}

/// `None` if the log ends before them.
fn six_words(log: &File, position: u64) -> Option<[u32; 6]> {
    let mut words = [[0; 4]; 6];
    log.read_exact_at(words.as_flattened_mut(), position).ok()?;
    Some(words.map(u32::from_be_bytes))
}
