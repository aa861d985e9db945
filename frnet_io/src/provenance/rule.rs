//! The one rule for replacing a file: only an output of ours that nobody has changed may go.

use std::fs;
use std::io::{self, ErrorKind::AlreadyExists};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, fsetxattr, getxattr};

use super::seal::{self, Seal};
use super::storage::{self, Proven};
use super::{Provenance, detached, sha256};
use crate::error::{Context, Error, ErrorKind, Result, error};
use crate::files::{cannot_read, open_ordinary, place_of};
use crate::output::{PendingFile, check_ordinary, write_error};
use crate::{BagWriter, Format, Hooks};

/// Holds a hash of the input's path. That is no part of the record, which is the same wherever the
/// input lies. An output that has lost it is only harder to replace.
const SOURCE_ATTRIBUTE: &str = "user.frnet.source";

/// Decides which files may be replaced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutputRule {
    /// Whether any file may be replaced.
    pub force: bool,
    /// How the caller's user would set `force`, such as `--force`.
    pub force_option: &'static str,
    /// Cancels the reading of a file that is in the way.
    pub hooks: Hooks,
}

impl OutputRule {
    /// `force_option` is how the caller's user would set `force`, for the remedy in a refusal.
    pub fn new(force: bool, force_option: &'static str) -> Self {
        Self { force, force_option, hooks: Hooks::default() }
    }

    /// The right to write `path`. Unless it is forced, this fails with the kind
    /// `Io(AlreadyExists)` if a file is there that is not an unchanged output of ours, or that
    /// holds a user's own labels. It writes nothing, so call it before the work.
    pub fn claim(&self, path: &Path) -> Result<Output> {
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        check_ordinary(&real)?;
        let found = state_of(&real);
        let mut proven = None;
        if real.is_file() {
            proven = match storage::prove(path, &real, &self.hooks) {
                Err(error) if self.force && error.kind() != ErrorKind::Cancelled => None,
                proof => proof.with_context(|| format!("cannot check {}", path.display()))?,
            };
        }
        let output =
            Output { rule: self.clone(), path: path.into(), real, found, proven, source: None };
        if output.found.is_some() && !output.is_ours() && !self.force {
            return Err(output.refusal(storage::lack_of_proof(path)));
        }
        if output.earlier().is_some_and(|provenance| provenance.edited) && !self.force {
            return Err(output.refusal("holds labels that were edited before they were saved"));
        }
        Ok(output)
    }
}

/// A file's inode, length and time of change, which differ whenever it is written to or replaced.
type FileState = (u64, u64, (i64, i64));

/// A link to nothing counts as a file, since a rename would replace it.
fn state_of(path: &Path) -> Option<FileState> {
    let file = fs::symlink_metadata(path).ok()?;
    Some((file.ino(), file.len(), (file.ctime(), file.ctime_nsec())))
}

/// A file that may be written. It appears whole or not at all, with the proof that it is ours.
#[derive(Debug)]
pub struct Output {
    rule: OutputRule,
    path: PathBuf,
    /// With links followed.
    real: PathBuf,
    /// What was there when it was claimed.
    found: Option<FileState>,
    proven: Option<Proven>,
    source: Option<String>,
}

impl Output {
    /// Whether the file that is there now is an unchanged output of ours.
    pub fn is_ours(&self) -> bool {
        self.proven.is_some()
    }

    /// What made the file that is there now, if that is an unchanged output with labels.
    pub fn earlier(&self) -> Option<&Provenance> {
        self.proven.as_ref()?.provenance.as_ref()
    }

    /// The error if the file that is there must stay. `reason` follows "it".
    pub fn refusal(&self, reason: &str) -> Error {
        let message = format!(
            "not replacing {}: it {reason}; choose another output, move it away, or replace it \
             with {}",
            self.path.display(),
            self.rule.force_option
        );
        Error::new(ErrorKind::Io(AlreadyExists), message)
    }

    /// Notes where the input lies, for a later [`Output::earlier_was_made_at`].
    pub fn set_source(&mut self, input: &Path) {
        self.source = Some(place_hash(input));
    }

    /// Whether the file that is there now is known to come from an input at this path. A plain
    /// copy of it does not know, nor does a file system without extended attributes.
    pub fn earlier_was_made_at(&self, input: &Path) -> bool {
        let mut stored = [0; seal::BLANK.len()];
        getxattr(&self.real, SOURCE_ATTRIBUTE, &mut stored[..]).is_ok()
            && stored == place_hash(input).as_bytes()
    }

    /// Writes the file that `encode` gives. That gets the
    /// [`WriteOptions::comment`](crate::WriteOptions::comment) for the format of the file's name.
    /// `provenance` is `None` for a file that no input's labels are in.
    pub fn write<E: From<Error>>(
        self,
        provenance: Option<&Provenance>,
        encode: impl FnOnce(Option<String>) -> Result<Vec<u8>, E>,
    ) -> Result<(), E> {
        let format = self.path.extension().and_then(|name| Format::named(name.to_str()?));
        if !format.is_some_and(|format| format.holds_comment()) {
            let pending = PendingFile::with_contents(&self.path, &encode(None)?)?;
            return Ok(self.commit_detached(provenance, pending)?);
        }
        let contents = encode(Some(storage::record(seal::BLANK, provenance)))?;
        let pending = PendingFile::with_contents(&self.path, &contents)?;
        Ok(self.commit_sealed(Seal::in_comment(pending.file()), pending)?)
    }

    /// Writes a file of any kind that no input's labels are in, such as a table or a page.
    pub fn write_report(self, contents: &[u8]) -> Result<()> {
        let pending = PendingFile::with_contents(&self.path, contents)?;
        self.commit_detached(None, pending)
    }

