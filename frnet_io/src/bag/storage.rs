//! One storage file of a bag, and what the reader of each container does with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::channel_pool::ChannelPool;
use super::losses::Ledger;
use super::record::{Channel, Record};
use super::scratch::KeptCopies;
use super::stored::Stored;
use crate::error::Result;
use crate::files::open_ordinary;
use crate::options::Hooks;

/// About how much is read at a time from a file that has no chunks, or small ones.
pub const BLOCK_BYTES: u64 = 1 << 20;

/// Reads one storage file. Damage loses records and goes into the bag's ledger; an error means
/// that the file cannot be used at all.
pub trait StorageReader: Send {
    /// From the file's index if that is whole, or else by reading the file through.
    fn survey(&mut self) -> Result<Survey>;

    /// Gives `take` the messages and extras of one of the survey's blocks.
    fn read_block(&mut self, survey: &Survey, block: &Block, take: &mut Take) -> Result<()>;
}

pub type Take<'a> = dyn FnMut(Record) -> Result<()> + 'a;

/// A file's table of contents.
#[derive(Default)]
pub struct Survey {
    /// By the file's own ids.
    pub channels: BTreeMap<u64, Arc<Channel>>,
    /// By channel id, how many messages the file should give.
    pub counts: BTreeMap<u64, u64>,
    /// In the order in which they are stored.
    pub blocks: Vec<Block>,
}

/// A file that can be read, and its table of contents.
pub struct Surveyed {
    pub file: StorageFile,
    pub survey: Survey,
    /// Its length on disk.
    pub bytes: u64,
}

/// A part of a file that can be read by itself.
pub struct Block {
    /// Byte positions or row ids, as the container has it.
    pub start: u64,
    pub end: u64,
    /// No message in it was recorded before this.
    pub earliest: u64,
}

/// What the files of one bag share, through all passes over it.
pub struct Shared {
    pub hooks: Hooks,
    pub ledger: Ledger,
    pub channels: ChannelPool,
    pub copies: KeptCopies,
}

impl Shared {
    pub fn new(hooks: &Hooks) -> Arc<Self> {
        let hooks = hooks.without_repeats();
        let ledger = Ledger::new(&hooks);
        Arc::new(Self { hooks, ledger, channels: Default::default(), copies: Default::default() })
    }
}

/// A file on disk or in memory, which can be opened any number of times.
#[derive(Clone)]
pub struct StorageFile {
    /// For a file in memory, only its name in messages.
    pub path: PathBuf,
    pub in_memory: Option<Arc<[u8]>>,
    pub shared: Arc<Shared>,
}

impl StorageFile {
    pub fn path_on_disk(&self) -> Option<&Path> {
        self.in_memory.is_none().then_some(&self.path)
    }

    /// The bytes as they are stored.
    pub fn open(&self) -> Result<Stored> {
        match &self.in_memory {
            Some(bytes) => Ok(Stored::Memory(Arc::clone(bytes))),
            None => Ok(Stored::File(Arc::new(open_ordinary(&self.path)?))),
        }
    }

    /// `place` tells this damage from any other in the file, so that it is counted once.
    pub fn note_damage(&self, place: u64, how: &str) {
        self.shared.ledger.note_damage(&self.path, place, how);
    }

    pub fn note_cut(&self) {
        self.shared.ledger.note_cut(&self.path);
    }

    pub fn check_cancelled(&self) -> Result<()> {
        self.shared.hooks.check_cancelled()
    }
}
