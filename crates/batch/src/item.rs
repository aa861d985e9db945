//! Labels one item of the work.

use anyhow::Result;

use crate::batch::Batch;
use crate::outcome::{GetEngines, Outcome};
use crate::panics::without_panic;
use crate::work::{Form, Item};
use crate::{bag, file};

/// Writes the item's output with its provenance, whether or not there is one already. Each item
/// has a stream of its own, so its labels and warnings owe nothing to the items before it.
pub fn label(batch: &Batch, item: &Item, engines: GetEngines) -> Result<Outcome> {
    batch.check_stored_classes(item)?;
    without_panic(|| match item.form {
        Form::File(format) => file::label(batch, item, format, engines),
        Form::Bag | Form::Frames(_) => bag::label(batch, item, engines),
    })
}
