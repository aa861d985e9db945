//! The summary of a run, in words or as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use frnet_io::{FrameCounts, InputKind, Output};
use serde_json::{Value, json};

use crate::batch::Batch;
use crate::outcome::{Effort, Outcome, Status};
use crate::stats::{self, counts_as_json};
use crate::work::{Item, Work};

/// What became of each input.
pub struct Report {
    pub(crate) batch: Batch,
    pub(crate) work: Work,
    /// By item.
    pub(crate) statuses: Vec<Status>,
    /// The file of `--stats`.
    pub(crate) table: Option<Output>,
}

impl Report {
    /// A file's name in them may hold control characters.
    pub fn lines(&self) -> Vec<String> {
        let Self { batch, work, statuses, .. } = self;
        let mut lines = Vec::new();
        for (item, status) in work.items.iter().zip(statuses) {
            match status.outcome() {
                Some(outcome) if !work.is_folder => lines.push(item_line(batch, item, outcome)),
                _ => lines.extend(
                    status.lost().map(|lost| format!("{}: lost {lost}", item.input.display())),
                ),
            }
        }
        lines.extend(work.unreadable.iter().map(|(input, _)| format!("lost {}", left_out(input))));
        if work.is_folder {
            lines.push(folder_line(batch, work, statuses));
        }
        lines
    }

    pub fn to_json(&self) -> Value {
        let Self { batch, work, statuses, .. } = self;
        let describe = |(item, status)| item_as_json(batch, item, status);
        let tally = Tally::of(statuses);
        let mut inputs = Vec::from_iter(work.items.iter().zip(statuses).map(describe));
        inputs.extend(work.unreadable.iter().map(|(input, _)| unreadable_as_json(batch, input)));
        json!({
            "ok": inputs.iter().all(|entry| entry["ok"] == true),
            "labelled": tally.labelled,
            "skipped": tally.skipped,
            "failed": tally.failed,
            "with_losses": tally.with_losses,
            "left_out": work.unreadable.len(),
            "not_tried": tally.not_tried,
            "inputs": inputs,
        })
    }

    /// Writes `--stats`. Fails if any input did, or without `--no-strict` if anything was lost.
    pub fn conclude(self) -> Result<()> {
        let Self { batch, work, statuses, table } = self;
        if let Some(table) = table {
            stats::write(table, &batch, &work, &statuses)?;
        }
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
        let no_strict = batch.spec.no_strict;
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
}

/// For an input of a format that cannot be read, in words that follow "lost".
fn left_out(input: &Path) -> String {
    let cause = InputKind::of(input).err().map(|error| error.to_string());
    format!("a whole input: {}", cause.unwrap_or_else(|| input.display().to_string()))
}

pub fn item_line(batch: &Batch, item: &Item, outcome: &Outcome) -> String {
    let total = FrameCounts::sum(&outcome.frames);
    let Effort { time, refused, points_written } = outcome.effort.unwrap_or_default();
    let ran_model = batch.runs_model();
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
            let (cropped, unusable) = (total.cropped, total.unusable());
            line += &format!(
                " ({cropped} cropped, {unusable} at the origin, over 1,000 km away or not finite)"
            );
        }
        if total.interpolated > 0 {
            line += &format!(" and {} interpolated ones", total.interpolated);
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
    not_tried: usize,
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
                Status::Skipped(_) => tally.skipped += 1,
                Status::NotTried => tally.not_tried += 1,
                Status::Failed(_) => tally.failed += 1,
            }
        }
        tally
    }
}

fn folder_line(batch: &Batch, work: &Work, statuses: &[Status]) -> String {
    let Tally { labelled, skipped, failed, with_losses, not_tried, redone } = Tally::of(statuses);
    let total = FrameCounts::sum(statuses.iter().flat_map(Status::frames));
    let mut line = format!(
        "{}: labelled {labelled}, skipped {skipped} already finished, {failed} failed",
        batch.spec.output.display()
    );
    let left_out = work.unreadable.len();
    for (count, words) in
        [(with_losses, "with losses"), (left_out, "left out"), (not_tried, "not tried")]
    {
        if count > 0 {
            line += &format!(", {count} {words}");
        }
    }
    if total.points > 0 {
        line += &format!("; cropped {} of {} points", total.cropped, total.points);
    }
    for (reason, count) in redone {
        line += &format!("; redid {count} ({reason})");
    }
    line
}

/// One entry of the summary's `inputs`.
pub fn item_as_json(batch: &Batch, item: &Item, status: &Status) -> Value {
    let mut entry = json!({
        "input": item.input.to_string_lossy(),
        "output": item.output.to_string_lossy(),
        "ok": status.is_ok(batch.spec.no_strict),
    });
    match status {
        Status::Labelled { replaces, .. } => {
            entry["status"] = "labelled".into();
            entry["redone_for"] = replaces.map(|reason| reason.to_string()).into();
        }
        Status::Skipped(_) => entry["status"] = "skipped".into(),
        Status::NotTried => entry["status"] = "not_tried".into(),
        Status::Failed(error) => {
            entry["status"] = "failed".into();
            entry["error"] = format!("{error:#}").into();
        }
    }
    entry["lost"] = status.lost().into();
    if let frames @ [_, ..] = status.frames() {
        entry["frames"] = frames.len().into();
        for (key, value) in counts_as_json(&FrameCounts::sum(frames), batch.classes()) {
            entry[key] = value;
        }
    }
    entry
}

/// Likewise, for an input of a format that cannot be read.
pub fn unreadable_as_json(batch: &Batch, input: &Path) -> Value {
    json!({
        "input": input.to_string_lossy(),
        "output": null,
        "ok": batch.spec.no_strict,
        "status": "left_out",
        "lost": left_out(input),
    })
}
