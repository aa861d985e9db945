//! Clouds from files, bytes, bags and folders.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use frnet_io::{Bag, BagTransforms, Format, Georeference, Hooks, InputKind, ReadOptions, Sweep};
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::call::{self, Warned};
use crate::cloud::{self, Packed};
use crate::files::pack_georeference;
use crate::fork::ProcessBound;

fn read_options(columns: Option<i64>, max_unpacked_bytes: Option<u64>) -> PyResult<ReadOptions> {
    let checked = |count| u8::try_from(count).ok().filter(|&count| count >= 3);
    let refusal = || PyValueError::new_err("give columns as 3 to 255 float32 values a point");
    let mut options = ReadOptions::default();
    options.columns = columns.map(|count| checked(count).ok_or_else(refusal)).transpose()?;
    options.max_unpacked_bytes = max_unpacked_bytes;
    options.hooks = Hooks::default().cancel_when(call::is_abandoned);
    Ok(options)
}

/// A cloud, and for LAS its packed georeference.
type Read = (Packed<Vec<u8>>, Option<Vec<u8>>);

#[pyfunction]
pub fn read_file(
    py: Python<'_>,
    path: PathBuf,
    columns: Option<i64>,
    max_unpacked_bytes: Option<u64>,
    max_points: Option<usize>,
) -> PyResult<Warned<Read>> {
    let mut options = read_options(columns, max_unpacked_bytes)?;
    options.max_points = max_points;
    call::run(py, move || {
        ensure!(
            !matches!(InputKind::of(&path)?, InputKind::Bag | InputKind::Folder),
            "{} is a bag or a folder, and not one cloud; go through it with frnet.frames",
            frnet_io::printable(&path.to_string_lossy())
        );
        let cloud = frnet_io::read_cloud(&path, &options)?;
        Ok((cloud::packed(cloud), pack_georeference(Georeference::read(&path)?)?))
    })
}

#[pyfunction]
pub fn decode(
    py: Python<'_>,
    contents: PyBackedBytes,
    format: String,
    columns: Option<i64>,
    max_unpacked_bytes: Option<u64>,
    max_points: Option<usize>,
) -> PyResult<Warned<Read>> {
    let mut options = read_options(columns, max_unpacked_bytes)?;
    options.max_points = max_points;
    call::run(py, move || {
        let format = cloud::format_named(&format, Format::can_read)?;
        let cloud = format.decode(&contents, &options)?;
        let georeference = format.is_las().then(|| Georeference::decode(&contents)).transpose()?;
        Ok((cloud::packed(cloud), pack_georeference(georeference)?))
    })
}

/// The model's hash, and the options.
type Recorded = (Option<String>, BTreeMap<String, String>);

/// `None` unless the file is an output with provenance.
#[pyfunction]
pub fn read_provenance(py: Python<'_>, path: PathBuf) -> PyResult<Option<Recorded>> {
    let (made, _) = call::run(py, move || Ok(frnet_io::Provenance::read(&path)))?;
    Ok(made.map(|made| (made.model_sha256, made.options)))
}

/// Each with its number of messages.
#[pyfunction]
pub fn cloud_topics(py: Python<'_>, path: PathBuf) -> PyResult<Warned<BTreeMap<String, u64>>> {
    let options = read_options(None, None)?;
    call::run(py, move || {
        let topics = Bag::open(&path, &options)?.topics()?.into_iter();
        let clouds = topics.filter(|(_, topic)| topic.channel.holds_clouds() && topic.messages > 0);
        Ok(clouds.map(|(name, topic)| (name, topic.messages)).collect())
    })
}

/// The clouds and bags at `path`, or under it but not in `skipped`, each with whether it is a bag.
#[pyfunction]
pub fn find_inputs(
    py: Python<'_>,
    path: PathBuf,
    skipped: PathBuf,
) -> PyResult<Warned<Vec<(PathBuf, bool)>>> {
    let hooks = read_options(None, None)?.hooks;
    call::run(py, move || {
        let found = match InputKind::of(&path)? {
            InputKind::Folder => frnet_io::find_inputs(&path, Some(&skipped), &hooks)?,
            kind => vec![(path, kind)],
        };
        Ok(found.into_iter().map(|(path, kind)| (path, kind == InputKind::Bag)).collect())
    })
}

/// A bag's transforms, as they stood at one of its clouds.
#[pyclass(frozen, module = "frnet._native")]
pub struct Transforms(ProcessBound<BagTransforms>);

impl Transforms {
    pub fn get(&self) -> PyResult<BagTransforms> {
        self.0.get("this frame of a bag").cloned()
    }
}

#[pymethods]
impl Transforms {
    /// The first three rows of the matrix that takes points from one frame to another.
    fn at(
        &self,
        py: Python<'_>,
        source: String,
        target: String,
        stamp_ns: i64,
    ) -> PyResult<Warned<[[f64; 4]; 3]>> {
        let transforms = self.get()?;
        call::run(py, move || {
            // Later frames would share the transforms of a search that was cut short.
            call::finish_regardless();
            let pose = frnet_core::Transforms::at(&transforms, &source, &target, stamp_ns);
            Ok(pose.map_err(|missing| anyhow!("{missing}"))?.rows())
        })
    }
}

type Sweeps = Box<dyn Iterator<Item = frnet_io::Result<Sweep>> + Send>;

/// The cloud, its name and topic, its frame and stamp, and its bag's transforms if there are any.
type PackedSweep = (Read, String, Option<String>, Option<(String, i64)>, Option<Transforms>);

#[pyclass(frozen, module = "frnet._native")]
pub struct Reader(ProcessBound<Arc<Mutex<Sweeps>>>);

#[pymethods]
impl Reader {
    #[new]
    fn new(path: PathBuf, topic: Option<String>, columns: Option<i64>) -> PyResult<Self> {
        let mut options = read_options(columns, None)?;
        options.topic = topic;
        options.with_transforms = true;
        let sweeps: Sweeps = Box::new(frnet_io::sweeps(&path, &options));
        Ok(Self(ProcessBound::new(Arc::new(Mutex::new(sweeps)))))
    }

    /// `None` at the end. After an error it goes on with the next cloud that it can reach.
    fn read(&self, py: Python<'_>) -> PyResult<Warned<Option<PackedSweep>>> {
        let sweeps = Arc::clone(self.0.get("this iterator of frames")?);
        call::run(py, move || sweeps.lock().next().transpose()?.map(frame_of).transpose())
    }
}

fn frame_of(sweep: Sweep) -> anyhow::Result<PackedSweep> {
    let is_file = sweep.header.is_none();
    let georeference = if is_file { Georeference::read(sweep.name.as_ref())? } else { None };
    let read = (cloud::packed(sweep.cloud), pack_georeference(georeference)?);
    let header = sweep.header.map(|header| (header.frame_id.clone(), header.stamp_ns()));
    let transforms = sweep.transforms.filter(|transforms| !transforms.is_empty());
    let transforms = transforms.map(|transforms| Transforms(ProcessBound::new(transforms)));
    Ok((read, sweep.name, sweep.topic, header, transforms))
}
