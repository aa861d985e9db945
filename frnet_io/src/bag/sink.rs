//! The file under the MCAP writer, which makes up for two faults of that library.
//!
//! It can panic when it is closed or dropped after a failed write, so it never sees one: the first
//! failure is kept for its owner to report. And it lists the summary's schemas and channels in a
//! random order, so the end of the file is held back and sorted.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use mcap::records::op;

use super::mcap_summary::{UNCHECKED_TAIL_BYTES, split_record};

/// What the sink's owner can still reach once the library has the sink.
#[derive(Default)]
pub struct Controls {
    pub failure: OnceLock<io::Error>,
    is_ending: AtomicBool,
}

impl Controls {
    /// Call it when all that the library has left to write is the end of the data and the summary.
    pub fn hold_back_the_end(&self) {
        self.is_ending.store(true, Ordering::Relaxed);
    }
}

/// Unbuffered, since the library hands over whole chunks.
pub struct Sink {
    file: File,
    position: u64,
    end: Vec<u8>,
    controls: Arc<Controls>,
}

impl Sink {
    pub fn new(file: File) -> (Self, Arc<Controls>) {
        let controls = Arc::default();
        (Self { file, position: 0, end: Vec::new(), controls: Arc::clone(&controls) }, controls)
    }

    /// Writes what was held back.
    pub fn finish(mut self) {
        let end = with_sorted_summary(&self.end);
        self.write_to_file(&end);
    }

    fn write_to_file(&mut self, bytes: &[u8]) {
        if self.controls.failure.get().is_none()
            && let Err(error) = self.file.write_all(bytes)
        {
            self.controls.failure.get_or_init(|| error);
        }
    }
}

/// `end` is the record that ends the data, the summary, the footer and the magic. Records move only
/// within their group, so every offset stays true.
fn with_sorted_summary(end: &[u8]) -> Vec<u8> {
    let mut rest = end;
    let mut records = Vec::new();
    loop {
        let before = rest;
        let Some((opcode, mut body)) = split_record(&mut rest) else { break };
        let id = matches!(opcode, op::SCHEMA | op::CHANNEL).then(|| body.u16().ok());
        records.push((opcode, id, &before[..before.len() - rest.len()]));
    }
    for group in records.chunk_by_mut(|a, b| a.0 == b.0) {
        group.sort_by_key(|&(_, id, _)| id);
    }
    let summary_start = records.first().map_or(0, |(_, _, data_end)| data_end.len());
    let mut sorted = Vec::from_iter(records.iter().map(|&(_, _, record)| record)).concat();
    sorted.extend(rest);
    let crc_start = sorted.len().saturating_sub(UNCHECKED_TAIL_BYTES);
    if let Some(checked) = sorted.get(summary_start..crc_start) {
        let crc = crc32fast::hash(checked).to_le_bytes();
        sorted[crc_start..].iter_mut().zip(crc).for_each(|(byte, new)| *byte = new);
    }
    sorted
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.controls.is_ending.load(Ordering::Relaxed) {
            true => self.end.extend(bytes),
            false => self.write_to_file(bytes),
        }
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// With seeking disabled, the library only asks where it is.
impl Seek for Sink {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match to {
            SeekFrom::Current(0) => Ok(self.position),
            _ => Err(ErrorKind::NotSeekable.into()),
        }
    }
}
