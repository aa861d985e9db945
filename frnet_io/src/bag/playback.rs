//! One pass over a bag: the blocks of all its files, merged into time order.
//!
//! A block is read when its earliest message is due. So a bag in time order has one block in
//! memory, and a bag stored by topic has one for each topic.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::compression::unpack_message;
use super::containers::open_storage;
use super::held::{Held, Turn};
use super::record::{Channel, Record};
use super::storage::{Shared, StorageReader, Surveyed};
use crate::error::{Context, Result};
use crate::files::cannot_read;
use crate::limits::{UnpackingBudget, file_limit};

/// Splits that overlap in time are open together, up to this many.
const MAX_OPEN_FILES: usize = 64;

pub struct Playback {
    path: PathBuf,
    shared: Arc<Shared>,
    files: Arc<[Surveyed]>,
    /// Channels that are still to be given as records, with the next one last.
    unannounced: Vec<Arc<Channel>>,
    /// Blocks that are still to be read, likewise.
    unread: Vec<Turn>,
    /// How many of those each file has.
    unread_counts: Vec<usize>,
    readers: BTreeMap<usize, Box<dyn StorageReader>>,
    held: Held,
    budget: UnpackingBudget,
    /// By topic, how many of the messages that the bag counts have not been given yet.
    outstanding: BTreeMap<String, u64>,
}

impl Playback {
    pub fn new(
        path: PathBuf,
        shared: Arc<Shared>,
        files: Arc<[Surveyed]>,
        outstanding: BTreeMap<String, u64>,
    ) -> Self {
        let mut seen = BTreeSet::new();
        let channels = files.iter().flat_map(|file| file.survey.channels.values());
        let mut unannounced = Vec::from_iter(channels.filter(|&c| seen.insert(c)).cloned());
        unannounced.reverse();
        let mut unread = Vec::new();
        for (file, Surveyed { survey, .. }) in files.iter().enumerate() {
            let times = survey.blocks.iter().map(|block| block.earliest).enumerate();
            unread.extend(times.map(|(block, time)| Turn { time, file, block, record: 0 }));
        }
        unread.sort_unstable_by_key(|&turn| Reverse(turn));
        let bag_bytes = files.iter().map(|file| file.bytes).sum();
        Self {
            path,
            shared,
            unannounced,
            unread,
            unread_counts: files.iter().map(|file| file.survey.blocks.len()).collect(),
            readers: BTreeMap::new(),
            held: Held::new(file_limit(bag_bytes)),
            budget: UnpackingBudget::for_file_of(bag_bytes),
            outstanding,
            files,
        }
    }

    /// After `None`, the bag's losses are complete.
    pub fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            self.shared.hooks.check_cancelled()?;
            if let Some(channel) = self.unannounced.pop() {
                return Ok(Some(Record::Channel(channel)));
            }
            let is_due = |block: &mut Turn| self.held.next_turn().is_none_or(|next| *block < next);
            if let Some(block) = self.unread.pop_if(is_due) {
                let read = self.read_block(block);
                read.with_context(|| cannot_read(&self.files[block.file].file.path))?;
                continue;
            }
            let Some((turn, mut record)) = self.held.pop()? else {
                self.outstanding.retain(|_, count| *count > 0);
                let missing = std::mem::take(&mut self.outstanding);
                self.shared.ledger.note_missing_messages(&self.path, missing);
                return Ok(None);
            };
            if let Record::Message(message) = &mut record {
                let Surveyed { file, bytes, .. } = &self.files[turn.file];
                let unpacked = unpack_message(message, *bytes, &mut self.budget);
                if let Err(how) = unpacked.with_context(|| cannot_read(&file.path))? {
                    file.note_damage(message.log_time, &how);
                    continue;
                }
                if let Some(count) = self.outstanding.get_mut(&message.channel.topic) {
                    *count = count.saturating_sub(1);
                }
            }
            return Ok(Some(record));
        }
    }

    fn read_block(&mut self, block: Turn) -> Result<()> {
        let Surveyed { file, survey, .. } = &self.files[block.file];
        let mut reader = match self.readers.remove(&block.file) {
            Some(reader) => reader,
            None => open_storage(file)?,
        };
        let mut turn = block;
        reader.read_block(survey, &survey.blocks[block.block], &mut |record| {
            turn.record += 1;
            turn.time = match &record {
                Record::Message(message) => message.log_time,
                _ => block.time,
            };
            self.held.push(turn, record)
        })?;
        self.unread_counts[block.file] -= 1;
        if self.unread_counts[block.file] > 0 && self.readers.len() < MAX_OPEN_FILES {
            self.readers.insert(block.file, reader);
        }
        Ok(())
    }
}
