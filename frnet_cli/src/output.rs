//! Outputs that appear whole or not at all, and never in an input's place.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use tempfile::NamedTempFile;

/// A hidden file beside its destination. Dropping it leaves nothing behind.
pub struct PendingFile {
    scratch: NamedTempFile,
    destination: PathBuf,
}

impl PendingFile {
    pub fn create(destination: &Path) -> Result<Self> {
        // Renaming over a link would replace the link, not the file that the user means.
        let destination = fs::canonicalize(destination).unwrap_or_else(|_| destination.into());
        ensure!(
            fs::metadata(&destination).map_or(true, |existing| existing.is_file()),
            "cannot write {}: it is a folder or a device; name an ordinary file",
            destination.display()
        );
        let folder = destination.parent().filter(|parent| !parent.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let scratch = fs::create_dir_all(folder).and_then(|()| {
            tempfile::Builder::new()
                .prefix(".frnet-")
                .suffix(".tmp")
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder)
        });
        Ok(Self { scratch: scratch.map_err(|e| write_error(&destination, &e))?, destination })
    }

    pub fn file(&self) -> &File {
        self.scratch.as_file()
    }

    pub fn commit(self) -> Result<()> {
        let destination = self.destination.clone();
        self.commit_as(&destination)
    }

    pub fn commit_as(self, path: &Path) -> Result<()> {
        // Without this, a power loss could leave an empty file that a folder run takes as finished.
        self.file().sync_all().map_err(|error| write_error(path, &error))?;
        self.scratch.persist(path).map_err(|failed| write_error(path, &failed.error))?;
        Ok(())
    }

    pub fn destination(&self) -> &Path {
        &self.destination
    }
}

/// Writes `path` by atomic rename, making its folder if need be.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let pending = PendingFile::create(path)?;
    pending.file().write_all(contents).map_err(|error| write_error(path, &error))?;
    pending.commit()
}

pub fn write_error(path: &Path, error: &io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            "the disk is full or a size limit was reached; free some space or write elsewhere"
        }
        _ => "choose a place that can be written to",
    };
    anyhow!("cannot write {}: {error}: {remedy}", path.display())
}

/// Fails if `output` is `input` under any name: a link, another spelling or another mount.
pub fn refuse_to_replace(input: &Path, output: &Path) -> Result<()> {
    let identity = |path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    ensure!(
        identity(output).is_none() || identity(output) != identity(input),
        "the output {} is also an input, which is never replaced; choose another name",
        output.display()
    );
    Ok(())
}
