//! One storage file of a bag, and what the reader of each container does with it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::compression::Codec;
use super::record::{Record, Topic};
use crate::error::Result;
use crate::options::Hooks;

/// Reads one storage file. Damage loses records, with a warning; an error means that the file
/// cannot be used at all.
pub trait StorageReader: Send {
    fn next_record(&mut self) -> Result<Option<Record>>;

    /// The topics according to the file's own index, if that is whole.
    fn indexed_topics(&mut self) -> Option<Vec<Topic>>;
}

pub trait Seekable: BufRead + Seek + Send {}

impl<T: BufRead + Seek + Send> Seekable for T {}

/// A file on disk or in memory, which can be opened any number of times.
#[derive(Clone)]
pub struct StorageFile {
    /// For a file in memory, only its name in messages.
    pub path: PathBuf,
    in_memory: Option<Arc<[u8]>>,
    pub hooks: Hooks,
}

impl StorageFile {
    pub fn on_disk(path: PathBuf, hooks: &Hooks) -> Self {
        Self { path, in_memory: None, hooks: hooks.clone() }
    }

    pub fn in_memory(name: &str, bytes: Arc<[u8]>, hooks: &Hooks) -> Self {
        Self { path: name.into(), in_memory: Some(bytes), hooks: hooks.clone() }
    }

    pub fn path_on_disk(&self) -> Option<&Path> {
        self.in_memory.is_none().then_some(&self.path)
    }

    /// The bytes as they are stored.
    pub fn open_raw(&self) -> io::Result<Box<dyn Seekable>> {
        Ok(match &self.in_memory {
            Some(bytes) => Box::new(Cursor::new(Arc::clone(bytes))),
            None => Box::new(BufReader::new(File::open(&self.path)?)),
        })
    }

    /// The contents, unpacked on the way if the file was compressed whole.
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut raw = self.open_raw()?;
        Codec::recognise(raw.fill_buf()?).unpack_stream(raw)
    }

    pub fn is_compressed(&self) -> io::Result<bool> {
        Ok(Codec::recognise(self.open_raw()?.fill_buf()?) != Codec::None)
    }

    pub fn warn_cut_short(&self) {
        self.hooks.warn(&format!(
            "{} is truncated (was the recording cut short?); using every whole message before the \
             cut",
            self.path.display()
        ));
    }

    pub fn warn_damaged(&self, how: &str) {
        self.hooks.warn(&format!(
            "{} is damaged: {how}; using the messages that can still be read",
            self.path.display()
        ));
    }
}
