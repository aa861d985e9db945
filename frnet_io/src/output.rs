//! Outputs that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, ErrorKind, Result, ensure};

/// That of any new file, less the umask. A temporary file would otherwise be its owner's alone.
const ORDINARY_MODE: u32 = 0o666;

/// An output that is still being written, as a hidden file beside its destination. Dropping it
/// leaves nothing behind.
#[derive(Debug)]
pub struct PendingFile {
    scratch: NamedTempFile,
    /// As the caller spelt it.
    path: PathBuf,
    /// With links followed, since a rename would replace the link and not the file that it names.
    destination: PathBuf,
}

impl PendingFile {
    /// Starts a file that will become `path`, making its folder if need be.
    pub fn create(path: &Path) -> Result<Self> {
        let destination = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        ensure!(
            fs::metadata(&destination).map_or(true, |existing| existing.is_file()),
            InvalidArgument,
            "cannot write {}: it is a folder or a device; name an ordinary file",
            destination.display()
        );
        let folder = destination.parent().filter(|parent| !parent.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let scratch = fs::create_dir_all(folder).and_then(|()| {
            tempfile::Builder::new()
                .prefix(".frnet-")
                .suffix(".tmp")
                .permissions(Permissions::from_mode(ORDINARY_MODE))
                .tempfile_in(folder)
        });
        let scratch = scratch.map_err(|error| write_error(&destination, &error))?;
        Ok(Self { scratch, path: path.to_owned(), destination })
    }

    /// Writes all of `bytes` after what was written so far.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file().write_all(bytes).map_err(|error| write_error(&self.path, &error))
    }

    /// The hidden file, for checking its contents before the commit.
    pub fn file(&self) -> &File {
        self.scratch.as_file()
    }

    /// Gives the file its name, replacing any file of that name.
    pub fn commit(self) -> Result<()> {
        let destination = self.destination.clone();
        self.commit_as(&destination)
    }

    pub(crate) fn commit_as(self, path: &Path) -> Result<()> {
        // Without this, a power loss could leave an empty file that a folder run takes as finished.
        self.file().sync_all().map_err(|error| write_error(path, &error))?;
        self.scratch.persist(path).map_err(|failed| write_error(path, &failed.error))?;
        Ok(())
    }

    pub(crate) fn destination(&self) -> &Path {
        &self.destination
    }
}

/// Writes `path` by atomic rename, making its folder if need be.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let mut pending = PendingFile::create(path)?;
    pending.append(contents)?;
    pending.commit()
}

pub(crate) fn write_error(path: &Path, error: &io::Error) -> Error {
    let remedy = match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => {
            "the disk is full or a size limit was reached; free some space or write elsewhere"
        }
        _ => "choose a place that can be written to",
    };
    let message = format!("cannot write {}: {error}: {remedy}", path.display());
    Error::new(ErrorKind::Io(error.kind()), message)
}
