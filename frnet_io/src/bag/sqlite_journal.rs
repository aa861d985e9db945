//! What a recorder that died left beside its database, applied to our copy of that.
//!
//! SQLite would do this itself, but only for files with names, and those would outlive a kill.
//! Both formats are those of <https://www.sqlite.org/fileformat2.html>. Numbers are big-endian.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::scratch::cannot_use_scratch;
use super::storage::StorageFile;
use crate::error::{Context, Result};
use crate::files::{cannot_read, open_ordinary};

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

    pub fn apply(&self, file: &StorageFile, copy: &File, page_bytes: u64) -> Result<()> {
        let open = |path| Journal::open(path, file, copy, page_bytes);
        if let Some(path) = &self.rollback {
            open(path).and_then(|it| it.roll_back()).with_context(|| cannot_read(path))?;
        }
        if let Some(path) = &self.write_ahead {
            open(path).and_then(|it| it.merge_log()).with_context(|| cannot_read(path))?;
        }
        Ok(())
    }
}

struct Journal<'a> {
    path: &'a Path,
    journal: File,
    length: u64,
    file: &'a StorageFile,
    copy: &'a File,
    page_bytes: u64,
    /// A higher page number would make a huge copy of small files.
    max_pages: u64,
}

impl<'a> Journal<'a> {
    fn open(
        path: &'a Path,
        file: &'a StorageFile,
        copy: &'a File,
        page_bytes: u64,
    ) -> Result<Self> {
        let journal = open_ordinary(path)?;
        let length = journal.metadata()?.len();
        let max_pages = 2 * (copy.metadata()?.len() + length) / page_bytes;
        Ok(Self { path, journal, length, file, copy, page_bytes, max_pages })
    }

    /// `None` if the journal ends before them.
    fn read(&self, position: u64, count: u64) -> Result<Option<Vec<u8>>> {
        self.file.check_cancelled()?;
        if position + count > self.length {
            return Ok(None);
        }
        let mut bytes = vec![0; count as usize];
        self.journal.read_exact_at(&mut bytes, position)?;
        Ok(Some(bytes))
    }

    /// Pages count from 1.
    fn put_page(&self, number: u32, page: &[u8]) -> Result<()> {
        if (1..=self.max_pages).contains(&number.into()) {
            let position = u64::from(number - 1) * self.page_bytes;
            self.copy.write_all_at(page, position).with_context(cannot_use_scratch)?;
        }
        Ok(())
    }

    /// Never lengthens the copy, since zeros in place of lost pages would pass for data.
    fn keep_pages(&self, pages: u32) -> Result<()> {
        let length = self.copy.metadata()?.len().min(u64::from(pages) * self.page_bytes);
        self.copy.set_len(length).with_context(cannot_use_scratch)
    }

    /// The journal is a run of segments, each a header that fills a sector and then old pages.
    fn roll_back(&self) -> Result<()> {
        const MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
        const HEADER_BYTES: u64 = 28;
        /// The checksum adds up one byte in this many, from the end of the page.
        const CHECKSUM_STRIDE: usize = 200;

        let mut position = 0;
        while let Some(header) = self.read(position, HEADER_BYTES)?.filter(|h| h[..8] == MAGIC) {
            let [count, nonce, old_pages, sector_bytes, _page_bytes] = words(&header[8..]);
            if position == 0 {
                // The messages of the unfinished transaction are lost.
                self.file.note_cut();
                self.keep_pages(old_pages)?;
            }
            let sector_bytes = u64::from(sector_bytes).max(HEADER_BYTES);
            position += sector_bytes;
            for _ in 0..count {
                let Some(record) = self.read(position, self.page_bytes + 8)? else { return Ok(()) };
                let (page, checksum) = record[4..].split_at(self.page_bytes as usize);
                let sampled = page.iter().rev().skip(CHECKSUM_STRIDE - 1).step_by(CHECKSUM_STRIDE);
                if [sampled.fold(nonce, |sum, &byte| sum.wrapping_add(byte.into()))]
                    != words(checksum)
                {
                    return Ok(());
                }
                let [number] = words(&record);
                self.put_page(number, page)?;
                position += record.len() as u64;
            }
            position = position.next_multiple_of(sector_bytes);
        }
        Ok(())
    }

