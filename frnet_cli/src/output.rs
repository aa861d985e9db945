//! The command's side of the rule for replacing files.

use std::path::Path;

use anyhow::Result;
use frnet_io::Output;

use crate::interrupt;

/// As [`frnet_batch::claim`], with Ctrl-C as the way to cancel.
pub fn claim(
    path: &Path,
    force: bool,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<Output> {
    frnet_batch::claim(path, force, inputs, interrupt::is_requested)
}
