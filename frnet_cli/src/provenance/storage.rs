//! Where provenance is kept: inside the output if its format has a place for text, or else in an
//! extended attribute of the file, or else in a hidden folder beside it.
//!
//! The first two appear with the output in one rename, and add nothing to its folder. That matters
//! because SemanticKITTI's tools take every file there, even a hidden one, for labels.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use frnet_io::{Bag, BagWriter, Format, Hooks, PendingFile, ReadOptions, read_comment};
use rustix::fs::{XattrFlags, fsetxattr, getxattr};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Provenance, sha256};
use crate::output::write_atomically;

const ATTRIBUTE: &str = "user.frnet.provenance";
/// Linux's limit.
const MOST_ATTRIBUTE_BYTES: usize = 1 << 16;
const HIDDEN_FOLDER: &str = ".frnet";

/// A bag's counts grow with its length, so they have a metadata record of their own.
const BAG_RECORD: &str = "frnet";
const BAG_COUNTS_RECORD: &str = "frnet_counts";
const BAG_KEY: &str = "json";

/// Provenance that is kept outside its file, which could be rewritten without it.
#[derive(Serialize, Deserialize)]
struct Detached {
    output_sha256: String,
    provenance: Provenance,
}

/// Writes the file that `encode` gives for a comment.
pub fn write_file(
    path: &Path,
    format: Format,
    provenance: Provenance,
    encode: impl FnOnce(Option<String>) -> Result<Vec<u8>>,
) -> Result<()> {
    if format.holds_comment() {
        return write_atomically(path, &encode(Some(serde_json::to_string(&provenance)?))?);
    }
    let contents = encode(None)?;
    let record = serde_json::to_vec(&Detached { output_sha256: sha256(&contents), provenance })?;
    let mut pending = PendingFile::create(path)?;
    pending.append(&contents)?;
    if fsetxattr(pending.file(), ATTRIBUTE, &record, XattrFlags::empty()).is_err() {
        // The old output goes first, so that a kill never leaves it without its own record.
        if let Ok(old) = fs::canonicalize(path) {
            fs::remove_file(old)?;
        }
        write_atomically(&hidden_record(path), &record)?;
    }
    Ok(pending.commit()?)
}

/// A bag that will not copy its input's own provenance.
pub fn create_bag(path: &Path) -> Result<BagWriter> {
    let mut writer = BagWriter::create(path, &Hooks::default())?;
    for record in [BAG_RECORD, BAG_COUNTS_RECORD] {
        writer.set_metadata(record, BTreeMap::new());
    }
    Ok(writer)
}

pub fn attach_to_bag(writer: &mut BagWriter, mut provenance: Provenance) -> Result<()> {
    let counts = serde_json::to_string(&std::mem::take(&mut provenance.counts))?;
    let rest = serde_json::to_string(&provenance)?;
    for (record, json) in [(BAG_RECORD, rest), (BAG_COUNTS_RECORD, counts)] {
        writer.set_metadata(record, BTreeMap::from([(BAG_KEY.to_owned(), json)]));
    }
    Ok(())
}

/// The provenance of an output, without its counts. `None` for any other file.
pub fn read(path: &Path) -> Option<Provenance> {
    let provenance = if is_bag(path) { from_bag(path, BAG_RECORD) } else { from_file(path) }?;
    Some(Provenance { counts: Vec::new(), ..provenance })
}

pub fn read_with_counts(path: &Path) -> Option<Provenance> {
    if !is_bag(path) {
        return from_file(path);
    }
    let provenance = from_bag(path, BAG_RECORD)?;
    Some(Provenance { counts: from_bag(path, BAG_COUNTS_RECORD).unwrap_or_default(), ..provenance })
}

fn is_bag(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(BagWriter::EXTENSION))
}

fn from_bag<T: DeserializeOwned>(path: &Path, record: &str) -> Option<T> {
    let mut options = ReadOptions::default();
    options.hooks = Hooks::default().on_warning(|_| {});
    let entries = Bag::open(path, &options).ok().filter(|_| path.is_file())?.metadata(record)?;
    serde_json::from_str(entries.get(BAG_KEY)?).ok()
}

fn from_file(path: &Path) -> Option<Provenance> {
    let format = Format::named(path.extension()?.to_str()?).filter(|_| path.is_file())?;
    if format.holds_comment() {
        return serde_json::from_str(&read_comment(path).ok()??).ok();
    }
    let mut attribute = vec![0; MOST_ATTRIBUTE_BYTES];
    let record = match getxattr(path, ATTRIBUTE, &mut attribute[..]) {
        Ok(length) => attribute[..length].to_vec(),
        Err(_) => fs::read(Some(hidden_record(path)).filter(|record| record.is_file())?).ok()?,
    };
    let Detached { output_sha256, provenance } = serde_json::from_slice(&record).ok()?;
    (sha256(&fs::read(path).ok()?) == output_sha256).then_some(provenance)
}

/// Named by a hash, because some tools take any name with `.label` in it for labels.
fn hidden_record(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default();
    path.with_file_name(HIDDEN_FOLDER).join(sha256(name.as_encoded_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provenance::InputFiles;

    #[test]
    fn where_no_attribute_can_be_set_the_record_goes_in_a_hidden_folder() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.label");
        let provenance = |version: &str| Provenance {
            version: version.into(),
            model_sha256: None,
            backend: None,
            options: BTreeMap::new(),
            input: InputFiles::of_cloud(Path::new("a.bin")).identity().unwrap(),
            // No file system takes an attribute of this size.
            lost: Some("x".repeat(MOST_ATTRIBUTE_BYTES)),
            partial: false,
            counts: Vec::new(),
        };
        for version in ["1", "2"] {
            let format = Format::named("label").unwrap();
            write_file(&path, format, provenance(version), |_| Ok(version.into())).unwrap();
            assert_eq!(read(&path), Some(provenance(version)));
        }
        assert_eq!(fs::read_dir(folder.path().join(HIDDEN_FOLDER)).unwrap().count(), 1);
        fs::write(&path, "rewritten by something else").unwrap();
        assert_eq!(read(&path), None);
    }
}