    /// Names a table that was written piece by piece, to a [`PendingFile`] for this output's path.
    pub fn finish_table(self, table: PendingFile, provenance: &Provenance) -> Result<()> {
        self.commit_detached(Some(provenance), table)
    }

    /// As [`Output::write_report`], for a file that was written bit by bit.
    pub(crate) fn commit_report(self, pending: PendingFile) -> Result<()> {
        self.commit_detached(None, pending)
    }

    /// Removes the file, with its record, if it is an unchanged output of ours.
    pub fn remove_if_ours(self) -> Result<()> {
        let Some(proven) = self.proven.filter(|_| state_of(&self.real) == self.found) else {
            return Ok(());
        };
        fs::remove_file(&self.path).map_err(|error| write_error(&self.path, &error))?;
        proven.detached_digest.inspect(|digest| detached::remove(&self.path, digest));
        Ok(())
    }

    /// Renames an unchanged output of ours to a free name such as `scan.outdated_pcd`, which no tool
    /// takes for an output. Gives that name.
    pub fn set_aside(self) -> Result<Option<PathBuf>> {
        let Some(proven) = self.proven.filter(|_| state_of(&self.real) == self.found) else {
            return Ok(None);
        };
        let extension = self.path.extension().unwrap_or_default().display();
        let (mut aside, mut count) = (self.path.with_extension(format!("outdated_{extension}")), 1);
        while state_of(&aside).is_some() {
            count += 1;
            aside.set_extension(format!("outdated{count}_{extension}"));
        }
        fs::rename(&self.path, &aside).map_err(|error| write_error(&self.path, &error))?;
        proven.detached_digest.inspect(|digest| detached::remove(&self.path, digest));
        Ok(Some(aside))
    }

    /// As [`Output::write_report`], with a copy of a file that another library wrote.
    pub fn adopt(self, written: &Path) -> Result<()> {
        let mut written = open_ordinary(written).with_context(|| cannot_read(written))?;
        let pending = PendingFile::create(&self.path)?;
        io::copy(&mut written, &mut pending.file())
            .map_err(|error| write_error(&self.path, &error))?;
        self.commit_detached(None, pending)
    }

    /// Starts a bag, for [`Output::finish_bag`].
    pub fn create_bag(&self, hooks: &Hooks) -> Result<BagWriter> {
        let mut writer = BagWriter::create(&self.path, hooks)?;
        storage::reserve_in_bag(&mut writer);
        Ok(writer)
    }

    /// Closes the bag, and says where it is. A partial one gets [`BagWriter::partial_name`], under
    /// the same rule. A whole one removes the partial one of its input.
    pub fn finish_bag(self, mut writer: BagWriter, provenance: Provenance) -> Result<PathBuf> {
        // A bag is closed after a cancellation too.
        let rule = OutputRule { hooks: Hooks::default(), ..self.rule.clone() };
        let partial = BagWriter::partial_name(&self.real);
        let (is_partial, input_name) = (provenance.partial, provenance.input.name.clone());
        let output = if is_partial { rule.claim(&partial)? } else { self };
        let path = output.path.clone();
        storage::attach_to_bag(&mut writer, provenance);
        let pending = writer.close()?;
        output.commit_sealed(Seal::in_bag(pending.file()), pending)?;

        let is_superseded = |old: &Provenance| old.partial && old.input.name == input_name;
        if !is_partial && rule.claim(&partial).is_ok_and(|o| o.earlier().is_some_and(is_superseded))
        {
            fs::remove_file(partial).ok();
        }
        Ok(path)
    }

    fn commit_detached(self, provenance: Option<&Provenance>, pending: PendingFile) -> Result<()> {
        let digest = seal::hash(pending.file(), &Hooks::default())?;
        // The record goes first, so that a kill never leaves the output without one.
        detached::write(&self.real, &digest, &storage::record(&digest, provenance))
            .map_err(|error| write_error(&self.path, &error))?;
        self.commit(pending, Some(&digest))
    }

    fn commit_sealed(self, seal: Option<Seal>, pending: PendingFile) -> Result<()> {
        let name = self.path.display();
        let seal = seal.filter(Seal::is_blank).ok_or_else(|| {
            error!(Unsupported, "cannot write {name}: its header has no room for its provenance")
        })?;
        let digits = seal::hash(pending.file(), &Hooks::default())?;
        seal.close(pending.file(), &digits).map_err(|error| write_error(&self.path, &error))?;
        self.commit(pending, None)
    }

    /// Hours may have passed since the claim. Another job that wrote the same bytes did no harm.
    fn check_untouched(&self, ours: &fs::File) -> Result<()> {
        let now = state_of(&self.real);
        if self.rule.force || now.is_none() || now == self.found {
            return Ok(());
        }
        let hash = |file: &fs::File| seal::hash(file, &Hooks::default());
        let theirs = open_ordinary(&self.real).and_then(|file| hash(&file));
        if theirs.ok() == Some(hash(ours)?) {
            return Ok(());
        }
        Err(self.refusal("was written by something else in the meantime"))
    }

    fn commit(self, pending: PendingFile, detached_digest: Option<&str>) -> Result<()> {
        if let Some(source) = &self.source {
            fsetxattr(pending.file(), SOURCE_ATTRIBUTE, source.as_bytes(), XattrFlags::empty())
                .ok();
        }
        pending.commit_if(&self.real, |ours| self.check_untouched(ours))?;
        let old = self.proven.and_then(|proven| proven.detached_digest);
        if let Some(old) = old.filter(|old| Some(old.as_str()) != detached_digest) {
            detached::remove(&self.real, &old);
        }
        Ok(())
    }
}

fn place_hash(input: &Path) -> String {
    sha256(place_of(input).as_os_str().as_encoded_bytes())
}
