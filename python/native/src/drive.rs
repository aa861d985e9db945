//! Whole drives: the command's own run on paths, and one sensor's sweeps in memory.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use frnet_batch::drive::{
    self, Arrival, Driven, Locator, OBJECT_COLUMNS, Poses, REVIEW_COLUMNS, Wanted,
};
use frnet_batch::{Observer, Spec};
use frnet_core::wording::Terms;
use frnet_scene::{MapOptions, Pose};
use parking_lot::Mutex;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::call::{self, Warned};
use crate::cloud::{self, Packed};
use crate::fork::{self, ProcessBound};
use crate::labels::Labels;
use crate::setup::Setup;

/// For each option of `frnet map`, whether it takes a value.
#[pyfunction]
pub fn map_options() -> Vec<(String, bool)> {
    frnet_cli::map_options()
}

/// Does what the words after `frnet map` or `frnet segment` ask for, and gives its `--json`.
#[pyfunction]
pub fn run_on_paths(py: Python<'_>, is_map: bool, words: Vec<OsString>) -> PyResult<String> {
    call::run(py, move || {
        Terms::Options.use_on_this_thread();
        let spec =
            if is_map { frnet_cli::map_spec(words) } else { frnet_cli::segment_spec(words) }?;
        for lidar in spec.parameters.lidars()? {
            fork::claim_runtime(&lidar.parameters.backend)?;
        }
        let observer = Observer { is_cancelled: call::is_abandoned, ..Observer::default() };
        let report = frnet_batch::run(Spec { observer, json: true, ..spec })?;
        let (summary, problems) = (report.to_json().to_string(), report.problems().join("; "));
        report.conclude().map_err(|error| match problems.is_empty() {
            true => error,
            false => error.context(problems),
        })?;
        Ok(summary)
    })
}

/// Its labels, its objects as JSON, the rows of its pose, and its part.
type Finished = (Labels, String, Option<[[f64; 4]; 3]>, u32);
/// The sweeps that were left, the summary with the ranking as JSON, and the map.
type Ending = (Vec<Finished>, String, Option<Packed>);

#[pyclass(frozen, module = "frnet._native")]
pub struct WholeDrive(ProcessBound<Arc<Mutex<Option<Progress>>>>);

struct Progress {
    drive: drive::Drive<Labels>,
    is_voted: bool,
}

fn finished(driven: Driven<Labels>, is_voted: bool) -> Finished {
    let rows = drive::object_rows(&driven, &driven.arrival.sweep.settings.classes);
    let Arrival { sweep: mut labels, labels: found, .. } = driven.arrival;
    if let drive::Labels::Model(frame) = found {
        (labels.frame, labels.is_voted) = (*frame, is_voted);
    }
    let objects = records(&OBJECT_COLUMNS, rows).to_string();
    (labels, objects, driven.pose.map(|pose| pose.rows()), driven.part)
}

fn records(columns: &[&str], rows: Vec<Vec<Value>>) -> Value {
    rows.into_iter().map(|row| Value::from_iter(columns.iter().copied().zip(row))).collect()
}

impl WholeDrive {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Option<Progress>) -> Result<T> + Send + 'static,
    ) -> PyResult<Warned<T>> {
        let progress = self.0.get("this drive").cloned();
        call::warned(py, move || work(&mut progress?.lock()))
    }
}

#[pymethods]
impl WholeDrive {
    /// `switches` are `vote`, `instances`, `deskew`, and whether odometry is asked for.
    #[new]
    fn new(
        py: Python<'_>,
        setup: Py<Setup>,
        poses: Option<Vec<[[f64; 4]; 3]>>,
        switches: [bool; 4],
        voxel: Option<f64>,
    ) -> PyResult<Self> {
        call::run(py, move || {
            let [vote, instances, deskew, by_odometry] = switches;
            let pose = |(index, rows)| {
                Pose::from_rows(rows).with_context(|| {
                    format!("pose {index} is no rotation with a translation in metres")
                })
            };
            let poses = match poses {
                Some(all) => {
                    Poses::Listed(all.into_iter().enumerate().map(pose).collect::<Result<_>>()?)
                }
                None if by_odometry => Poses::Odometry,
                None => Poses::Any,
            };
            let map = voxel.map(|voxel| MapOptions { voxel, ..MapOptions::default() });
            let wanted = Wanted { vote, instances, review: true, deskew, map, ..Wanted::default() };
            let settings = vec![setup.get().settings.clone()];
            let drive = drive::Drive::new(settings, Locator::new(poses), wanted, None)?;
            let progress = Progress { drive, is_voted: vote };
            Ok(Self(ProcessBound::new(Arc::new(Mutex::new(Some(progress))))))
        })
    }

    fn push(
        &self,
        py: Python<'_>,
        labels: Py<Labels>,
        source: String,
        frame: u64,
        stamp_ns: Option<i64>,
    ) -> PyResult<Warned<Vec<Finished>>> {
        self.run(py, move |progress| {
            let progress = progress.as_mut().context("this drive has ended")?;
            let own = labels.get();
            let arrival = Arrival {
                sweep: own.without_frame(),
                sensor: 0,
                source,
                frame,
                stamp_ns: progress.drive.stamp(stamp_ns, frame),
                labels: drive::Labels::Model(Box::new(own.frame.clone())),
                placement: own.frame.placement().clone(),
            };
            let sweeps = progress.drive.push(arrival, own.input.transforms())?;
            Ok(sweeps.into_iter().map(|driven| finished(driven, progress.is_voted)).collect())
        })
    }

    /// The map is that of the drive's longest part.
    fn finish(&self, py: Python<'_>, setup: Py<Setup>, sweeps: usize) -> PyResult<Warned<Ending>> {
        self.run(py, move |progress| {
            let Progress { drive, is_voted } = progress.take().context("this drive has ended")?;
            let poses = drive.listed_poses().unwrap_or(sweeps);
            ensure!(
                poses == sweeps,
                "there are {poses} poses for {sweeps} sweeps; give one for each"
            );
            let (left, end) = drive.finish()?;
            let mut points = end.map.is_some().then(Vec::new);
            for tile in end.map.into_iter().flatten() {
                let (tile, selection) = (tile?, &setup.get().settings.selection);
                if let Some(points) = &mut points
                    && Some(tile.key.part) == end.account.longest_part()
                {
                    points
                        .extend(tile.points.into_iter().filter(|it| selection.contains(it.class)));
                }
            }
            let mut summary = end.account.to_json();
            summary["lost"] = json!(end.account.losses());
            summary["review"] = records(&REVIEW_COLUMNS, end.review);
            let left = left.into_iter().map(|driven| finished(driven, is_voted)).collect();
            let map = points.map(|points| cloud::packed(drive::map_cloud(&points)));
            Ok((left, summary.to_string(), map))
        })
    }
}
