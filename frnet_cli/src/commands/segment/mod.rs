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
    stats::check_path(&args, &work)?;
    let request = Request::new(args, parameters)?;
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
    stats::write(&request, &work, &statuses)?;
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

/// Fails if any input did, or with `--strict` if anything was lost.
fn conclude(args: &Args, work: &Work, statuses: Vec<Status>) -> Result<()> {
    let lossy = statuses.iter().filter(|status| status.lost().is_some()).count();
    let mut errors = Vec::from_iter(statuses.into_iter().filter_map(Status::into_error));
    if !work.is_folder
        && let Some(error) = errors.pop()
    {
        return Err(error);
    }
    ensure!(
        errors.is_empty(),
        "{} input(s) failed, as logged above; a second run retries only those",
        errors.len()
    );
    ensure!(
        !args.reporting.strict || lossy == 0,
        "{lossy} output(s) lack what the summary calls lost, which --strict makes a failure; they \
         hold everything else"
    );
    Ok(())
}
