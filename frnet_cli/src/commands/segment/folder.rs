//! Labels everything under a folder into a mirror of it, skipping what is already there.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use frnet_core::{Error, Parameters, Segmentation, Settings};
use frnet_io::{BagWriter, ErrorKind, Format, InputKind, find_inputs, input_stem, read_cloud};
use frnet_runtime::Stream;
use indicatif::ProgressBar;

use super::args::Args;
use super::destination::{self, Destination};
use super::{bag, clouds};
use crate::console::{print, progress_bar};
use crate::interrupt;
use crate::options::{find_model, open_stream};

struct Item {
    input: PathBuf,
    kind: InputKind,
    output: PathBuf,
}

pub fn run(args: &Args, parameters: &Parameters) -> Result<()> {
    let (index, count) = args.folders.shard.unwrap_or((0, 1));
    let share = list_items(args)?.into_iter().skip(index).step_by(count);
    let (finished, waiting): (Vec<_>, Vec<_>) = share.partition(|item| item.output.is_file());
    let mut failed = 0;
    if !waiting.is_empty() {
        failed = label(
            &waiting,
            args,
            &mut open_stream(&find_model(parameters)?, parameters)?,
            parameters,
        )?;
    }
    print(format_args!(
        "{}: labelled {}, skipped {} already finished, {failed} failed",
        args.output.display(),
        waiting.len() - failed,
        finished.len()
    ))?;
    ensure!(
        failed == 0,
        "{failed} input(s) failed, as logged above; a second run retries only those"
    );
    Ok(())
}

fn list_items(args: &Args) -> Result<Vec<Item>> {
    ensure!(
        !args.output.is_file(),
        "{} is a file, but the output for a folder must be a folder",
        args.output.display()
    );
    let found = find_inputs(&args.input, Some(&args.output))?;
    // `a.bin` becomes `a.pcd`. If another input would too, both keep their whole names: `a.bin.pcd`.
    let output = |(input, kind): &(PathBuf, InputKind), whole_name: bool| {
        let mut path = args.output.join(input.strip_prefix(&args.input).unwrap_or(input));
        let stem = input_stem(input);
        if let Some(stem) = stem.filter(|_| !whole_name && !input.is_dir()) {
            path.set_file_name(stem);
        }
        let extension = if *kind == InputKind::Bag {
            BagWriter::EXTENSION
        } else {
            args.folders.format.extension()
        };
        path.as_mut_os_string().push(format!(".{extension}"));
        path
    };
    let mut claims = HashMap::<PathBuf, usize>::new();
    found.iter().for_each(|entry| *claims.entry(output(entry, false)).or_default() += 1);

    let inputs: HashSet<_> = found.iter().flat_map(|(input, _)| fs::canonicalize(input)).collect();
    let in_place = fs::canonicalize(&args.output).ok() == fs::canonicalize(&args.input).ok();
    let mut items = Vec::new();
    let mut outputs = HashSet::new();
    for entry in &found {
        let (input, kind) = entry.clone();
        let output = output(entry, claims[&output(entry, false)] > 1);
        let looks_like_input = kind == InputKind::Bag || args.folders.format.can_read();
        let is_input = fs::canonicalize(&output).is_ok_and(|path| inputs.contains(&path));
        ensure!(
            !(is_input || in_place && looks_like_input),
            "{} would replace an input or be taken for one; choose a separate output folder",
            output.display()
        );
        ensure!(
            outputs.insert(output.clone()),
            "two inputs would both become {}; rename {}",
            output.display(),
            input.display()
        );
        items.push(Item { input, kind, output });
    }
    Ok(items)
}

/// Returns how many failed. One bad input does not stop the rest; a backend's fault does.
fn label(
    items: &[Item],
    args: &Args,
    stream: &mut Stream,
    parameters: &Parameters,
) -> Result<usize> {
    let mut tally = Tally {
        settings: stream.settings().clone(),
        format: args.folders.format,
        bar: progress_bar(items.len() as u64, "inputs"),
        failed: 0,
    };
    let reading = args.reading.to_read_options();
    let mut frames = stream.in_flight();
    for item in items.iter().filter(|item| item.kind == InputKind::Cloud) {
        interrupt::check()?;
        match read_cloud(&item.input, &reading) {
            Ok(cloud) => {
                let tag = (item.input.clone(), item.output.clone());
                destination::submit(
                    &mut frames,
                    &cloud,
                    args.crop.extrinsics.as_ref(),
                    tag,
                    &mut tally,
                )?;
            }
            Err(error) => tally.fail(&error.into()),
        }
    }
    destination::drain(&mut frames, &mut tally)?;
    drop(frames);

    for item in items.iter().filter(|item| item.kind == InputKind::Bag) {
        let job = bag::Job::new(&item.input, &item.output, args);
        match job.and_then(|job| job.run(stream, parameters)) {
            Ok(()) => tally.bar.inc(1),
            Err(error) if stops_the_run(&error) => return Err(error),
            Err(error) => tally.fail(&error.context(item.input.display().to_string())),
        }
    }
    tally.bar.finish_and_clear();
    Ok(tally.failed)
}

fn stops_the_run(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(frnet_io::Error::kind) == Some(ErrorKind::Cancelled)
        || matches!(error.downcast_ref(), Some(Error::Backend(_)))
}

struct Tally {
    settings: Settings,
    format: Format,
    bar: ProgressBar,
    failed: usize,
}

impl Tally {
    fn fail(&mut self, error: &anyhow::Error) {
        log::error!("{error:#}");
        self.failed += 1;
        self.bar.inc(1);
    }
}

impl Destination for Tally {
    /// The input and the output.
    type Tag = (PathBuf, PathBuf);

    fn labelled(&mut self, (input, output): Self::Tag, frame: &Segmentation) -> Result<()> {
        self.bar.inc(1);
        clouds::save(frame, &self.settings, self.format, &input, &output)
    }

    fn refused(&mut self, (input, _): Self::Tag, cause: &str) {
        self.fail(&anyhow!("{}: {cause}", input.display()));
    }
}
