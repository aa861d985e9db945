//! An engine that any number of Python threads share, each call with settings of its own.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use frnet_core::{Cloud, Frames, Placement, Preprocessor, Segmentation, Settings, TransformBuffer};
use frnet_io::BagTransforms;
use frnet_runtime::Stream;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::call::{self, Warned, lock};
use crate::cloud::{self, Packed};
use crate::fork::{self, ProcessBound};
use crate::labels::Labels;
use crate::reading::Transforms;
use crate::setup::Setup;

/// How many idle streams, and how many dropped results, keep their buffers for later calls.
const MOST_SPARE: usize = 4;

#[pyclass(frozen, module = "frnet._native")]
pub struct Engine {
    /// `None` once it is closed.
    pool: ProcessBound<Mutex<Option<Arc<Pool>>>>,
    #[pyo3(get)]
    backend: &'static str,
    #[pyo3(get)]
    depth: usize,
    #[pyo3(get)]
    fallback_reason: Option<String>,
}

/// The engine, and the buffers that no call is using.
pub struct Pool {
    engine: frnet_runtime::Engine,
    streams: Mutex<Vec<Stream>>,
    results: Mutex<Vec<Segmentation>>,
}

#[pymethods]
impl Engine {
    #[staticmethod]
    fn open(py: Python<'_>, setup: &Setup) -> PyResult<Warned<Self>> {
        let model = Arc::clone(&setup.model);
        let parameters = setup.parameters.clone();
        let ((), mut warnings) = call::run_here(|| {
            // While we hold the GIL and before our thread starts, so that fewer can be reading it.
            if fork::may_open_card(&parameters.backend) {
                frnet_runtime::prepare_environment(&parameters);
            }
        })?;
        let (engine, later_warnings) = call::run(py, move || {
            fork::claim_runtime(&parameters.backend)?;
            let engine = frnet_runtime::Engine::open(&model, &parameters)?;
            let backend = engine.backend_name();
            let depth = engine.depth();
            let fallback_reason = engine.fallback_reason().map(str::to_owned);
            let pool = Pool { engine, streams: Mutex::default(), results: Mutex::default() };
            let pool = ProcessBound::new(Mutex::new(Some(Arc::new(pool))));
            Ok(Self { pool, backend, depth, fallback_reason })
        })?;
        warnings.extend(later_warnings);
        Ok((engine, warnings))
    }

    /// Whether it was opened before a fork, and so cannot be used here.
    #[getter]
    fn is_inherited(&self) -> bool {
        self.pool.if_ours().is_none()
    }

    /// `header` is a message's frame and stamp.
    fn label(
        &self,
        py: Python<'_>,
        setup: &Setup,
        input: Packed<PyBackedBytes>,
        header: Option<(String, i64)>,
        transforms: Option<&Transforms>,
        probabilities: bool,
    ) -> PyResult<Warned<Labels>> {
        let pool = lock(self.pool.get("this engine")?).clone();
        let pool =
            pool.ok_or_else(|| PyValueError::new_err("the model is closed; open it again"))?;
        let transforms = transforms.map(Transforms::get).transpose()?;
        let mut settings = setup.settings.clone();
        settings.keep_probabilities = probabilities;
        call::run(py, move || {
            let placement = place(&settings.frames, transforms.as_ref(), header)?;
            let frame = pool.segment(&cloud::borrowed(&input), placement, settings.clone())?;
            Ok(Labels::new(frame, input, settings, &pool))
        })
    }

    /// Calls that are running still finish.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let Some(pool) = self.pool.if_ours().and_then(|pool| lock(pool).take()) else {
            return Ok(());
        };
        let release = move || {
            drop(pool);
            Ok(())
        };
        call::run(py, release).map(drop)
    }
}

impl Pool {
    fn segment(
        &self,
        cloud: &Cloud,
        placement: Placement,
        settings: Settings,
    ) -> Result<Segmentation> {
        let idle = lock(&self.streams).pop();
        let mut stream = idle.map_or_else(|| self.engine.stream(settings.clone()), Ok)?;
        // So no call's warnings depend on the calls before it.
        stream.restart(settings)?;
        if let Some(result) = lock(&self.results).pop() {
            stream.recycle(result);
        }
        let result = stream.segment(cloud, placement);
        keep_spare(&self.streams, stream);
        Ok(result?)
    }

    pub fn backend_name(&self) -> &'static str {
        self.engine.backend_name()
    }

    pub fn recycle(&self, result: Segmentation) {
        keep_spare(&self.results, result);
    }
}

fn keep_spare<T>(spare: &Mutex<Vec<T>>, item: T) {
    let mut spare = lock(spare);
    if spare.len() < MOST_SPARE {
        spare.push(item);
    }
}

/// For training: the measured points as the network would see them (four float32 each), and the
/// input row of each (uint32).
#[pyfunction]
pub fn network_points(
    py: Python<'_>,
    setup: &Setup,
    input: Packed<PyBackedBytes>,
    header: Option<(String, i64)>,
    transforms: Option<&Transforms>,
) -> PyResult<Warned<(Vec<u8>, Vec<u8>)>> {
    let transforms = transforms.map(Transforms::get).transpose()?;
    let settings = setup.settings.clone();
    call::run(py, move || {
        let placement = place(&settings.frames, transforms.as_ref(), header)?;
        let sweep = Preprocessor::new(settings).prepare(&cloud::borrowed(&input), placement)?;
        let rows = sweep.scan().sources();
        let values = sweep.scan().points()[..rows.len()].as_flattened();
        Ok((
            values.iter().flat_map(|value| value.to_ne_bytes()).collect(),
            rows.iter().flat_map(|row| row.to_ne_bytes()).collect(),
        ))
    })
}

/// Like the command, this labels a cloud that it can never crop.
fn place(
    frames: &Frames,
    transforms: Option<&BagTransforms>,
    header: Option<(String, i64)>,
) -> Result<Placement> {
    // Later frames would share the transforms of a search that was cut short.
    call::finish_regardless();
    let Some((frame_id, stamp_ns)) = header else { return Ok(Placement::default()) };
    let placed = match transforms {
        Some(transforms) => frames.place(transforms, &frame_id, stamp_ns),
        None => frames.place(&TransformBuffer::default(), &frame_id, stamp_ns),
    };
    let placement = placed.map_err(|missing| anyhow::anyhow!("{missing}"))?;
    if placement.missing_for_box().is_some_and(|missing| !missing.is_connected()) {
        log::warn!(
            "no transform joins {frame_id:?} to {:?}, so the cloud stays uncropped; give \
             extrinsics to crop it, or crop=False",
            frames.vehicle_frame
        );
    }
    Ok(placement)
}
