//! A run's side of the rule for replacing files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};
use frnet_io::{Output, OutputRule};

pub fn rule(force: bool) -> OutputRule {
    OutputRule::new(force, "--force")
}

/// The right to write `path`. Even `force` gives none to replace one of the run's `inputs`.
pub fn claim(
    path: &Path,
    force: bool,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    is_cancelled: fn() -> bool,
) -> Result<Output> {
    inputs.into_iter().try_for_each(|input| refuse_to_replace(input.as_ref(), path))?;
    let mut rule = rule(force);
    rule.hooks = rule.hooks.cancel_when(is_cancelled);
    Ok(rule.claim(path)?)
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

/// Whether the output folder is full or read-only, so that no other input need be tried.
pub fn is_unwritable(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(frnet_io::Error::is_unwritable)
}
