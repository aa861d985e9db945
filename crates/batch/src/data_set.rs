//! `--format semantickitti` and `nuscenes`: a drive as a data set.

use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use frnet_core::wording::option;
use frnet_core::{Cloud, PlacementReport, Segmentation};
use frnet_io::{
    DataSetBox, DataSetFormat, DataSetOptions, DataSetSweep, DataSetWriter, FrameCounts,
    Provenance, Sweep, is_model_labelled,
};
use frnet_scene::{Object, Pose};

use crate::batch::Batch;
use crate::current::{has_tables, outdated};
use crate::drive::{Driven, Labels};
use crate::driving::{Run, Source};
use crate::output;
use crate::status::{Outcome, Status};
use crate::work::Item;

/// `Skipped` if the data set is whole and was made as a run would make it now. Corrections to its
/// labels do not outdate it.
pub fn compare(batch: &Batch, item: &Item, format: DataSetFormat) -> Result<Status> {
    let manifest = format.manifest(&item.output);
    if !manifest.is_file() || batch.spec.force {
        return Ok(Status::NotTried(manifest.is_file().then_some("--force")));
    }
    let output = output::claim_for(batch, item, &manifest)?;
    let recorded = output.earlier().context("it is no manifest of ours")?;
    let source = Source::open(batch, item)?;
    let reason = if let Some(reason) = outdated(batch, recorded, &batch.recorded_options(item)) {
        reason
    } else if recorded.input.sha256.is_none()
        || source.identify(batch)?.1.sha256 != recorded.input.sha256
    {
        "a changed input"
    } else if !format.is_whole(&item.output) {
        "a missing file"
    } else if !has_tables(batch, item, recorded)? {
        "a missing table"
    } else {
        let frames = format.recorded_counts(&item.output)?;
        return Ok(Status::Skipped(Outcome { frames, ..Outcome::of(recorded) }));
    };
    Ok(Status::NotTried(Some(reason)))
}

pub fn write(batch: &Batch, item: &Item, format: DataSetFormat) -> Result<Outcome> {
    batch.before_writing(item)?;
    let source = Source::open(batch, item)?;
    let inherited = source.check_stored_labels(batch, item)?;
    let first_file = match &source {
        Source::Folder(it) => batch.label_file(&it.sweeps[0]).unwrap_or(it.sweeps[0].clone()),
        Source::Bag { .. } => item.input.clone(),
    };
    let (files, identity) = source.identify(batch)?;
    let clock = Instant::now();
    let mut provenance = batch.provenance(item, identity, batch.engines()?.first());
    let options = DataSetOptions {
        format,
        classes: batch.classes().clone(),
        label_ids: batch.sensors[0].write_options.label_ids.clone().context("no label ids")?,
        sensors: batch.sensors.iter().map(|sensor| sensor.name().into()).collect(),
        is_model_labelled: !batch.spec.use_labels || is_model_labelled(&first_file),
        provenance: provenance.clone(),
        input: item.input.clone(),
    };
    let rule = output::rule(batch.spec.force, batch.spec.observer.is_cancelled);
    let writer = DataSetWriter::create(&item.output, options, rule)?;
    let placement = source.earlier_run(batch, item).and_then(|earlier| earlier.placement);
    let had_intensity = placement.is_some_and(|it| it.intensity_field.is_some());
    let mut sink = Sink { batch, writer, frames: Vec::new(), had_intensity };
    let mut run = Run::new(batch, item, &source, None)?;
    let written = std::iter::from_fn(|| run.next().transpose()).try_for_each(|it| sink.take(&it?));
    let Sink { writer, frames, .. } = sink;

    run.take_stock(inherited, &files, &mut provenance);
    let refused = run.refused;
    let written = written.and_then(|()| match writer.is_replacing() && !batch.spec.force {
        true => check_none_would_go(item, format, &provenance, frames.len()),
        false => Ok(()),
    });
    let end = match written.and_then(|()| run.finish(&provenance)) {
        Ok(end) => end,
        Err(error) if writer.is_replacing() => {
            return Err(error.context("stopped, and left the earlier data set as it was"));
        }
        // If writing is what failed, this fails too, and the manifest still says "incomplete".
        Err(error) => match writer.finish(&Provenance { partial: true, ..provenance }) {
            Ok(()) if !frames.is_empty() => {
                let (count, place) = (frames.len(), item.output.display());
                return Err(
                    error.context(format!("stopped after {count} sweep(s), which are in {place}"))
                );
            }
            _ => return Err(error),
        },
    };
    ensure!(!frames.is_empty(), "no sweep could be written; the warnings above say why");
    writer.finish(&provenance)?;
    let (time, drive) = (clock.elapsed(), Some(end.account));
    Ok(Outcome { frames, time, refused, drive, ..Outcome::of(&provenance) })
}

