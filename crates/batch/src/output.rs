//! A run's side of the rule for replacing files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use frnet_io::{InputIdentity, Output, OutputRule, Provenance};

use crate::batch::Batch;
use crate::work::{Form, Item};

/// The right to write `path`. Even `force` gives none to replace one of the run's `inputs`.
pub fn claim(
    path: &Path,
    force: bool,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    is_cancelled: fn() -> bool,
) -> Result<Output> {
    inputs.into_iter().try_for_each(|input| refuse_to_replace(input.as_ref(), path))?;
    Ok(rule(force, is_cancelled).claim(path)?)
}

pub fn rule(force: bool, is_cancelled: fn() -> bool) -> OutputRule {
    let mut rule = OutputRule::new(force, "--force");
    rule.hooks = rule.hooks.cancel_when(is_cancelled);
    rule
}

/// What an earlier run left at `path`, where this one has nothing to write. That is only an unchanged
/// output that `is_stale` accepts, even with `--force`.
pub fn stale(batch: &Batch, path: &Path, is_stale: fn(&Provenance) -> bool) -> Option<Output> {
    if !path.is_file() {
        return None;
    }
    let output = claim(path, false, &batch.files, batch.spec.observer.is_cancelled).ok();
    let output = output.filter(|output| output.earlier().is_some_and(is_stale));
    if output.is_none() {
        log::warn!("{} is not from this run; move it away", path.display());
    }
    output
}

pub fn remove_stale(batch: &Batch, path: &Path, is_stale: fn(&Provenance) -> bool) -> Result<()> {
    Ok(stale(batch, path, is_stale).map_or(Ok(()), Output::remove_if_ours)?)
}

/// The earlier output of an input that now fails would pass for this run's. But it may be the only
/// whole copy of the points, so it is never removed.
pub fn set_aside(output: Output) -> Result<()> {
    if let Some(aside) = output.set_aside()? {
        log::warn!("an input has failed, so its earlier output is now {}", aside.display());
    }
    Ok(())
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

/// The right to write one of the item's files.
pub fn claim_for(batch: &Batch, item: &Item, path: &Path) -> Result<Output> {
    let labels = batch.label_file(&item.input);
    let inputs = batch.files.iter().chain([&item.input]).chain(&labels);
    let mut output = claim(path, batch.spec.force, inputs, batch.spec.observer.is_cancelled)?;
    output.set_source(&item.input);
    Ok(output)
}

/// Where we chose the name, two inputs or topics may want the same one. The file then stays with
/// the first. `topics` are those that are labelled now, if the input is a bag.
pub fn refuse_collision(
    batch: &Batch,
    item: &Item,
    output: &Output,
    input: &InputIdentity,
    topics: &[&str],
) -> Result<()> {
    let is_named_by_user = !item.is_in_folder() && !matches!(item.form, Form::Frames(_));
    if is_named_by_user || batch.spec.force || !output.is_ours() {
        return Ok(());
    }
    let Some(earlier) = output.earlier() else {
        bail!(output.refusal("is an output of another kind"))
    };
    let has_same_contents = input.sha256.is_some() && earlier.input.sha256 == input.sha256;
    if !has_same_contents && !output.earlier_was_made_at(&item.input) {
        bail!(output.refusal(&format!(
            "was made from an input with other contents, named {}",
            earlier.input.name
        )));
    }
    let mut places = earlier.counts.iter().filter_map(|frame| frame.place.as_ref());
    if let Some(other) = places.find(|place| !topics.contains(&place.topic.as_str())) {
        bail!(output.refusal(&format!("holds the labels of another topic, {}", other.topic)));
    }
    Ok(())
}
