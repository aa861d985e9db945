//! The table of containers that a bag's files come in.

use std::io::Read;
use std::path::Path;

use super::storage::{StorageFile, StorageReader};
use super::{mcap_reader, ros1_reader, sqlite_reader};
use crate::error::{Context, Result, bail};
use crate::files::{cannot_read, refuse_lfs_pointer, strip_extension};

struct Container {
    /// The usual one first. A name only marks a file as a bag's; `magic` chooses the reader.
    extensions: &'static [&'static str],
    magic: &'static [u8],
    open: fn(&StorageFile) -> Result<Box<dyn StorageReader>>,
}

const CONTAINERS: &[Container] = &[
    Container { extensions: &["mcap"], magic: mcap::MAGIC, open: mcap_reader::open },
    Container { extensions: &["db3"], magic: sqlite_reader::MAGIC, open: sqlite_reader::open },
    Container {
        extensions: &["bag", "bag.active"],
        magic: ros1_reader::MAGIC,
        open: ros1_reader::open,
    },
];

/// What follows the container's extension, for a plain file and for one compressed whole.
const COMPRESSION_SUFFIXES: [&str; 4] = ["", ".zstd", ".zst", ".lz4"];
/// Enough for every container's magic, and for the start of a Git LFS pointer.
const SNIFFED_BYTES: u64 = 32;

/// The usual extension of each container.
pub fn storage_extensions() -> impl Iterator<Item = &'static str> {
    CONTAINERS.iter().map(|container| container.extensions[0])
}

/// `drive_3` for `drive_3.db3.zstd`; `None` unless the name is a storage file's.
pub fn storage_stem(path: &Path) -> Option<String> {
    let extensions = CONTAINERS.iter().flat_map(|container| container.extensions);
    let mut endings = extensions
        .flat_map(|extension| COMPRESSION_SUFFIXES.map(|suffix| format!("{extension}{suffix}")));
    endings.find_map(|ending| strip_extension(path, &ending))
}

pub fn open_storage(file: &StorageFile) -> Result<Box<dyn StorageReader>> {
    let reader = container_of(file).and_then(|container| (container.open)(file));
    reader.with_context(|| cannot_read(&file.path))
}

fn container_of(file: &StorageFile) -> Result<&'static Container> {
    let mut start = Vec::new();
    match file.open()?.unpacked()?.take(SNIFFED_BYTES).read_to_end(&mut start) {
        Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            bail!(Damaged, "it is compressed, and ends before any of it can be unpacked")
        }
        read => read?,
    };
    refuse_lfs_pointer(&start)?;
    match CONTAINERS.iter().find(|container| start.starts_with(container.magic)) {
        Some(container) => Ok(container),
        None if start.starts_with(b"#ROS") => bail!(
            Unsupported,
            "this ROS 1 bag is older than format 2.0; convert it with `rosbag fix`"
        ),
        None => {
            bail!(UnknownFormat, "it is not an MCAP file, a rosbag2 SQLite file or a ROS 1 bag")
        }
    }
}
