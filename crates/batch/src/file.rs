//! One sweep in one file: a cloud's output, or a frame of a bag.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use frnet_core::{
    Cloud, Error, Label, PointTimes, Segmentation, Selection, Settings, TransformBuffer,
};
use frnet_io::{
    Format, FrameCounts, Georeference, InputFiles, Output, Provenance, WriteOptions, read_stated,
};
use frnet_runtime::Vehicle;

use crate::batch::Batch;
use crate::output;
use crate::status::Outcome;
use crate::warnings::warn_once;
use crate::work::Item;

/// Follows "lost".
pub const LOST_TO_A_CHANGE: &str = "what was written to the input while it was read";

/// A cloud and its labels.
#[derive(Clone, Copy)]
pub struct Labelled<'a> {
    pub settings: &'a Settings,
    pub input: &'a Cloud<'a>,
    /// `None` if the labels are the input's own `class_id`.
    pub frame: Option<&'a Segmentation>,
}

pub fn label(batch: &Batch, item: &Item, format: Format) -> Result<Outcome> {
    let clock = Instant::now();
    // The search of a folder gives a subfolder as an input only if it could not be listed.
    if item.input.is_dir() {
        item.input.read_dir().context("cannot list this folder; check its permissions")?;
    }
    let [sensor] = &batch.sensors[..] else {
        bail!(
            "`lidars` names several sensors, and a file has no topic to tell which is its own; \
             give that sensor's values as options"
        );
    };
    let output = output::claim_for(batch, item, &item.output)?;
    let files = InputFiles::of_cloud(&item.input).and(batch.label_file(&item.input));
    let reading = batch.spec.read_options();
    let (cloud, stated) = read_stated(&item.input, &reading)?;
    let sweep @ (input, _) = &(batch.with_stored_labels(&item.input, cloud)?, stated);
    let identity = files.identity(&reading.hooks)?;
    output::refuse_collision(batch, item, &output, &identity, &[])?;

    let settings = sensor.settings_for(item);
    let engine = batch.engines()?.pop();
    batch.before_writing(item)?;
    let mut frame = None;
    if let Some(engine) = &engine {
        let mut vehicle = Vehicle::new(vec![engine.stream(batch.stream_settings(sensor, item))?]);
        frame = Some(vehicle.label(0, sweep, &TransformBuffer::default(), drop)?);
    }

    let labelled = Labelled { settings: &settings, input, frame: frame.as_ref() };
    let frames = vec![labelled.counts()?];
    let lost = identity.sha256.is_none().then(|| LOST_TO_A_CHANGE.to_owned());
    let lost = lost.or_else(|| batch.inherited_loss(item));
    let lost = lost.or_else(|| labelled.frame.and(frames[0].loss()));
    let mut provenance = Provenance {
        counts: frames,
        lost,
        placement: frame.as_ref().map(|frame| frame.placement().clone()),
        ..batch.provenance(item, identity, engine.as_ref())
    };
    provenance.dropped_times |= labelled.drops_times();
    let mut options = sensor.write_options.clone();
    options.title.clone_from(&provenance.input.name);
    let is_moved = frame.as_ref().is_some_and(Segmentation::is_moved);
    options.georeference =
        Georeference::read(&item.input)?.map(|it| if is_moved { it.moved() } else { it });
    let points_written = labelled.save(batch, output, format, options, &provenance)?;
    Ok(Outcome { time: clock.elapsed(), points_written, ..Outcome::of(&provenance) })
}

impl Labelled<'_> {
    /// Whether the input has times for its points, and the output has not.
    pub fn drops_times(&self) -> bool {
        self.frame.filter(|_| !self.settings.keep_fields).is_some_and(|frame| {
            let labels = frame.input_labels();
            matches!(self.input.point_times(0, |row| labels[row].is_some()), PointTimes::Seconds(_))
        })
    }

    pub fn counts(&self) -> Result<FrameCounts> {
        if let Some(frame) = self.frame {
            return Ok(FrameCounts::of(frame, self.settings.publish_interpolated));
        }
        let class_ids = self.input.class_ids()?;
        let last = self.settings.classes.last();
        if let Some(unknown) = class_ids.iter().find(|&&id| id > last && id != Label::NO_CLASS) {
            bail!(Error::Cloud(format!(
                "the cloud has the class_id {unknown}, but the last class is {last}; name the \
                 --model that labelled it"
            )));
        }
        Ok(FrameCounts::of_class_ids(&class_ids))
    }

    /// Writes the file. Gives its number of points, if the options chose them.
    pub fn save(
        &self,
        batch: &Batch,
        output: Output,
        format: Format,
        mut options: WriteOptions,
        provenance: &Provenance,
    ) -> Result<Option<usize>> {
        if self.frame.is_some() && self.input.field("class_id").is_some() {
            warn_once("this is labelled already, and gets new labels; --use-labels takes its own");
        }
        let Self { settings, input, frame } = *self;
        let chosen = match frame {
            Some(frame) => format.chosen_cloud(frame, input, settings, batch.spec.filtered)?,
            // A .label has an id for each point of the input, whatever the parameters say.
            None if format.is_label() => Some(Selection::default().apply(input)?),
            None => Some(settings.selection.apply(input)?),
        };
        output.write(Some(provenance), |comment| {
            options.comment = comment;
            let encoded = match frame.filter(|_| chosen.is_none()) {
                Some(frame) => format.encode_frame(frame, &options),
                None => format.encode_cloud(chosen.as_ref().unwrap_or(input), &options),
            };
            // The format cannot hold this cloud, but may hold a bag's next one.
            anyhow::Ok(encoded.map_err(|error| Error::Cloud(error.to_string()))?)
        })?;
        Ok(chosen.map(|cloud| cloud.point_count()))
    }
}
