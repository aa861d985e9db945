//! Which files make up a bag. `metadata.yaml` is read for that alone, so any version will do.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::containers::{storage_extensions, storage_stem};
use super::storage::StorageFile;
use crate::error::{Context, Result, ensure};
use crate::files::{cannot_read, is_hidden, list_extensions};
use crate::options::Hooks;

pub const METADATA: &str = "metadata.yaml";
/// A shorter file has at most a container's magic, the longest of which is SQLite's.
const LEAST_FILE_BYTES: u64 = 16;

/// Whether `folder` has a rosbag2 `metadata.yaml` that can be read.
pub fn has_metadata(folder: &Path) -> bool {
    listed_files(folder).is_some()
}

/// Whether the storage files in `folder` are named as rosbag2 names them: `drive/drive_0.mcap`.
pub fn is_named_after_its_files(folder: &Path) -> bool {
    let name = fs::canonicalize(folder).ok().and_then(|f| f.file_name().map(OsStr::to_owned));
    let Some(name) = name else { return false };
    let present = present_files(folder).unwrap_or_default();
    !present.is_empty()
        && present.iter().all(|file| *name == *split_of(file).recording && !is_ros1(file))
}

/// The files of the bag at `path`, in the order in which they were recorded.
pub fn storage_files(path: &Path, hooks: &Hooks) -> Result<Vec<StorageFile>> {
    let folder = match path.parent() {
        _ if path.is_dir() => path.to_owned(),
        Some(parent) if path.ends_with(METADATA) => Path::new(".").join(parent),
        _ => return Ok(vec![StorageFile::on_disk(path.to_owned(), hooks)]),
    };
    let present = present_files(&folder)?;
    ensure!(
        !present.is_empty(),
        NoCloud,
        "{} holds no {} file",
        folder.display(),
        list_extensions(storage_extensions(), " or ")
    );
    let mut paths = listed_among(&folder, &present, hooks);
    if paths.is_empty() {
        let recording = split_of(&present[0]).recording;
        ensure!(
            present.iter().all(|file| split_of(file).recording == recording),
            InvalidArgument,
            "{} holds several recordings and no {METADATA}; name one of them, or give \
             `frnet segment` a folder as its output to label them all",
            folder.display()
        );
        paths = present;
    }
    let mut files = Vec::from_iter(paths.into_iter().map(|path| StorageFile::on_disk(path, hooks)));
    // A recorder that dies just after a split leaves an empty last file.
    if let [_, .., last] = &files[..]
        && fs::metadata(&last.path).is_ok_and(|file| file.len() < LEAST_FILE_BYTES)
    {
        last.warn_cut_short();
        files.pop();
    }
    Ok(files)
}

/// The files that the metadata lists, and any later splits that were recorded after it was written.
fn listed_among(folder: &Path, present: &[PathBuf], hooks: &Hooks) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for listed in listed_files(folder).unwrap_or_default() {
        // Old versions prefix the folder's name, and some omit the compression's suffix.
        match present.iter().find(|file| storage_stem(file) == storage_stem(&listed)) {
            Some(file) => files.push(file.clone()),
            None => hooks.warn(&format!(
                "{} lists {}, which is missing; using the files that are there",
                folder.join(METADATA).display(),
                listed.display()
            )),
        }
    }
    if let Some(last) = files.iter().map(|file| split_of(file)).max()
        && last.number.is_some()
    {
        let is_later = |file: &&PathBuf| {
            let split = split_of(file);
            split.recording == last.recording && split.number > last.number
        };
        files.extend(present.iter().filter(is_later).cloned());
    }
    files
}

fn listed_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let text = fs::read_to_string(folder.join(METADATA)).ok()?;
    let root: Value = frnet_core::parse_yaml(&text).ok()?;
    let paths = root.get("rosbag2_bagfile_information")?.get("relative_file_paths")?;
    let paths = paths.as_array()?.iter().filter_map(|path| path.as_str());
    Some(paths.map(|path| path.replace('\\', "/").into()).collect())
}

/// Storage files in the order of their split numbers.
fn present_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| cannot_read(folder))?;
    let mut files = Vec::new();
    for entry in entries {
        let path = entry?.path();
        if !is_hidden(&path) && storage_stem(&path).is_some() && path.is_file() {
            files.push(path);
        }
    }
    files.sort_by_cached_key(|file| (split_of(file), file.clone()));
    // `ros2 bag play` leaves x.db3 beside x.db3.zstd; they hold the same messages.
    files.dedup_by(|packed, plain| packed.with_extension("") == *plain);
    Ok(files)
}

/// The parts of a name such as `drive_10.mcap`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Split {
    recording: String,
    number: Option<u64>,
}

fn split_of(path: &Path) -> Split {
    let stem = storage_stem(path).unwrap_or_default();
    if let Some((recording, number)) = stem.rsplit_once('_')
        && let Ok(number) = number.parse()
    {
        return Split { recording: recording.into(), number: Some(number) };
    }
    Split { recording: stem, number: None }
}

fn is_ros1(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bag"))
}