struct Sink<'a> {
    batch: &'a Batch,
    writer: DataSetWriter,
    frames: Vec<FrameCounts>,
    /// With `--use-labels`, whether the sweeps had intensity when they were labelled.
    had_intensity: bool,
}

impl Sink<'_> {
    /// The run counts a sweep that has no labels or no pose as lost.
    fn take(&mut self, driven: &Driven<Rc<Sweep>>) -> Result<()> {
        let (arrival, origin) = (&driven.arrival, driven.origin);
        let (Some(pose), Some(counts)) = (driven.pose, driven.counts()) else { return Ok(()) };
        let cloud = &arrival.sweep.cloud;
        ensure!(
            !self.had_intensity || cloud.intensity_field().is_some(),
            "its labelled clouds lack their intensity; label the input again with {}",
            option("keep_fields")
        );
        let most = self.batch.sensors[arrival.sensor].settings.intensity_max;
        let intensities = match &arrival.labels {
            Labels::Model(frame) => intensities_of(frame, most),
            _ => placed_intensities(cloud, &arrival.placement, most)?,
        };
        // Both data sets have the sensor at the origin. A missing return stays recognisable.
        let from_sensor = |[x, y, z, _]: [f64; 4]| match [x, y, z] {
            [0.0, 0.0, 0.0] => [0.0; 3],
            own => [0, 1, 2]
                .map(|axis| (own[axis] * arrival.placement.unit_scale - origin[axis]) as f32),
        };
        let sensor = Pose::shift(origin);
        let as_box = |object: &Object| DataSetBox {
            instance: object.id,
            class: object.class,
            pose: object.in_world.rows(),
            size: object.size,
            points: object.points,
        };
        let has_instances = self.batch.spec.drive.instances;
        let stored = cloud.values_of("instance_id")?.filter(|_| self.batch.spec.use_labels);
        let stored = Vec::from_iter(stored.into_iter().flatten().map(|id| id as u32));
        self.writer.add(&DataSetSweep {
            sensor: arrival.sensor,
            part: driven.part,
            counts: &counts,
            stamp_ns: driven.stamp_ns,
            pose: (pose * sensor).rows(),
            cloud,
            points: &Vec::from_iter(cloud.reader()?.values().map(from_sensor)),
            intensities: &intensities,
            classes: &driven.classes,
            instances: if has_instances { &driven.instances } else { &stored },
            boxes: &Vec::from_iter(driven.objects.iter().filter(|_| has_instances).map(as_box)),
        })?;
        self.frames.push(counts);
        Ok(())
    }
}

/// As the network saw them, from 0 to 1. A point that it did not see has 0.
fn intensities_of(frame: &Segmentation, most: f32) -> Vec<f32> {
    let mut intensities = vec![0.0; frame.scan().input_points()];
    for (&row, point) in frame.sources().iter().zip(frame.scan().points()) {
        intensities[row as usize] = point[3] / most;
    }
    intensities
}

/// As the network would see them, from 0 to 1.
fn placed_intensities(cloud: &Cloud, placement: &PlacementReport, most: f32) -> Result<Vec<f32>> {
    let Some(field) = &placement.intensity_field else { return Ok(Vec::new()) };
    let offset = f64::from(placement.intensity_offset);
    let scale = f64::from(placement.intensity_scale) / f64::from(most);
    let values = cloud.values_of(field)?.into_iter().flatten();
    Ok(values.map(|value| ((value + offset) * scale) as f32).collect())
}

/// A sweep that the input has lost may be in the earlier data set alone.
fn check_none_would_go(
    item: &Item,
    format: DataSetFormat,
    run: &Provenance,
    sweeps: usize,
) -> Result<()> {
    let earlier = Provenance::read(&format.manifest(&item.output));
    let is_same_input = earlier.is_some_and(|it| it.input.sha256 == run.input.sha256);
    let before = format.recorded_counts(&item.output).map_or(0, |counts| counts.len());
    ensure!(
        sweeps >= before || is_same_input && run.lost.is_none(),
        "the input now gives {sweeps} of its {before} sweeps; choose another output, or give {}",
        option("force")
    );
    Ok(())
}
