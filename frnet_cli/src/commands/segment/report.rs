//! The summary of a run, in words or as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use frnet_io::printable;
use serde_json::{Value, json};

use super::item::{Effort, Outcome, Status};
use super::request::Request;
use super::stats::counts_as_json;
use super::work::{Item, Work};
use crate::console;
use crate::counts::FrameCounts;

pub fn print(request: &Request, work: &Work, statuses: &[Status]) -> io::Result<()> {
    if request.args.reporting.json {
        return console::print_json(&as_json(request, work, statuses));
    }
    let mut lines = Vec::new();
    for (item, status) in work.items.iter().zip(statuses) {
        match status.outcome() {
            Some(outcome) if !work.is_folder => lines.push(item_line(request, item, outcome)),
            _ => lines
                .extend(status.lost().map(|lost| format!("{}: lost {lost}", item.input.display()))),
        }
    }
    if work.is_folder {
        lines.push(folder_line(request, statuses));
    }
    lines.iter().try_for_each(|line| console::print(printable(line)))
}

/// A line for a bag of a folder, as soon as it is done.
pub fn print_progress(request: &Request, item: &Item, outcome: &Outcome) {
    if item.is_bag() && !request.args.reporting.json {
        // The closing summary meets the same fault in the terminal, and reports it.
        let _ = console::print(printable(&item_line(request, item, outcome)));
    }
}

fn item_line(request: &Request, item: &Item, outcome: &Outcome) -> String {
    let total = FrameCounts::sum(&outcome.frames);
    let Effort { time, refused, points_written } = outcome.effort.unwrap_or_default();
    let ran_model = request.runs_model();
    let verb = if ran_model { "labelled" } else { "used the labels of" };
    let mut line = format!("{}: {verb} ", item.output.display());
    if item.is_bag() {
        let frames = outcome.frames.len();
        let places = outcome.frames.iter().filter_map(|frame| frame.place.as_ref());
        let topics = BTreeSet::from_iter(places.map(|place| place.topic.as_str()));
        let seconds = time.as_secs_f64();
        line += &format!(
            "{frames} frame(s) of {}, refused {refused}, in {seconds:.1} s ({:.1} frames/s)",
            Vec::from_iter(topics).join(", "),
            frames as f64 / seconds
        );
        if ran_model {
            line += &format!("; cropped {} of {} points", total.cropped, total.points);
        }
    } else {
        line += &format!("{} of {} points", total.labelled(), total.points);
        if ran_model {
            line += &format!(
                " ({} cropped, {} at the origin or not finite) and {} interpolated ones",
                total.cropped,
                total.unusable(),
                total.interpolated
            );
        }
    }
    if let Some(points) = points_written {
        line += &format!("; wrote {points} point(s)");
    }
    if let Some(lost) = &outcome.lost {
        line += &format!("; lost {lost}");
    }
    line
}

#[derive(Default)]
struct Tally {
    labelled: usize,
    skipped: usize,
    failed: usize,
    with_losses: usize,
    /// Skipped outputs that have no provenance.
    unchecked: usize,
    /// By reason, the outputs that were out of date.
    redone: BTreeMap<String, usize>,
}

impl Tally {
    fn of(statuses: &[Status]) -> Self {
        let mut tally = Self::default();
        for status in statuses {
            tally.with_losses += usize::from(status.lost().is_some());
            match status {
                Status::Labelled { replaces, .. } => {
                    tally.labelled += 1;
                    if let Some(reason) = replaces {
                        *tally.redone.entry(reason.to_string()).or_default() += 1;
                    }
                }
                Status::Skipped(outcome) => {
                    tally.skipped += 1;
                    tally.unchecked += usize::from(outcome.frames.is_empty());
                }
                Status::Failed(_) => tally.failed += 1,
            }
        }
        tally
    }
}

fn folder_line(request: &Request, statuses: &[Status]) -> String {
    let Tally { labelled, skipped, failed, with_losses, unchecked, redone } = Tally::of(statuses);
    let total = FrameCounts::sum(statuses.iter().flat_map(Status::frames));
    let mut line = format!(
        "{}: labelled {labelled}, skipped {skipped} already finished, {failed} failed",
        request.args.output.display()
    );
    if with_losses > 0 {
        line += &format!(", {with_losses} with losses");
    }
    if total.points > 0 {
        line += &format!("; cropped {} of {} points", total.cropped, total.points);
    }
    for (reason, count) in redone {
        line += &format!("; redid {count} ({reason})");
    }
    if unchecked > 0 {
        line += &format!(
            "; kept {unchecked} with no provenance to check the model and options by (--force \
             redoes them)"
        );
    }
    line
}

/// One entry of the summary's `inputs`.
pub fn item_as_json(request: &Request, item: &Item, status: &Status) -> Value {
    let mut entry = json!({
        "input": item.input.to_string_lossy(),
        "output": item.output.to_string_lossy(),
    });
    match status {
        Status::Labelled { replaces, .. } => {
            entry["status"] = "labelled".into();
            entry["redone_for"] = replaces.map(|reason| reason.to_string()).into();
        }
        Status::Skipped(_) => entry["status"] = "skipped".into(),
        Status::Failed(error) => {
            entry["status"] = "failed".into();
            entry["error"] = format!("{error:#}").into();
        }
    }
    entry["lost"] = status.lost().into();
    if let frames @ [_, ..] = status.frames() {
        entry["frames"] = frames.len().into();
        for (key, value) in counts_as_json(&FrameCounts::sum(frames), request.classes()) {
            entry[key] = value;
        }
    }
    entry
}

fn as_json(request: &Request, work: &Work, statuses: &[Status]) -> Value {
    let describe = |(item, status)| item_as_json(request, item, status);
    let tally = Tally::of(statuses);
    json!({
        "ok": tally.failed == 0 && !(request.args.reporting.strict && tally.with_losses > 0),
        "labelled": tally.labelled,
        "skipped": tally.skipped,
        "failed": tally.failed,
        "with_losses": tally.with_losses,
        "inputs": Vec::from_iter(work.items.iter().zip(statuses).map(describe)),
    })
}
