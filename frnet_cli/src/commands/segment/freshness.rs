//! Whether an output is what a run would write now.

use std::fmt;

use anyhow::Result;
use frnet_io::{Bag, read_cloud};

use super::item::Outcome;
use super::request::Request;
use super::work::{Form, Item};
use super::{bag, given};
use crate::provenance::{self, InputFiles, Provenance};

pub enum Freshness {
    Missing,
    OutOfDate(Reason),
    Current(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Input,
    Model,
    Backend,
    Options,
    Partial,
    Damaged,
    Unrecorded,
    Forced,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Input => "a changed input",
            Self::Model => "another model",
            Self::Backend => "another backend",
            Self::Options => "other options",
            Self::Partial => "stopped early",
            Self::Damaged => "a damaged output",
            Self::Unrecorded => "no record of what is asked for",
            Self::Forced => "--force",
        })
    }
}

/// Fails if the input cannot be opened.
pub fn of(request: &Request, item: &Item) -> Result<Freshness> {
    if !item.output.is_file() {
        return Ok(Freshness::Missing);
    }
    if request.args.folders.force {
        return Ok(Freshness::OutOfDate(Reason::Forced));
    }
    let mut options = request.args.reading.to_read_options();
    // Labelling gives the same warnings, and a finished output has its losses on record.
    options.hooks = options.hooks.on_warning(|_| {});
    let bag = item.is_bag().then(|| Bag::open(&item.input, &options)).transpose()?;
    let files = bag.as_ref().map_or_else(|| InputFiles::of_cloud(&item.input), InputFiles::of_bag);

    let Some(recorded) = provenance::read_with_counts(&item.output) else {
        return without_provenance(request, item, &files, bag.as_ref());
    };
    // Provenance in a file's header outlasts the loss of its end, as in a copy that was cut short.
    let has_header =
        item.format().is_some_and(|format| format.holds_comment() && format.can_read());
    if has_header && read_cloud(&item.output, &options).is_err() {
        return Ok(Freshness::OutOfDate(Reason::Damaged));
    }
    Ok(match difference(request, item, &files, &recorded)? {
        Some(reason) => Freshness::OutOfDate(reason),
        None => Freshness::Current(Outcome {
            frames: recorded.counts,
            lost: recorded.lost,
            effort: None,
        }),
    })
}

/// The version is not compared, so that an upgrade alone redoes nothing.
fn difference(
    request: &Request,
    item: &Item,
    files: &InputFiles,
    recorded: &Provenance,
) -> Result<Option<Reason>> {
    let backend = &request.sensors[0].lidar.parameters.backend;
    Ok(if recorded.partial {
        Some(Reason::Partial)
    } else if recorded.model_sha256 != request.model_sha256 {
        Some(Reason::Model)
    } else if backend != "auto" && recorded.backend.as_ref().is_some_and(|ran| ran != backend) {
        Some(Reason::Backend)
    } else if recorded.options != request.recorded_options(item) {
        Some(Reason::Options)
    } else if recorded.counts.is_empty() && request.args.reporting.stats.is_some() {
        Some(Reason::Unrecorded)
    } else {
        (!files.are(&recorded.input, &item.output)?).then_some(Reason::Input)
    })
}

/// `4af799b` recorded nothing. Its outputs stand unless their input is newer, or the run asks for
/// something that it could not write.
fn without_provenance(
    request: &Request,
    item: &Item,
    files: &InputFiles,
    bag: Option<&Bag>,
) -> Result<Freshness> {
    if files.are_newer_than(&item.output) {
        return Ok(Freshness::OutOfDate(Reason::Input));
    }
    let is_released_form = match item.form {
        Form::File(format) => ["pcd", "label", "png"].contains(&format.extension()),
        Form::Bag => true,
        Form::Frames(_) => false,
    };
    let is_released = |name: &String| {
        provenance::is_released_parameter(name) || given::was_released(&request.args, item, name)
    };
    let reporting = &request.args.reporting;
    if !is_released_form
        || !request.recorded_options(item).keys().all(is_released)
        || reporting.stats.is_some()
    {
        return Ok(Freshness::OutOfDate(Reason::Unrecorded));
    }
    let mut outcome = Outcome::default();
    if let Some(bag) = bag.filter(|_| reporting.strict) {
        bag.records().try_for_each(|record| record.map(drop))?;
        outcome.lost = bag::unread_parts(bag);
    }
    Ok(Freshness::Current(outcome))
}
