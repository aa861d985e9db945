//! The bytes of a storage file, on disk or in memory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::compression::Codec;

/// Bytes as they are stored.
#[derive(Clone)]
pub enum Stored {
    File(Arc<File>),
    Memory(Arc<[u8]>),
}

impl Stored {
    pub fn length(&self) -> io::Result<u64> {
        match self {
            Self::File(file) => Ok(file.metadata()?.len()),
            Self::Memory(bytes) => Ok(bytes.len() as u64),
        }
    }

    pub fn reader_at(&self, position: u64) -> impl Read + Send + use<> {
        StoredReader { stored: self.clone(), position }
    }

    pub fn codec(&self) -> io::Result<Codec> {
        let mut magic = Vec::new();
        self.reader_at(0).take(size_of::<u32>() as u64).read_to_end(&mut magic)?;
        Ok(Codec::recognise(&magic))
    }

    pub fn unpacked(&self) -> io::Result<Box<dyn Read + Send>> {
        self.codec()?.decoder(BufReader::new(self.reader_at(0)))
    }
}

/// It has a position of its own, so that several can read one open file.
struct StoredReader {
    stored: Stored,
    position: u64,
}

impl Read for StoredReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.stored {
            Stored::File(file) => file.read_at(buffer, self.position)?,
            Stored::Memory(bytes) => {
                bytes.get(self.position as usize..).unwrap_or_default().read(buffer)?
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}
