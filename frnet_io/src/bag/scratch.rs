//! Copies of a bag's files in the temporary folder. They have no name there, so the system
//! removes them however the process ends.

use std::any::Any;
use std::env::temp_dir;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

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
    pub fn get<T: Any + Send + Sync>(&self, file: &Path) -> Option<Arc<T>> {
        let kept = self.0.lock();
        let kept = kept.iter().find(|kept| kept.original == file)?;
        Arc::clone(&kept.copy).downcast().ok()
    }

    /// The copy of `file`. If there is none, `make` gives it and its size.
    pub fn get_or_make<T: Any + Send + Sync>(
        &self,
        file: &Path,
        make: impl FnOnce() -> Result<(T, u64)>,
    ) -> Result<Arc<T>> {
        if let Some(copy) = self.get(file) {
            return Ok(copy);
        }
        self.make_room();
        let name = shown(file);
        log::info!("unpacking {name} into {} (TMPDIR chooses the folder)", temp_dir().display());
        let (copy, bytes) = make()?;
        let copy = Arc::new(copy);
        self.0.lock().push(Kept { original: file.into(), bytes, copy: copy.clone() });
        Ok(copy)
    }

    /// Leaves at least half of the folder's room free. The latest copies go first, because the
    /// next pass starts with the earliest.
    fn make_room(&self) {
        let free_bytes = || {
            let disk = rustix::fs::statvfs(temp_dir());
            disk.map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
        };
        let mut kept = self.0.lock();
        while kept.len() >= MAX_KEPT || kept.iter().map(|k| k.bytes).sum::<u64>() > free_bytes() {
            kept.pop();
        }
    }
}

pub fn nameless_file() -> Result<File> {
    tempfile::tempfile().with_context(cannot_use_scratch)
}

pub fn cannot_use_scratch() -> String {
    format!("cannot unpack it into {} (if that is full, set TMPDIR)", temp_dir().display())
}
