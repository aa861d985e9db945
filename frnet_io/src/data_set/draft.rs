//! A data set that will replace another is written to a hidden folder, so that a run which fails
//! or is stopped leaves the earlier one whole.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::manifest::Manifest;
use crate::error::{Error, Result};
use crate::output::write_error;
use crate::provenance::HIDDEN_FOLDER;

/// Dropping it removes its files.
pub struct Draft {
    /// The folder that holds all of the data set.
    base: PathBuf,
    hidden: PathBuf,
}

impl Draft {
    /// `name` tells it from the drafts of other drives in `base`. A killed run's is removed.
    pub fn new(base: &Path, name: &str) -> Self {
        let hidden = base.join(format!(".frnet-draft-{name}"));
        fs::remove_dir_all(&hidden).ok();
        Self { base: base.into(), hidden }
    }

    /// Where a file of the data set lies until [`Draft::publish`].
    pub fn place_of(&self, path: &Path) -> PathBuf {
        self.hidden.join(path.strip_prefix(&self.base).expect("a file of the data set"))
    }

    pub fn publish(self) -> Result<()> {
        let Err(cause) = move_entries(&self.hidden, &self.base) else { return Ok(()) };
        let (cause, hidden) = (write_error(&self.base, &cause), self.hidden.display());
        let error =
            Error::new(cause.kind(), format_args!("{cause}; its other files are in {hidden}"));
        // The earlier data set has gone, so these files must stay.
        std::mem::forget(self);
        Err(error)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.hidden).ok();
    }
}

fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    let names = fs::read_dir(from)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    // Records vouch for the manifest, and that for the rest, wherever a kill falls.
    names.sort_by_key(|name| (name != HIDDEN_FOLDER, name != Manifest::NAME));
    for name in names {
        let (source, target) = (from.join(&name), to.join(&name));
        if from.ends_with(HIDDEN_FOLDER) {
            // The pieces of two records must not mix.
            fs::remove_dir_all(&target).ok();
        }
        if source.is_dir() {
            fs::create_dir_all(&target)?;
            move_entries(&source, &target)?;
            continue;
        }
        match fs::rename(&source, &target) {
            // A folder of the data set may be a link to another disk.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                fs::copy(source, target)?;
            }
            moved => moved?,
        }
    }
    Ok(())
}
