//! Recognises an input by its contents, so that a copy is the same input and an edit is not.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use frnet_io::Bag;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::interrupt;

/// A larger input is a recording, which a rerun reads only if it was touched after its output was
/// made. Smaller ones are always read, since the sweeps of one sensor often have the same size.
const ALWAYS_HASHED_BYTES: u64 = 64 << 20;
const READ_BYTES: usize = 1 << 18;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputIdentity {
    /// Of its first file.
    pub name: String,
    pub files: usize,
    pub bytes: u64,
    /// Of its files one after another. `None` if they changed while they were read.
    pub sha256: Option<String>,
    /// For a split that is labelled alone, a hash of the transforms that it takes from the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited_transforms: Option<String>,
}

/// The files of one input, as they were when first looked at.
pub struct InputFiles {
    files: Vec<(PathBuf, Option<FileState>)>,
    inherited_transforms: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileState {
    bytes: u64,
    modified: SystemTime,
}

impl FileState {
    /// `None` for anything but an ordinary file. The reader says what is wrong with that.
    fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self { bytes: file.len(), modified: file.modified().ok()? })
    }
}

impl InputFiles {
    pub fn of_cloud(path: &Path) -> Self {
        Self { files: vec![(path.to_owned(), FileState::of(path))], inherited_transforms: None }
    }

    pub fn of_bag(bag: &Bag) -> Self {
        let mut files = Vec::new();
        for path in bag.files() {
            files.push((path.to_owned(), FileState::of(path)));
            // SQLite keeps the newest messages in a log beside the real file.
            let mut log = fs::canonicalize(path).unwrap_or_else(|_| path.into());
            log.as_mut_os_string().push("-wal");
            if let Some(state) = FileState::of(&log).filter(|log| log.bytes > 0) {
                files.push((log, Some(state)));
            }
        }
        let links = bag.inherited_transforms().into_iter();
        let links = Vec::from_iter(links.map(|l| (l.parent, l.child, l.translation, l.rotation)));
        let hash = || super::sha256(format!("{links:?}").as_bytes());
        Self { files, inherited_transforms: (!links.is_empty()).then(hash) }
    }

    pub fn have_changed(&self) -> bool {
        self.files.iter().any(|(path, state)| FileState::of(path) != *state)
    }

    /// Reads the files through.
    pub fn identity(&self) -> Result<InputIdentity> {
        let first = self.files.first().and_then(|(path, _)| path.file_name()).unwrap_or_default();
        let sha256 = self.sha256()?;
        Ok(InputIdentity {
            name: first.to_string_lossy().into(),
            files: self.files.len(),
            bytes: self.bytes(),
            sha256: (!self.have_changed()).then_some(sha256),
            inherited_transforms: self.inherited_transforms.clone(),
        })
    }

    /// Whether these are the contents that `output` says it was made from.
    pub fn are(&self, recorded: &InputIdentity, output: &Path) -> Result<bool> {
        let Some(sha256) = &recorded.sha256 else { return Ok(false) };
        if (self.files.len(), self.bytes()) != (recorded.files, recorded.bytes)
            || self.inherited_transforms != recorded.inherited_transforms
        {
            return Ok(false);
        }
        let is_trusted = recorded.bytes > ALWAYS_HASHED_BYTES && self.are_untouched_since(output);
        Ok(is_trusted || self.sha256()? == *sha256)
    }

    pub fn are_newer_than(&self, output: &Path) -> bool {
        let written = FileState::of(output).map(|output| output.modified);
        self.files.iter().any(|(_, state)| state.is_none_or(|input| Some(input.modified) > written))
    }

    /// Goes by the change time, which a copy that keeps the modification time cannot set back.
    fn are_untouched_since(&self, output: &Path) -> bool {
        let Ok(output) = fs::metadata(output) else { return false };
        let is_older = |input: fs::Metadata| {
            (input.ctime(), input.ctime_nsec()) < (output.mtime(), output.mtime_nsec())
        };
        self.files.iter().all(|(path, _)| fs::metadata(path).is_ok_and(is_older))
    }

    fn bytes(&self) -> u64 {
        self.files.iter().filter_map(|(_, state)| *state).map(|state| state.bytes).sum()
    }

    fn sha256(&self) -> Result<String> {
        let mut hasher = Sha256::new();
        let mut buffer = vec![0; READ_BYTES];
        for (path, state) in &self.files {
            let Some(state) = state else { continue };
            let cannot_read = || format!("cannot read {}", path.display());
            // A file that is still being recorded would never end.
            let mut file = File::open(path).with_context(cannot_read)?.take(state.bytes);
            while let length @ 1.. = file.read(&mut buffer).with_context(cannot_read)? {
                interrupt::check()?;
                hasher.update(&buffer[..length]);
            }
        }
        Ok(format!("{:x}", hasher.finalize()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_input_that_grows_while_it_is_read_matches_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.bin");
        fs::write(&path, "half").unwrap();
        let files = InputFiles::of_cloud(&path);
        fs::write(&path, "half and the rest").unwrap();
        let identity = files.identity().unwrap();
        fs::write(&path, "half").unwrap();
        assert!(!InputFiles::of_cloud(&path).are(&identity, &path).unwrap());
    }

    #[test]
    fn a_large_input_is_read_again_only_if_it_was_touched() {
        let folder = tempfile::tempdir().unwrap();
        let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
        let bytes = ALWAYS_HASHED_BYTES + 1;
        File::create(&input).unwrap().set_len(bytes).unwrap();
        let other = InputIdentity {
            name: "in".into(),
            files: 1,
            bytes,
            sha256: Some("0".into()),
            inherited_transforms: None,
        };
        let hour = Duration::from_secs(3600);
        for (written, is_trusted) in
            [(SystemTime::now() + hour, true), (SystemTime::now() - hour, false)]
        {
            File::create(&output).unwrap().set_modified(written).unwrap();
            assert_eq!(InputFiles::of_cloud(&input).are(&other, &output).unwrap(), is_trusted);
        }
    }
}
