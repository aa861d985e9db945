//! One sweep in one file: a cloud's output, or a frame of a bag.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use frnet_core::{Cloud, Error, Label, Segmentation, Selection, Settings, TransformBuffer};
use frnet_io::{
    Format, FrameCounts, Georeference, InputFiles, Output, Provenance, WriteOptions, read_cloud,
};
use frnet_runtime::Vehicle;

use crate::batch::Batch;
use crate::outcome::{Effort, GetEngines, Outcome};
use crate::replacing;
use crate::warnings::warn_once;
use crate::work::{Item, is_label};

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

pub fn label(batch: &Batch, item: &Item, format: Format, engines: GetEngines) -> Result<Outcome> {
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
    let output = replacing::claim(batch, item, &item.output)?;
    let files = InputFiles::of_cloud(&item.input);
    let reading = batch.spec.read_options();
    let input = read_cloud(&item.input, &reading)?;
    let identity = files.identity(&reading.hooks)?;
    replacing::refuse_collision(batch, item, (&item.output, &output), &identity, &[])?;

    let settings = sensor.settings_for(item);
    let engine = engines()?.pop();
    let mut frame = None;
    if let Some(engine) = &engine {
        let mut settings = settings.clone();
        settings.publish_interpolated &= holds_interpolated(format, batch, &settings);
        let mut vehicle = Vehicle::new(vec![engine.stream(settings)?]);
        frame = Some(vehicle.label(0, &input, &TransformBuffer::default(), drop)?);
    }

    let labelled = Labelled { settings: &settings, input: &input, frame: frame.as_ref() };
    let frames = vec![labelled.counts()?];
    let lost = identity.sha256.is_none().then(|| LOST_TO_A_CHANGE.to_owned());
    let lost = lost.or_else(|| batch.inherited_loss(item));
    let lost = lost.or_else(|| labelled.frame.and(frames[0].loss()));
    let provenance = Provenance {
        counts: frames.clone(),
        lost: lost.clone(),
        ..batch.provenance(item, identity, engine.as_ref())
    };
    let mut options = sensor.write_options.clone();
    options.title.clone_from(&provenance.input.name);
    options.georeference = Georeference::read(&item.input)?.map(|it| it.for_labels(labelled.frame));
    let points_written = labelled.save(batch, output, format, options, &provenance)?;
    let effort = Effort { time: clock.elapsed(), refused: 0, points_written };
    Ok(Outcome { frames, lost, effort: Some(effort) })
}

impl Labelled<'_> {
    pub fn counts(&self) -> Result<FrameCounts> {
        if let Some(frame) = self.frame {
            return Ok(FrameCounts::of(frame, self.settings.publish_interpolated));
        }
        let class_ids = self.input.class_ids()?;
        let last = self.settings.classes.last();
        let unknown = class_ids.iter().find(|&&id| id > last && id != Label::NO_CLASS);
        ensure!(
            unknown.is_none(),
            Error::Cloud(format!(
                "the cloud has the class_id {}, but the last class is {last}; name the --model \
                 that labelled it",
                unknown.unwrap_or(&0)
            ))
        );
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
        let contents = self.contents(batch, format)?;
        output.write(Some(provenance), |comment| {
            options.comment = comment;
            let encoded = match &contents {
                Contents::Frame(frame) => format.encode_frame(frame, &options),
                Contents::Cloud(cloud) => format.encode_cloud(cloud, &options),
            };
            // The format cannot hold this cloud, but may hold a bag's next one.
            anyhow::Ok(encoded.map_err(|error| Error::Cloud(error.to_string()))?)
        })?;
        Ok(if let Contents::Cloud(cloud) = contents { Some(cloud.point_count()) } else { None })
    }

    fn contents(&self, batch: &Batch, format: Format) -> Result<Contents<'_>> {
        let settings = self.settings;
        let Some(frame) = self.frame else {
            // A .label has an id for each point of the input, whatever the parameters say.
            let selection =
                if is_label(format) { &Selection::default() } else { &settings.selection };
            return Ok(Contents::Cloud(selection.apply(self.input)?));
        };
        let cloud = format.chosen_cloud(frame, self.input, settings, batch.spec.filtered)?;
        Ok(cloud.map_or(Contents::Frame(frame), Contents::Cloud))
    }
}

enum Contents<'a> {
    /// Whatever the format usually holds of it.
    Frame(&'a Segmentation),
    Cloud(Cloud<'a>),
}

/// Whether a file has a place for interpolated points. If not, they need no labels.
pub fn holds_interpolated(format: Format, batch: &Batch, settings: &Settings) -> bool {
    let has_input_rows = settings.keep_fields && format.holds_fields();
    !is_label(format) && (batch.spec.filtered || !has_input_rows)
}
