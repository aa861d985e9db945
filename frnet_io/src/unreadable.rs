//! The names of clouds and recordings that we cannot read, so that none is passed over unseen.

use std::path::Path;

use crate::error::{Error, error};
use crate::files::{list_extensions, strip_extension};
use crate::{bag, formats};

/// Formats that hold sweeps or scans, and little else.
const CLOUDS: [&str; 14] = [
    "bpf", "drc", "e57", "feather", "fls", "lvx", "lvx2", "osf", "ptg", "ptx", "rcs", "rdbx",
    "rxp", "zfs",
];
const COMPRESSIONS: [&str; 8] = ["gz", "bz2", "xz", "zst", "zstd", "lz4", "zip", "7z"];
/// Formats that hold clouds as often as anything else.
const CONTAINERS: [&str; 10] =
    ["arrow", "h5", "hdf5", "parquet", "pcap", "pcapng", "pkl", "tar", "tfrecord", "tgz"];
/// Compressed, these are usually logs and notes.
const TEXT: [&str; 4] = ["asc", "csv", "tsv", "txt"];

fn strip_any(path: &Path, extensions: &[&str]) -> Option<String> {
    extensions.iter().find_map(|extension| strip_extension(path, extension))
}

/// The stem of a name such as `a.e57` or `a.pcd.gz`.
pub fn cloud_stem(path: &Path) -> Option<String> {
    let Some(unpacked) = strip_any(path, &COMPRESSIONS) else { return strip_any(path, &CLOUDS) };
    let unpacked = Path::new(&unpacked);
    let readable = formats::cloud_stem(unpacked).or_else(|| bag::storage_stem(unpacked));
    let readable = readable.filter(|_| strip_any(unpacked, &TEXT).is_none());
    readable.or_else(|| strip_any(unpacked, &CLOUDS))
}

/// Whether a file that is no cloud by its name may still hold some.
pub fn may_hold_clouds(path: &Path) -> bool {
    strip_any(path, &COMPRESSIONS).or_else(|| strip_any(path, &CONTAINERS)).is_some()
}

/// For a file that has a [`cloud_stem`].
pub fn refusal(path: &Path) -> Error {
    let name = path.display();
    match strip_any(path, &COMPRESSIONS) {
        Some(_) => error!(UnknownFormat, "{name} is compressed; unpack it first"),
        None => error!(
            UnknownFormat,
            "{name} is of a format that cannot be read; convert it to one of {}",
            list_extensions(formats::cloud_extensions(), ", ")
        ),
    }
}
