//! A folder with a file for each frame of a bag.

use std::collections::HashSet;
use std::io::ErrorKind::AlreadyExists;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use frnet_core::{Segmentation, Settings};
use frnet_io::{ErrorKind, Format, FrameCounts, Output, Provenance};

use super::sink::{BagCloud, Sink};
use crate::batch::{Batch, BatchSensor};
use crate::file::{Labelled, holds_interpolated};
use crate::replacing;
use crate::work::Item;

/// Metres from the middle of a picture to its sides. Frames at different scales make no film.
const PICTURE_RANGE: f32 = 40.0;
/// Files beyond this many that may not be replaced are only counted.
const MOST_KEPT_NAMED: usize = 10;

pub struct FrameFolder<'a> {
    batch: &'a Batch,
    item: &'a Item,
    format: Format,
    /// By sensor.
    settings: Vec<Settings>,
    provenance: Provenance,
    /// The file of each frame so far.
    taken: HashSet<PathBuf>,
    /// How many of those were there already, and may not be replaced.
    kept: usize,
}

impl<'a> FrameFolder<'a> {
    pub fn new(batch: &'a Batch, item: &'a Item, format: Format, provenance: &Provenance) -> Self {
        Self {
            batch,
            item,
            format,
            settings: batch.sensors.iter().map(|sensor| sensor.settings_for(item)).collect(),
            provenance: provenance.clone(),
            taken: HashSet::new(),
            kept: 0,
        }
    }

    fn folder_of(&self, sensor: &BatchSensor) -> PathBuf {
        let folder = &self.item.output;
        sensor.lidar.name.as_ref().map_or(folder.clone(), |name| folder.join(name))
    }

    fn claim(&self, path: &Path, topic: &str) -> Result<Output> {
        let Self { batch, item, provenance, .. } = self;
        let output = replacing::claim(batch, item, path)?;
        replacing::refuse_collision(batch, item, (path, &output), &provenance.input, &[topic])?;
        Ok(output)
    }

    /// The stamp in nanoseconds, padded so that names sort by time. Some drivers repeat a stamp or
    /// leave it at zero, and then the frame's number follows.
    fn path_for(&self, sensor: &BatchSensor, input: &BagCloud) -> PathBuf {
        let stamp = input.place.stamp_ns;
        let extension = self.format.extension();
        let folder = self.folder_of(sensor);
        let plain = folder.join(format!("{stamp:019}.{extension}"));
        match self.taken.contains(&plain) {
            true => folder.join(format!("{stamp:019}_{:07}.{extension}", input.place.frame)),
            false => plain,
        }
    }
}

impl Sink for FrameFolder<'_> {
    fn write(
        &mut self,
        sensor: usize,
        input: &BagCloud,
        frame: Option<&Segmentation>,
        counts: &FrameCounts,
    ) -> Result<()> {
        let labelled = Labelled { settings: &self.settings[sensor], input: &input.cloud, frame };
        let sensor = &self.batch.sensors[sensor];
        let path = self.path_for(sensor, input);
        let place = &input.place;
        let mut options = sensor.write_options.clone();
        options.picture_range.get_or_insert(PICTURE_RANGE);
        options.title =
            format!("{}, frame {}, stamp {} ns", place.topic, place.frame, place.stamp_ns);
        let provenance = Provenance { counts: vec![counts.clone()], ..self.provenance.clone() };
        match self.claim(&path, &place.topic) {
            Ok(output) => {
                labelled.save(self.batch, output, self.format, options, &provenance)?;
            }
            // One corrected frame does not keep the others from being redone.
            Err(error) if is_refusal(&error) => {
                self.kept += 1;
                if self.kept <= MOST_KEPT_NAMED {
                    log::error!("{error:#}");
                }
            }
            Err(error) => return Err(error),
        }
        self.taken.insert(path);
        Ok(())
    }

    fn holds_interpolated(&self, settings: &Settings) -> bool {
        holds_interpolated(self.format, self.batch, settings)
    }

    fn finish(self: Box<Self>, provenance: Provenance) -> Result<PathBuf> {
        let folder = &self.item.output;
        ensure!(
            self.kept == 0 || provenance.partial,
            "{} of {} frame(s) were not written, since {} has files of their names that may not be \
             replaced; choose another folder, or replace them with --force",
            self.kept,
            self.taken.len(),
            folder.display()
        );
        let extension = self.format.extension();
        let is_other = |path: &PathBuf| {
            path.extension().is_some_and(|own| own == extension) && !self.taken.contains(path)
        };
        let folders =
            self.batch.sensors.iter().flat_map(|sensor| std::fs::read_dir(self.folder_of(sensor)));
        let entries = folders.flatten().flatten();
        let others = entries.map(|entry| entry.path()).filter(is_other).count();
        if others > 0 && !provenance.partial {
            log::warn!(
                "{} also holds {others} .{extension} file(s) that this run did not write; remove \
                 them if they are an earlier run's",
                folder.display()
            );
        }
        Ok(folder.clone())
    }
}

fn is_refusal(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(frnet_io::Error::kind) == Some(ErrorKind::Io(AlreadyExists))
}
