//! A folder of sweeps as one drive, with an output for each sweep.
//!
//! Every output records the whole drive as its input, so a change to any sweep outdates them all.
//! The last is written last, and records what the drive lost.

use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use frnet_core::Error;
use frnet_io::{
    Format, FrameCounts, Georeference, InputIdentity, Output, PlaceInBag, Provenance, Sweep,
    SweepFolder,
};

use crate::batch::Batch;
use crate::current::{has_tables, outdated};
use crate::drive::{Driven, Labels};
use crate::driving::{Run, Source, file_name};
use crate::file::Labelled;
use crate::output;
use crate::status::{Outcome, Status};
use crate::work::Item;

fn folder_of(source: &Source) -> Result<&SweepFolder> {
    let Source::Folder(folder) = source else { bail!("a bag has no files of sweeps") };
    Ok(folder)
}

/// `Skipped` if every output is what a run would write now.
pub fn compare(batch: &Batch, item: &Item) -> Result<Status> {
    let source = Source::open(batch, item)?;
    let folder = folder_of(&source)?;
    let sweeps = item.sweeps(&batch.spec, &folder.sweeps);
    if !sweeps.iter().any(|sweep| sweep.output.is_file()) {
        return Ok(Status::NotTried(None));
    } else if batch.spec.force {
        return Ok(Status::NotTried(Some("--force")));
    }
    let identity = source.identify(batch)?.1;
    let options = batch.recorded_options(item);
    let mut outcome = Outcome::default();
    for (sweep, frame) in sweeps.iter().zip(0..) {
        let output = output::claim_for(batch, sweep, &sweep.output)?;
        let Some(recorded) = output.earlier() else {
            return Ok(Status::NotTried(Some("stopped early")));
        };
        let has_changed = identity.sha256.is_none() || recorded.input.sha256 != identity.sha256;
        let reason = outdated(batch, recorded, &options);
        if let Some(reason) = reason.or(has_changed.then_some("a changed input")) {
            return Ok(Status::NotTried(Some(reason)));
        }
        let place = PlaceInBag { topic: file_name(&sweep.input), frame, stamp_ns: 0 };
        let counts = recorded.counts.iter().cloned();
        outcome.frames.extend(counts.map(|it| FrameCounts { place: Some(place.clone()), ..it }));
        if frame as usize == sweeps.len() - 1 {
            outcome.lost.clone_from(&recorded.lost);
            outcome.placement.clone_from(&recorded.placement);
            if !has_tables(batch, item, recorded)? {
                return Ok(Status::NotTried(Some("a missing table")));
            }
        }
    }
    Ok(Status::Skipped(outcome))
}

pub fn label(batch: &Batch, item: &Item, format: Format) -> Result<Outcome> {
    let source = Source::open(batch, item)?;
    let sweeps = item.sweeps(&batch.spec, &folder_of(&source)?.sweeps);
    let (files, identity) = source.identify(batch)?;
    // One file in the way would leave the drive's ids at odds with each other.
    for sweep in &sweeps {
        batch.check_stored_classes(sweep)?;
        claim(batch, sweep, &identity)?;
    }
    let clock = Instant::now();
    let mut provenance = batch.provenance(item, identity, batch.engines()?.first());
    let mut run = Run::new(batch, item, &source, None)?;
    let mut frames = Vec::new();
    let mut last = None;
    let mut is_written = vec![false; sweeps.len()];
    while let Some(driven) = run.next()? {
        let frame = driven.arrival.frame as usize;
        if let Labels::Refused(_) = driven.arrival.labels {
            continue;
        } else if frame == sweeps.len() - 1 {
            (last, is_written[frame]) = (Some(driven), true);
            continue;
        }
        match save(batch, &sweeps[frame], format, &driven, &provenance) {
            Ok(counts) => {
                frames.push(counts);
                is_written[frame] = true;
            }
            Err(error) if matches!(error.downcast_ref(), Some(Error::Cloud(_))) => {
                run.refuse(&driven.arrival.name(), &error);
            }
            Err(error) => return Err(error),
        }
    }

    let inherited = sweeps.iter().find_map(|sweep| batch.inherited_loss(sweep));
    run.take_stock(inherited, &files, &mut provenance);
    let refused = run.refused;
    let account = run.finish(&provenance)?.account;
    for (sweep, _) in sweeps.iter().zip(is_written).filter(|(_, is_written)| !is_written) {
        output::stale(batch, &sweep.output, |_| true).map_or(Ok(()), output::set_aside)?;
    }
    if let Some((driven, sweep)) = last.zip(sweeps.last()) {
        frames.push(save(batch, sweep, format, &driven, &provenance)?);
    }
    ensure!(!frames.is_empty(), "no sweep could be written; the warnings above say why");
    let (time, drive) = (clock.elapsed(), Some(account));
    Ok(Outcome { frames, time, refused, drive, ..Outcome::of(&provenance) })
}

fn claim(batch: &Batch, sweep: &Item, drive: &InputIdentity) -> Result<Output> {
    let output = output::claim_for(batch, sweep, &sweep.output)?;
    output::refuse_collision(batch, sweep, &output, drive, &[])?;
    Ok(output)
}

fn save(
    batch: &Batch,
    sweep: &Item,
    format: Format,
    driven: &Driven<Rc<Sweep>>,
    provenance: &Provenance,
) -> Result<FrameCounts> {
    let (arrival, sensor) = (&driven.arrival, &batch.sensors[0]);
    let settings = &sensor.settings_for(sweep);
    let labelled = match &arrival.labels {
        Labels::Model(frame) => {
            Labelled { settings, input: &arrival.sweep.cloud, frame: Some(frame) }
        }
        Labels::Own(input) => Labelled { settings, input, frame: None },
        Labels::Refused(cause) => bail!(cause.clone()),
    };
    let counts = labelled.counts()?;
    let mut provenance = Provenance { counts: vec![counts.clone()], ..provenance.clone() };
    provenance.placement = Some(arrival.placement.clone());
    provenance.dropped_times = batch.has_lost_times(sweep) || labelled.drops_times();
    provenance.input.name.clone_from(&arrival.source);
    let mut options = sensor.write_options.clone();
    options.title.clone_from(&arrival.source);
    options.picture_range.get_or_insert(crate::bag::PICTURE_RANGE);
    let is_moved = labelled.frame.is_some_and(|frame| frame.is_moved());
    options.georeference =
        Georeference::read(&sweep.input)?.map(|it| if is_moved { it.moved() } else { it });
    let output = claim(batch, sweep, &provenance.input)?;
    labelled.save(batch, output, format, options, &provenance)?;
    Ok(FrameCounts { place: Some(PlaceInBag { stamp_ns: 0, ..arrival.place() }), ..counts })
}
