//! A whole run, in one process.

use anyhow::Result;

use crate::batch::Batch;
use crate::outcome::Status;
use crate::report::Report;
use crate::spec::Spec;
use crate::work::{Form, Item, Work};
use crate::{folder, given, item, stats, warnings};

/// An input that fails is in the report, and is no error here.
pub fn run(spec: Spec) -> Result<Report> {
    let mut work = Work::list(&spec)?;
    given::check(&spec, &work)?;
    let batch = Batch::new(spec)?;
    let table = stats::claim(&batch, &work)?;
    if work.is_folder {
        work.keep_share(batch.spec.shard);
    }
    work.remove_abandoned_files();

    let statuses = match work.is_folder {
        true => folder::label_folder(&batch, &work.items, &|| batch.open_engines())?,
        false => vec![label_alone(&batch, &work.items[0])?],
    };
    Ok(Report { batch, work, statuses, table })
}

/// An input that is named itself is labelled even if its output is current.
fn label_alone(batch: &Batch, item: &Item) -> Result<Status> {
    // Until there is a temporary file to remove, Ctrl-C may simply end the process.
    let open_engines = || {
        let engines = batch.open_engines()?;
        (batch.spec.observer.before_writing)()?;
        Ok(engines)
    };
    if !matches!(item.form, Form::File(_)) || batch.spec.use_labels {
        (batch.spec.observer.before_writing)()?;
    }
    Ok(match warnings::about(&item.input, || item::label(batch, item, &open_engines)) {
        Ok(outcome) => Status::Labelled { outcome, replaces: None },
        Err(error) => Status::Failed(error),
    })
}
