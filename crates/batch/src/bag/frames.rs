//! A folder with a file for each frame of a bag.

use std::collections::HashSet;
use std::io::ErrorKind::AlreadyExists;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use frnet_io::ErrorKind::Io;
use frnet_io::{Error, Format, FrameCounts, PlaceInBag, Provenance};

use crate::batch::{Batch, BatchSensor};
use crate::file::Labelled;
use crate::output;
use crate::work::Item;

/// Metres from the middle of a picture to its sides. Frames at different scales make no film.
pub const PICTURE_RANGE: f32 = 40.0;
/// Files beyond this many that may not be replaced are only counted.
const MOST_KEPT_NAMED: usize = 10;

pub struct FrameFolder<'a> {
    batch: &'a Batch,
    item: &'a Item,
    format: Format,
    provenance: Provenance,
    /// The file of each frame so far.
    taken: HashSet<PathBuf>,
    /// How many of those were there already, and may not be replaced.
    kept: usize,
}

impl<'a> FrameFolder<'a> {
    pub fn new(batch: &'a Batch, item: &'a Item, provenance: Provenance) -> Self {
        let format = batch.spec.format_or_default();
        Self { batch, item, format, provenance, taken: HashSet::new(), kept: 0 }
    }

    fn folder_of(&self, sensor: &BatchSensor) -> PathBuf {
        let folder = &self.item.output;
        sensor.lidar.name.as_ref().map_or(folder.clone(), |name| folder.join(name))
    }

    /// The stamp in nanoseconds, padded so that names sort by time. Some drivers repeat a stamp or
    /// leave it at zero, and then the frame's number follows.
    fn path_for(&self, sensor: &BatchSensor, place: &PlaceInBag) -> PathBuf {
        let stamp = place.stamp_ns;
        let extension = self.format.extension();
        let folder = self.folder_of(sensor);
        let plain = folder.join(format!("{stamp:019}.{extension}"));
        match self.taken.contains(&plain) {
            true => folder.join(format!("{stamp:019}_{:07}.{extension}", place.frame)),
            false => plain,
        }
    }

    pub fn write(
        &mut self,
        sensor: usize,
        labelled: Labelled,
        place: &PlaceInBag,
        counts: &FrameCounts,
    ) -> Result<()> {
        let Self { batch, item, format, .. } = *self;
        let sensor = &batch.sensors[sensor];
        let labelled = Labelled { settings: &sensor.settings_for(item), ..labelled };
        let path = self.path_for(sensor, place);
        let mut options = sensor.write_options.clone();
        options.picture_range.get_or_insert(PICTURE_RANGE);
        options.title =
            format!("{}, frame {}, stamp {} ns", place.topic, place.frame, place.stamp_ns);
        let placement = labelled.frame.map(|frame| frame.placement().clone());
        let mut provenance =
            Provenance { counts: vec![counts.clone()], placement, ..self.provenance.clone() };
        provenance.dropped_times |= labelled.drops_times();
        let claimed = output::claim_for(batch, item, &path).and_then(|output| {
            output::refuse_collision(batch, item, &output, &provenance.input, &[&place.topic])?;
            Ok(output)
        });
        match claimed {
            Ok(output) => drop(labelled.save(batch, output, format, options, &provenance)?),
            // One corrected frame does not keep the others from being redone.
            Err(error) if error.downcast_ref().map(Error::kind) == Some(Io(AlreadyExists)) => {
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

    pub fn finish(self, provenance: Provenance) -> Result<PathBuf> {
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
