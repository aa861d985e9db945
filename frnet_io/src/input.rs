//! What a path holds: a cloud, a bag, or a folder of those.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::bag;
use crate::error::{Context, Result, ensure, error};
use crate::files::{is_hidden, list_extensions};
use crate::formats::{cloud_extensions, cloud_stem};

/// What a path holds, going by names and a bag's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputKind {
    /// A file with one sweep, for [`read_cloud`](crate::read_cloud).
    Cloud,
    /// A recording, for [`Bag::open`](crate::Bag::open).
    Bag,
    /// Any other folder, for [`find_inputs`].
    Folder,
}

impl InputKind {
    /// Fails if there is nothing at `path`, or a file of no known kind.
    pub fn of(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path)
            .with_context(|| format!("cannot open {} (check the path)", path.display()))?;
        if metadata.is_dir() {
            return Ok(Self::of_folder(path));
        }
        if path.ends_with(bag::METADATA) {
            return Ok(Self::Bag);
        }
        Self::of_file(path).ok_or_else(|| {
            error!(
                UnknownFormat,
                "{} is of no known kind; give a cloud ({}), a bag ({} or a rosbag2 folder) or a \
                 folder of those",
                path.display(),
                Self::Cloud.extensions(),
                Self::Bag.extensions()
            )
        })
    }

    /// The usual extensions of this kind, for help and messages: `.mcap, .db3, .bag`.
    pub fn extensions(self) -> String {
        match self {
            Self::Cloud => list_extensions(cloud_extensions(), ", "),
            Self::Bag => list_extensions(bag::storage_extensions(), ", "),
            Self::Folder => String::new(),
        }
    }

    fn of_file(path: &Path) -> Option<Self> {
        match cloud_stem(path) {
            Some(_) => Some(Self::Cloud),
            None => bag::storage_stem(path).map(|_| Self::Bag),
        }
    }

    fn of_folder(folder: &Path) -> Self {
        let is_one_recording = bag::has_metadata(folder)
            || bag::holds_one_recording(folder) && !holds_other_inputs(folder);
        if is_one_recording { Self::Bag } else { Self::Folder }
    }
}

/// The name of a cloud's or a bag's file without its extensions: `a` for `a.db3.zstd`.
pub fn input_stem(path: &Path) -> Option<String> {
    cloud_stem(path).or_else(|| bag::storage_stem(path))
}

/// Whether `folder` has clouds or folders, which would be missed if it were opened as one bag.
pub fn holds_other_inputs(folder: &Path) -> bool {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = entries.map(|entry| entry.path()).filter(|path| !is_hidden(path));
    paths.any(|path| path.is_dir() || cloud_stem(&path).is_some())
}

/// The clouds and bags at any depth under `folder`, in order of name. Hidden ones and those in
/// the folder `except` are left out. Fails if there are none.
pub fn find_inputs(folder: &Path, except: Option<&Path>) -> Result<Vec<(PathBuf, InputKind)>> {
    // Links can lead in a circle, so each real folder is entered once.
    let mut entered = BTreeSet::from_iter(except.and_then(|except| fs::canonicalize(except).ok()));
    entered.insert(fs::canonicalize(folder).context(&folder.to_string_lossy())?);
    let mut found = Vec::new();
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in visible_entries(&folder)? {
            if !path.is_dir() {
                found.extend(InputKind::of_file(&path).map(|kind| (path, kind)));
            } else if entered.insert(fs::canonicalize(&path)?) {
                match InputKind::of_folder(&path) {
                    InputKind::Folder => folders.push(path),
                    kind => found.push((path, kind)),
                }
            }
        }
    }
    ensure!(
        !found.is_empty(),
        NoCloud,
        "{} holds no cloud ({}) and no bag ({})",
        folder.display(),
        InputKind::Cloud.extensions(),
        InputKind::Bag.extensions()
    );
    found.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(found)
}

fn visible_entries(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let cannot_list = || format!("cannot list {}", folder.display());
    let mut paths = BTreeSet::new();
    for entry in fs::read_dir(folder).with_context(cannot_list)? {
        paths.insert(entry.with_context(cannot_list)?.path());
    }
    paths.retain(|path| !is_hidden(path));
    Ok(paths)
}
