//! Which earlier outputs a run may replace, beyond the rule that holds for every file.

use std::path::Path;

use anyhow::{Result, bail};
use frnet_io::{InputIdentity, Output};

use crate::batch::Batch;
use crate::output;
use crate::work::{Form, Item};

/// The right to write one of the item's files.
pub fn claim(batch: &Batch, item: &Item, path: &Path) -> Result<Output> {
    let inputs = batch.files.iter().chain([&item.input]);
    let mut output =
        output::claim(path, batch.spec.force, inputs, batch.spec.observer.is_cancelled)?;
    output.set_source(&item.input);
    Ok(output)
}

/// Where we chose the name, two inputs or topics may want the same one. The file then stays with
/// the first. `topics` are those that are labelled now, if the input is a bag.
pub fn refuse_collision(
    batch: &Batch,
    item: &Item,
    (path, output): (&Path, &Output),
    input: &InputIdentity,
    topics: &[&str],
) -> Result<()> {
    let is_named_by_user = !item.is_in_folder() && !matches!(item.form, Form::Frames(_));
    if is_named_by_user || batch.spec.force || !output.is_ours() {
        return Ok(());
    }
    let refusal = |reason: &str| output::rule(false).refusal(path, reason);
    let Some(earlier) = output.earlier() else { bail!(refusal("is an output of another kind")) };
    let has_same_contents = input.sha256.is_some() && earlier.input.sha256 == input.sha256;
    if !has_same_contents && !output.earlier_was_made_at(&item.input) {
        bail!(refusal(&format!(
            "was made from an input with other contents, named {}",
            earlier.input.name
        )));
    }
    let mut places = earlier.counts.iter().filter_map(|frame| frame.place.as_ref());
    if let Some(other) = places.find(|place| !topics.contains(&place.topic.as_str())) {
        bail!(refusal(&format!("holds the labels of another topic, {}", other.topic)));
    }
    Ok(())
}
