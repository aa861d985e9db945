//! One item of the work: whether its output is finished, and making it if not.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use frnet_core::Error;
use frnet_io::{Bag, ErrorKind, InputFiles};

use crate::batch::Batch;
use crate::current::{has_tables, outdated};
use crate::status::{Outcome, Reason, Status};
use crate::work::{Form, Item};
use crate::{bag, data_set, file, map, output, sweep_folder};

/// `Skipped` if the output is what a run would write now, and otherwise `NotTried`.
pub fn check(batch: &Batch, item: &Item) -> Status {
    // Labelling meets the same fault in the input or the output, and reports it.
    without_panic(|| compare(batch, item)).unwrap_or(Status::NotTried(None))
}

/// Only an unchanged output of ours can be current. The version is not compared, so that an
/// upgrade alone redoes nothing.
fn compare(batch: &Batch, item: &Item) -> Result<Status> {
    if let Form::Sweeps(_) = item.form {
        return sweep_folder::compare(batch, item);
    } else if let Form::DataSet { format, .. } = item.form {
        return data_set::compare(batch, item, format);
    } else if !item.output.is_file() || batch.spec.force {
        return Ok(Status::NotTried(item.output.is_file().then_some("--force")));
    }
    let output = output::claim_for(batch, item, &item.output)?;
    let Some(recorded) = output.earlier() else { return Ok(Status::NotTried(None)) };
    let files = files_of(batch, item)?;
    let reason = if let Some(reason) = outdated(batch, recorded, &batch.recorded_options(item)) {
        reason
    } else if !files.are(&recorded.input, &batch.spec.read_options().hooks)? {
        "a changed input"
    } else if !has_tables(batch, item, recorded)? {
        "a missing table"
    } else {
        return Ok(Status::Skipped(Outcome::of(recorded)));
    };
    Ok(Status::NotTried(Some(reason)))
}

fn files_of(batch: &Batch, item: &Item) -> frnet_io::Result<InputFiles> {
    let mut options = batch.spec.read_options();
    // Labelling gives the same warnings, and a finished output has its losses on record.
    options.hooks = options.hooks.on_warning(|_| {});
    Ok(match item.is_bag() {
        true => InputFiles::of_bag(&Bag::open(&item.input, &options)?),
        false => InputFiles::of_cloud(&item.input).and(batch.label_file(&item.input)),
    })
}

/// Among a folder's outputs, the labels of what a failed input held before would pass for this run's.
fn set_aside_outdated(batch: &Batch, item: &Item) -> Result<()> {
    let output = output::claim_for(batch, item, &item.output)?;
    let Some(recorded) = output.earlier() else { return Ok(()) };
    let has_changed = match files_of(batch, item) {
        Ok(files) => !files.are(&recorded.input, &batch.spec.read_options().hooks)?,
        Err(error) => !matches!(error.kind(), ErrorKind::Io(_) | ErrorKind::Cancelled),
    };
    if has_changed && !recorded.edited && output.earlier_was_made_at(&item.input) {
        output::set_aside(output)?;
    }
    Ok(())
}

/// Writes the item's output with its provenance, whether or not there is one already. Each item
/// has a stream of its own, so its labels and warnings owe nothing to the items before it.
pub fn label(batch: &Batch, item: &Item, reason: Reason) -> Status {
    let labelled = without_panic(|| {
        batch.check_stored_classes(item)?;
        match item.form {
            Form::File(format) => file::label(batch, item, format),
            Form::Bag | Form::Frames(_) => bag::label(batch, item),
            Form::Sweeps(format) => sweep_folder::label(batch, item, format),
            Form::DataSet { format, .. } => data_set::write(batch, item, format),
            Form::Map { format, .. } => map::make(batch, item, format),
        }
    });
    let is_one_file = item.is_in_folder() && matches!(item.form, Form::File(_) | Form::Bag);
    if labelled.is_err() && is_one_file && reason.is_some() && !(batch.spec.observer.is_cancelled)()
    {
        // The run has failed already, and has said why.
        without_panic(|| set_aside_outdated(batch, item)).ok();
    }
    labelled.map_or_else(Status::Failed, |outcome| Status::Labelled(outcome, reason))
}

/// A backend that has failed may have lost track of its frames, so later items need a new one.
pub fn has_broken_backend(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Backend(_)))
}

/// A panic as an error, so that one input cannot end the work on a folder.
/// No state outlives that but the engine, which guards itself.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(anyhow!("a fault in frnet stopped this input ({text}); please report it"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let error = super::without_panic::<()>(|| panic!("index {} is wrong", 7)).unwrap_err();
        assert!(error.to_string().contains("index 7 is wrong"));
    }
}
