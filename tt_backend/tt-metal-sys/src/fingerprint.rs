//! Tells one build of the runtime's library from another, since it exports no version. The build
//! script compiles this file too.

use std::path::Path;

use sha2::{Digest, Sha256};

/// The file's SHA-256.
pub fn fingerprint(library: &Path) -> std::io::Result<String> {
    let mut digest = Sha256::new();
    std::io::copy(&mut std::fs::File::open(library)?, &mut digest)?;
    Ok(format!("{:x}", digest.finalize()))
}
