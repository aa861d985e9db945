//! What clouds and bags have in common as files: names, and the words for them in messages.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Result, ensure};

/// Our own scratch files are hidden, and so are the `._` files that macOS leaves on other disks.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The file's name without a dot and `extension`, if it ends in them in any case.
pub fn strip_extension(path: &Path, extension: &str) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    let stem_length = name.to_ascii_lowercase().strip_suffix(extension)?.strip_suffix('.')?.len();
    Some(name[..stem_length].to_owned())
}

/// `.a, .b or .c`, if `before_last` is ` or `.
pub fn list_extensions<'a>(extensions: impl Iterator<Item = &'a str>, before_last: &str) -> String {
    let list = Vec::from_iter(extensions.map(|extension| format!(".{extension}"))).join(", ");
    match list.rsplit_once(", ") {
        Some((others, last)) => format!("{others}{before_last}{last}"),
        None => list,
    }
}

/// Data sets are often cloned without their large files.
pub fn refuse_lfs_pointer(start: &[u8]) -> Result<()> {
    ensure!(
        !start.starts_with(b"version https://git-lfs"),
        UnknownFormat,
        "it is a Git LFS pointer, not the data; run `git lfs pull`"
    );
    Ok(())
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// A path, for text other than an error or a warning, which escape their own.
pub fn shown(path: &Path) -> String {
    crate::printable(&path.to_string_lossy())
}

/// One spelling for a name in a folder. The name itself is not followed, since stores of data link
/// files of equal contents to one copy.
pub fn place_of(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let folder = file.parent().and_then(|folder| fs::canonicalize(folder).ok());
    folder.zip(file.file_name()).map_or_else(|| file.clone(), |(folder, name)| folder.join(name))
}

/// Opens an ordinary file. Opening a pipe can wait for ever, and a device may never end.
pub fn open_ordinary(path: &Path) -> Result<File> {
    ensure!(
        fs::metadata(path)?.is_file(),
        InvalidArgument,
        "it is a pipe, a device or a folder, not an ordinary file; save the data to a file first"
    );
    Ok(File::open(path)?)
}

/// Up to `most` bytes of an ordinary file.
pub fn read_start(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    open_ordinary(path)?.take(most).read_to_end(&mut start)?;
    Ok(start)
}
