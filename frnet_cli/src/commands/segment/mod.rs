//! `frnet segment`: labels a cloud, a bag, or a folder of either.
//!
//! Three functions do the work, and print no result: [`Work::list`] pairs inputs with outputs,
//! [`freshness::of`] says whether an output is current, and [`item::label`] makes one.

mod args;
mod bag;
mod batch;
mod file;
mod freshness;
mod given;
mod item;
mod job;
mod replacing;
mod report;
mod request;
mod stats;
mod work;

use anyhow::{Result, ensure};

pub use self::args::Args;
use self::item::Status;
pub use self::job::Job;
use self::request::Request;
use self::work::{Form, Item, Work};
use crate::{console, interrupt};

pub fn run(args: Args) -> Result<()> {
    let parameters = args.parameters()?;
    let mut work = Work::list(&args)?;
    given::check(&args, &parameters, &work)?;
    let request = Request::new(args, parameters)?;
    let table = stats::claim(&request, &work)?;
    let args = &request.args;
    if work.is_folder {
        work.keep_share(args.folders.shard);
    }
    work.remove_abandoned_files();

    let statuses = match work.is_folder {
        true => batch::label_folder(&request, &work.items, &|| request.open_engines()),
        false => label_alone(&request, &work.items[0]).map(|status| vec![status]),
    };
    console::report_withheld_warnings();
    let statuses = statuses?;
    report::print(&request, &work, &statuses)?;
    if let Some(table) = table {
        stats::write(table, &request, &work, &statuses)?;
    }
    conclude(args, &work, statuses)
}

/// An input that is named itself is labelled even if its output is current.
fn label_alone(request: &Request, item: &Item) -> Result<Status> {
    // Until there is a temporary file to remove, Ctrl-C may simply end the process.
    let open_engines = || {
        let engines = request.open_engines()?;
        interrupt::catch()?;
        Ok(engines)
    };
    if !matches!(item.form, Form::File(_)) || request.args.points.use_labels {
        interrupt::catch()?;
    }
    Ok(match console::about(&item.input, || item::label(request, item, &open_engines)) {
        Ok(outcome) => Status::Labelled { outcome, replaces: None },
        Err(error) => Status::Failed(error),
    })
}

/// Fails if any input did, or without `--no-strict` if anything was lost.
fn conclude(args: &Args, work: &Work, statuses: Vec<Status>) -> Result<()> {
    let lossy = statuses.iter().filter(|status| status.lost().is_some()).count();
    let untried = statuses.iter().filter(|status| matches!(status, Status::NotTried)).count();
    let mut errors = Vec::from_iter(statuses.into_iter().filter_map(Status::into_error));
    if !work.is_folder
        && let Some(error) = errors.pop()
    {
        return Err(error);
    }
    ensure!(
        untried == 0,
        "stopped with {untried} input(s) not tried, since the output folder is full or read-only; \
         a second run goes on from there"
    );
    ensure!(
        errors.is_empty(),
        "{} input(s) failed, as logged above; a second run retries only those",
        errors.len()
    );
    let no_strict = args.reporting.no_strict;
    ensure!(
        no_strict || lossy == 0,
        "{lossy} output(s) lack what the summary calls lost, and hold everything else; \
         --no-strict accepts that"
    );
    ensure!(
        no_strict || work.unreadable.is_empty(),
        "{} input(s) that the summary names were left out; --no-strict accepts that",
        work.unreadable.len()
    );
    Ok(())
}
