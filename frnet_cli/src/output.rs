//! Outputs that appear whole or not at all, and never in an input's place.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};

/// Writes `path` by atomic rename, making its folder if need be.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    Ok(frnet_io::write_atomically(path, contents)?)
}

/// Fails if `output` is `input` under any name: a link, another spelling or another mount.
pub fn refuse_to_replace(input: &Path, output: &Path) -> Result<()> {
    let identity = |path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    ensure!(
        identity(output).is_none() || identity(output) != identity(input),
        "the output {} is also an input, which is never replaced; choose another name",
        output.display()
    );
    Ok(())
}
