//! Copies of a bag's files in the temporary folder. They have no name there, so the system
//! removes them however the process ends.

use std::any::Any;
use std::env::temp_dir;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::contents::Contents;
use super::storage::{BLOCK_BYTES, StorageFile, lock};
use crate::error::{Context, Result};
use crate::files::shown;

/// Each takes one or two of the process's file descriptors, of which 1,024 are usual.
const MAX_KEPT: usize = 128;

/// The copies that earlier passes made, so that each file is unpacked once.
#[derive(Default)]
pub struct KeptCopies(Mutex<Vec<Kept>>);

struct Kept {
    original: PathBuf,
    bytes: u64,
    copy: Arc<dyn Any + Send + Sync>,
}

impl KeptCopies {
    pub fn get<T: Any + Send + Sync>(&self, file: &StorageFile) -> Option<Arc<T>> {
        let kept = lock(&self.0);
        let kept = kept.iter().find(|kept| kept.original == file.path)?;
        Arc::clone(&kept.copy).downcast().ok()
    }

    /// The copy of `file`. If there is none, `make` gives it and its size.
    pub fn get_or_make<T: Any + Send + Sync>(
        &self,
        file: &StorageFile,
        make: impl FnOnce() -> Result<(T, u64)>,
    ) -> Result<Arc<T>> {
        if let Some(copy) = self.get(file) {
            return Ok(copy);
        }
        self.make_room();
        let name = shown(&file.path);
        log::info!("unpacking {name} into {} (TMPDIR chooses the folder)", temp_dir().display());
        let (copy, bytes) = make()?;
        let copy = Arc::new(copy);
        lock(&self.0).push(Kept { original: file.path.clone(), bytes, copy: copy.clone() });
        Ok(copy)
    }

    /// Leaves at least half of the folder's room free. The latest copies go first, because the
    /// next pass starts with the earliest.
    fn make_room(&self) {
        let free_bytes = || {
            let disk = rustix::fs::statvfs(temp_dir());
            disk.map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
        };
        let mut kept = lock(&self.0);
        while kept.len() >= MAX_KEPT || kept.iter().map(|k| k.bytes).sum::<u64>() > free_bytes() {
            kept.pop();
        }
    }
}

pub fn nameless_file() -> Result<File> {
    tempfile::tempfile().with_context(cannot_use_scratch)
}

/// Writes the unpacked contents of `file` to `copy`, and returns their length.
pub fn unpack_into(file: &StorageFile, mut copy: &File) -> Result<u64> {
    let mut contents = Contents::open(file)?;
    let mut length = 0;
    loop {
        file.check_cancelled()?;
        let bytes = contents.read(length, BLOCK_BYTES)?;
        if bytes.is_empty() {
            return Ok(length);
        }
        copy.write_all(bytes).with_context(cannot_use_scratch)?;
        length += bytes.len() as u64;
    }
}

pub fn cannot_use_scratch() -> String {
    format!("cannot unpack it into {} (if that is full, set TMPDIR)", temp_dir().display())
}
