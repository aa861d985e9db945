//! Writes a data set of either layout.

use std::path::{Path, PathBuf};

use frnet_core::{Classes, Label};

use super::draft::Draft;
use super::files::{DataSetOptions, Files};
use super::format::DataSetFormat;
use super::nuscenes::NuScenes;
use super::places::name_of;
use super::semantic_kitti::SemanticKitti;
use super::sweep::{DataSetSweep, Point};
use crate::error::{Result, ensure, error};
use crate::formats::ids_keeping;
use crate::{Hooks, LABEL_ID_FIELD, Legend, OutputRule, Provenance};

enum Layout {
    SemanticKitti(SemanticKitti),
    NuScenes(Box<NuScenes>),
}

/// Writes a data set a sweep at a time, in memory that does not grow with its points.
///
/// A data set is one output. It replaces an earlier one only if that is of the same input and no
/// file of it was changed, so that a corrected label is neither lost nor left beside another sweep.
pub struct DataSetWriter {
    files: Files,
    layout: Layout,
    output: PathBuf,
    is_empty: bool,
}

impl DataSetWriter {
    /// Fails if anything at `output` may not be replaced. It writes nothing yet.
    pub fn create(output: &Path, options: DataSetOptions, rule: OutputRule) -> Result<Self> {
        let format = options.format;
        let most = if format == DataSetFormat::NuScenes { u8::MAX.into() } else { u16::MAX.into() };
        let classes = (0..=options.classes.last()).map(Some).chain([None]);
        let highest = classes.map(|class| options.label_ids.id_of(class)).max().unwrap_or(0);
        ensure!(
            highest <= most,
            InvalidArgument,
            "{} has no room for the label id {highest}; give ids up to {most}",
            format.name()
        );
        let legend = Legend::of_ids(&options.label_ids, &options.classes);
        let mut files = Files { options, legend, rule, draft: None };
        let folders = format.earlier_folders(output);
        let is_replacing = earlier_files(&files, output)?.iter().any(|file| file.exists());
        let base = match format {
            DataSetFormat::SemanticKitti => folders[0].parent().unwrap_or(output),
            DataSetFormat::NuScenes => output,
        };
        // It is made in any case, since that removes a killed run's.
        let draft = Draft::new(base, &name_of(&folders[0]));
        files.draft = is_replacing.then_some(draft);
        let layout = match format {
            DataSetFormat::SemanticKitti => {
                Layout::SemanticKitti(SemanticKitti::new(output, folders))
            }
            DataSetFormat::NuScenes => Layout::NuScenes(NuScenes::new(output, &files).into()),
        };
        Ok(Self { files, layout, output: output.into(), is_empty: true })
    }

    /// Whether there is an earlier data set, which stays unless this one is finished whole.
    pub fn is_replacing(&self) -> bool {
        self.files.draft.is_some()
    }

    /// Writes the sweep and its labels. Give each sensor's in order.
    pub fn add(&mut self, sweep: &DataSetSweep) -> Result<()> {
        let points = self.points_of(sweep)?;
        self.is_empty = false;
        match &mut self.layout {
            Layout::SemanticKitti(layout) => layout.add(&self.files, sweep, &points),
            Layout::NuScenes(layout) => layout.add(&self.files, sweep, &points),
        }
    }

    /// Writes the tables and the manifest, which says "incomplete" until then. `provenance` is the
    /// run's, with its losses. A partial run leaves the earlier data set, or else the sweeps so far.
    pub fn finish(self, provenance: &Provenance) -> Result<()> {
        let Self { mut files, layout, output, is_empty } = self;
        files.rule.hooks = Hooks::default();
        match layout {
            Layout::SemanticKitti(layout) => layout.finish(&files, provenance)?,
            Layout::NuScenes(layout) => layout.finish(&files, provenance)?,
        }
        let Some(draft) = files.draft.take().filter(|_| !provenance.partial && !is_empty) else {
            return Ok(());
        };
        // Checked again, since a label may have been corrected during the run.
        for file in earlier_files(&files, &output)? {
            files.rule.claim(&file)?.remove_if_ours()?;
        }
        draft.publish()?;
        let folders = files.options.format.earlier_folders(&output);
        folders.iter().try_for_each(|folder| files.warn_of_others(folder))
    }

    fn points_of(&self, sweep: &DataSetSweep) -> Result<Vec<Point>> {
        let DataSetOptions { classes, label_ids, sensors, .. } = &self.files.options;
        let rows = sweep.cloud.point_count();
        let optional = [sweep.intensities.len(), sweep.instances.len()];
        ensure!(
            [sweep.points.len(), sweep.classes.len()] == [rows; 2]
                && optional.iter().all(|length| [0, rows].contains(length))
                && sweep.sensor < sensors.len(),
            InvalidArgument,
            "give a sweep of a known sensor, with an entry for each of its {rows} rows in each list"
        );
        let values = |name| sweep.cloud.values_of(name).map_err(|why| error!(Damaged, "{why}"));
        let (rings, stored) = (values("ring")?.or(values("channel")?), values(LABEL_ID_FIELD)?);
        let stored = stored.map(|ids| Vec::from_iter(ids.into_iter().map(|id| id as u32)));
        let has_no_spare_id = classes.names().len() == Classes::MAX;
        let label = |&class| (class != Label::NO_CLASS || has_no_spare_id).then_some(class);
        let labels = Vec::from_iter(sweep.classes.iter().map(label));
        let ids = ids_keeping(label_ids, classes, &labels, stored.as_deref())?;
        let is_measured = |&row: &usize| {
            let position = sweep.points[row];
            position != [0.0; 3] && position.iter().all(|axis| axis.is_finite())
        };
        let point = |row: usize| Point {
            position: sweep.points[row],
            intensity: sweep.intensities.get(row).map_or(0.0, |&it| it.max(0.0).clamp(0.0, 1.0)),
            ring: rings.as_ref().map(|rings| rings[row] as f32),
            id: ids[row],
            instance: sweep.instances.get(row).copied().unwrap_or(0),
        };
        Ok((0..rows).filter(is_measured).map(point).collect())
    }
}

/// Fails unless all may be replaced.
fn earlier_files(files: &Files, output: &Path) -> Result<Vec<PathBuf>> {
    let folders = files.options.format.earlier_folders(output);
    let lists = folders.iter().map(|folder| files.check_replaceable(folder));
    Ok(lists.collect::<Result<Vec<_>>>()?.concat())
}