    fn merge_log(&self) -> Result<()> {
        let (frames, pages) = self.committed_frames()?;
        for index in 0..frames {
            let Some(frame) = self.frame(index)? else { break };
            let [number] = words(&frame);
            self.put_page(number, &frame[FRAME_HEADER_BYTES..])?;
        }
        if frames > 0 { self.keep_pages(pages) } else { Ok(()) }
    }

    fn frame(&self, index: u64) -> Result<Option<Vec<u8>>> {
        self.read(self.frame_start(index), FRAME_HEADER_BYTES as u64 + self.page_bytes)
    }

    fn frame_start(&self, index: u64) -> u64 {
        LOG_HEADER_BYTES + index * (FRAME_HEADER_BYTES as u64 + self.page_bytes)
    }

    /// How many of the log's frames belong to whole transactions, and the database's pages after
    /// those. Each checksum goes on from the one before, so none counts after one that is wrong.
    fn committed_frames(&self) -> Result<(u64, u32)> {
        /// Its lowest bit says whether checksums take the data as big-endian.
        const MAGIC: u32 = 0x377f_0682;
        let ledger = &self.file.shared.ledger;
        let Some(header) = self.read(0, LOG_HEADER_BYTES)? else { return Ok((0, 0)) };
        let [magic, _version, page_bytes, _checkpoint, salt @ .., sum_0, sum_1] =
            words::<8>(&header);
        let add = |sums, bytes: &[u8]| add_to_checksum(sums, bytes, magic != MAGIC);
        let mut sums = add([0, 0], &header[..24]);
        if magic & !1 != MAGIC || u64::from(page_bytes) != self.page_bytes || sums != [sum_0, sum_1]
        {
            ledger.note_damage(self.path, 0, "it is no write-ahead log of this database");
            return Ok((0, 0));
        }
        let mut committed = (0, 0);
        let mut is_chained = true;
        let mut lost_commits = 0;
        let mut index = 0;
        while let Some(frame) = self.frame(index)? {
            index += 1;
            let [_page, pages_if_commit, frame_salt @ .., sum_0, sum_1] = words::<6>(&frame);
            sums = add(add(sums, &frame[..8]), &frame[FRAME_HEADER_BYTES..]);
            // Frames with another salt are left over from before the last merge.
            is_chained &= frame_salt == salt && sums == [sum_0, sum_1];
            match pages_if_commit > 0 && frame_salt == salt {
                true if is_chained => committed = (index, pages_if_commit),
                true => lost_commits += 1,
                false => {}
            }
        }
        let is_cut = is_chained && self.length > self.frame_start(committed.0);
        if lost_commits > 0 {
            let how = format!("its last {lost_commits} transaction(s) follow a wrong checksum");
            ledger.note_damage(self.path, 0, &how);
        } else if is_cut {
            ledger.note_cut(self.path);
        }
        Ok(committed)
    }
}

const LOG_HEADER_BYTES: u64 = 32;
const FRAME_HEADER_BYTES: usize = 24;

/// The first `N` numbers of `bytes`, which must hold them.
fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    let words = bytes.as_chunks().0;
    std::array::from_fn(|index| u32::from_be_bytes(words[index]))
}

fn add_to_checksum([mut first, mut second]: [u32; 2], bytes: &[u8], big_endian: bool) -> [u32; 2] {
    let word = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    for &[a, b] in bytes.as_chunks().0.as_chunks().0 {
        first = first.wrapping_add(word(a)).wrapping_add(second);
        second = second.wrapping_add(word(b)).wrapping_add(first);
    }
    [first, second]
}
