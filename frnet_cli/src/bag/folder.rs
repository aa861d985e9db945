//! Which files make up a bag. `metadata.yaml` is used for that alone, so its version is no matter.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::console::warn_once;
use crate::formats::Format;
use crate::input::is_hidden;

const METADATA: &str = "metadata.yaml";
const STORAGE_SUFFIXES: [&str; 4] = [".mcap", ".db3", ".bag", ".bag.active"];
const PACKED_SUFFIXES: [&str; 4] = ["", ".zstd", ".zst", ".lz4"];

/// `drive_3` for `drive_3.db3.zstd`; `None` unless the name is a storage file's.
pub fn storage_stem(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    let lower = name.to_ascii_lowercase();
    let unpacked = PACKED_SUFFIXES.iter().filter_map(|suffix| lower.strip_suffix(suffix));
    let mut stems = unpacked.flat_map(|name| STORAGE_SUFFIXES.map(|end| name.strip_suffix(end)));
    stems.find_map(|stem| Some(name[..stem?.len()].to_owned()))
}

pub fn is_storage_file(path: &Path) -> bool {
    storage_stem(path).is_some()
}

/// Whether `folder` is one recording, rather than a collection of them.
pub fn is_bag_folder(folder: &Path) -> bool {
    let named_after_folder = |file: &PathBuf| {
        let name = fs::canonicalize(folder).ok().and_then(|f| f.file_name().map(OsStr::to_owned));
        name.is_some_and(|name| *name == *split_name(file).0) && !is_ros1(file)
    };
    let present = present_files(folder).unwrap_or_default();
    listed_files(folder).is_some()
        || !present.is_empty()
            && present.iter().all(named_after_folder)
            && !holds_other_inputs(folder)
}

/// Whether `folder` has clouds or folders, which taking it for one recording would pass over.
pub fn holds_other_inputs(folder: &Path) -> bool {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = entries.map(|entry| entry.path()).filter(|path| !is_hidden(path));
    paths.any(|path| path.is_dir() || Format::of(&path).is_some())
}

pub fn storage_files(path: &Path) -> Result<Vec<PathBuf>> {
    let folder = match path.parent() {
        _ if path.is_dir() => path.to_owned(),
        Some(parent) if path.ends_with(METADATA) => Path::new(".").join(parent),
        _ => return Ok(vec![path.to_owned()]),
    };
    let present = present_files(&folder)?;
    ensure!(!present.is_empty(), "{} holds no .mcap, .db3 or .bag file", folder.display());
    let mut files = listed_among(&folder, &present);
    if files.is_empty() {
        ensure!(
            present.iter().all(|file| split_name(file).0 == split_name(&present[0]).0),
            "{} holds several recordings and no {METADATA}; name one of them, or give \
             `frnet segment` a folder as its output to label them all",
            folder.display()
        );
        files = present;
    }
    // A recorder that dies just after a split leaves an empty last file.
    if files.len() > 1 && fs::metadata(&files[files.len() - 1]).is_ok_and(|file| file.len() < 16) {
        files.pop().inspect(|file| super::warn_cut_short(file));
    }
    Ok(files)
}

/// The files that the metadata lists, and any later splits that it was too old to know of.
fn listed_among(folder: &Path, present: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for listed in listed_files(folder).unwrap_or_default() {
        // Old versions prefix the folder's name, and some omit the compression's suffix.
        match present.iter().find(|file| storage_stem(file) == storage_stem(&listed)) {
            Some(file) => files.push(file.clone()),
            None => warn_once(format!(
                "{} lists {}, which is missing; using the files that are there",
                folder.join(METADATA).display(),
                listed.display()
            )),
        }
    }
    if let Some((base, last @ Some(_))) = files.iter().map(|file| split_name(file)).max() {
        let is_later = |file: &&PathBuf| split_name(file).0 == base && split_name(file).1 > last;
        files.extend(present.iter().filter(is_later).cloned());
    }
    files
}

fn listed_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let text = fs::read_to_string(folder.join(METADATA)).ok()?;
    let root = crate::yaml::parse(&text)?;
    let paths = root.get("rosbag2_bagfile_information")?.get("relative_file_paths")?;
    let paths = paths.as_array()?.iter().filter_map(|path| path.as_str());
    Some(paths.map(|path| path.replace('\\', "/").into()).collect())
}

/// Storage files in the order of their split numbers.
fn present_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| super::cannot_read(folder))?;
    let mut files = Vec::new();
    for entry in entries {
        let path = entry?.path();
        if !is_hidden(&path) && is_storage_file(&path) && path.is_file() {
            files.push(path);
        }
    }
    files.sort_by_cached_key(|file| (split_name(file), file.clone()));
    // `ros2 bag play` leaves x.db3 beside x.db3.zstd; they hold the same messages.
    files.dedup_by(|packed, plain| packed.with_extension("") == *plain);
    Ok(files)
}

/// (`drive`, 10) for `drive_10.mcap`.
fn split_name(path: &Path) -> (String, Option<u64>) {
    let stem = storage_stem(path).unwrap_or_default();
    let numbered = stem.rsplit_once('_').and_then(|(base, n)| Some((base.into(), n.parse().ok()?)));
    numbered.map_or((stem, None), |(base, number)| (base, Some(number)))
}

fn is_ros1(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bag"))
}
