//! An engine that any number of Python threads share, each call with settings of its own.

use std::sync::Arc;

use frnet_core::Preprocessor;
use frnet_runtime::{AsSweep, place_sweep};
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{self, Warned};
use crate::fork::{self, ProcessBound};
use crate::labels::Labels;
use crate::pool::{Input, Pool, warn_of};
use crate::setup::Setup;

pub const CLOSED: &str = "the model is closed; open it again";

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

impl Engine {
    pub fn pool(&self) -> PyResult<Arc<Pool>> {
        self.pool.get("this engine")?.lock().clone().ok_or_else(|| PyValueError::new_err(CLOSED))
    }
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
            let pool = ProcessBound::new(Mutex::new(Some(Arc::new(Pool::new(engine)))));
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

    fn label(
        &self,
        py: Python<'_>,
        setup: &Setup,
        input: Input,
        probabilities: bool,
    ) -> PyResult<Warned<Labels>> {
        let pool = self.pool()?;
        let mut settings = setup.settings.clone();
        settings.keep_probabilities = probabilities;
        call::run(py, move || {
            let input = Arc::new(input);
            let frame = pool.label(&input, settings.clone())?;
            Ok(Labels::new(frame, input, settings, &pool))
        })
    }

    /// Calls that are running still finish.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let Some(pool) = self.pool.if_ours().and_then(|pool| pool.lock().take()) else {
            return Ok(());
        };
        let release = move || {
            drop(pool);
            Ok(())
        };
        call::run(py, release).map(drop)
    }
}

/// For training: the measured points as the network would see them (four float32 each), and the
/// input row of each (uint32).
#[pyfunction]
pub fn network_points(
    py: Python<'_>,
    setup: &Setup,
    input: Input,
) -> PyResult<Warned<(Vec<u8>, Vec<u8>)>> {
    let settings = setup.settings.clone();
    call::run(py, move || {
        let (placement, notice) = place_sweep(&settings.frames, &input, input.transforms())?;
        notice.into_iter().for_each(warn_of);
        let sweep = Preprocessor::new(settings).prepare(&input.cloud(), placement)?;
        let rows = sweep.scan().sources();
        let values = sweep.scan().points()[..rows.len()].as_flattened();
        Ok((
            values.iter().flat_map(|value| value.to_ne_bytes()).collect(),
            rows.iter().flat_map(|row| row.to_ne_bytes()).collect(),
        ))
    })
}
