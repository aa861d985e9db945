//! The SHA-256 of a file.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// `None` if there is no such file.
pub fn checksum_of(path: &Path) -> Result<Option<String>> {
    let checksum = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.and_then(sha256),
    };
    checksum.map(Some).with_context(|| format!("cannot read {} (check the path)", path.display()))
}

pub fn sha256(mut contents: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut contents, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}
