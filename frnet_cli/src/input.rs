//! The clouds of an input, for the commands that only look at them.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result};
use frnet_core::Cloud;

use crate::options::InputOptions;

/// Calls `visit` with the name and points of each cloud of a file, a bag or a folder.
pub fn for_each_cloud(
    path: &Path,
    options: &InputOptions,
    visit: &mut dyn FnMut(&str, &Cloud) -> Result<ControlFlow<()>>,
) -> Result<ControlFlow<()>> {
    for sweep in frnet_io::sweeps(path, &options.to_read_options()) {
        let sweep = sweep?;
        if visit(&sweep.name, &sweep.cloud)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

pub fn first_cloud(path: &Path, options: &InputOptions) -> Result<Cloud<'static>> {
    let first = frnet_io::sweeps(path, &options.to_read_options()).next().transpose()?;
    Ok(first.with_context(|| format!("{} holds no readable cloud", path.display()))?.cloud)
}
