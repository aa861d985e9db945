//! The file under the MCAP writer. That library can panic when it is closed or dropped after a
//! failed write, so it never sees one: the first failure is kept for its owner to report.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::sync::{Arc, OnceLock};

pub type Failure = Arc<OnceLock<io::Error>>;

/// Unbuffered, since the library hands over whole chunks.
pub struct Sink {
    file: File,
    position: u64,
    failure: Failure,
}

impl Sink {
    pub fn new(file: File) -> (Self, Failure) {
        let failure = Failure::default();
        (Self { file, position: 0, failure: Arc::clone(&failure) }, failure)
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.failure.get().is_none()
            && let Err(error) = self.file.write_all(bytes)
        {
            self.failure.get_or_init(|| error);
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
