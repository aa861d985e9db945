//! Whether an output is what a run would write now.

use anyhow::Result;
use frnet_io::{Bag, Hooks, InputFiles, Provenance};

use crate::batch::Batch;
use crate::outcome::{Outcome, Reason};
use crate::replacing;
use crate::work::Item;

pub enum Freshness {
    Missing,
    OutOfDate(Reason),
    Current(Outcome),
}

/// Only an unchanged output of ours can be current. This fails for any other file, and if the
/// input cannot be opened.
pub fn of(batch: &Batch, item: &Item) -> Result<Freshness> {
    if !item.output.is_file() {
        return Ok(Freshness::Missing);
    }
    if batch.spec.force {
        return Ok(Freshness::OutOfDate(Reason::Forced));
    }
    let output = replacing::claim(batch, item, &item.output)?;
    let Some(recorded) = output.earlier() else { return Ok(Freshness::Missing) };
    let mut options = batch.spec.read_options();
    // Labelling gives the same warnings, and a finished output has its losses on record.
    options.hooks = options.hooks.on_warning(|_| {});
    let files = match item.is_bag() {
        true => InputFiles::of_bag(&Bag::open(&item.input, &options)?),
        false => InputFiles::of_cloud(&item.input),
    };
    Ok(match difference(batch, item, &files, recorded, &options.hooks)? {
        Some(reason) => Freshness::OutOfDate(reason),
        None => Freshness::Current(Outcome {
            frames: recorded.counts.clone(),
            lost: recorded.lost.clone(),
            effort: None,
        }),
    })
}

/// The version is not compared, so that an upgrade alone redoes nothing.
fn difference(
    batch: &Batch,
    item: &Item,
    files: &InputFiles,
    recorded: &Provenance,
    hooks: &Hooks,
) -> Result<Option<Reason>> {
    let backend = &batch.sensors[0].lidar.parameters.backend;
    Ok(if recorded.partial {
        Some(Reason::Partial)
    } else if recorded.model_sha256 != batch.model_sha256 {
        Some(Reason::Model)
    } else if backend != "auto" && recorded.backend.as_ref().is_some_and(|ran| ran != backend) {
        Some(Reason::Backend)
    } else if recorded.options != batch.recorded_options(item) {
        Some(Reason::Options)
    } else {
        (!files.are(&recorded.input, hooks)?).then_some(Reason::Input)
    })
}
