//! Sensors whose sweeps come in order, and their merged clouds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use frnet_core::Cloud;
use frnet_runtime::{Demand, Event, Merged, MergedWriter};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::call::{self, Warned};
use crate::cloud::{self, Packed};
use crate::engine::{CLOSED, Engine};
use crate::fork::ProcessBound;
use crate::labels::Labels;
use crate::pool::{Input, Pool};
use crate::setup::Setup;

/// Its stamp, each sensor that it lacks with the reason, and `obstacles`, `ground` and `segmented`.
type MergedClouds = (i64, Vec<(usize, String)>, [Option<Packed>; 3]);

/// `None` once it is closed.
#[pyclass(frozen, module = "frnet._native", name = "Lanes")]
pub struct Vehicle(ProcessBound<Arc<Mutex<Option<Lanes>>>>);

struct Lanes {
    vehicle: frnet_runtime::Vehicle<Arc<Input>>,
    /// By sensor.
    pools: Vec<Arc<Pool>>,
    demand: Demand,
    /// Those that Python has yet to take.
    due: Vec<Merged>,
}

impl Lanes {
    /// With no time, nothing more will come.
    fn advance_to(&mut self, now: Option<Duration>) {
        while let Some(event) = match now {
            Some(now) => self.vehicle.poll(now),
            None => self.vehicle.finish(),
        } {
            // A sweep's own events went to the call that pushed it.
            if let Event::Merged(merged) = event {
                self.due.push(merged);
            }
        }
    }

    fn clouds_of(&self, merged: Merged) -> MergedClouds {
        if let Some(missing) = &merged.missing_motion {
            log::warn!("merging without removing the vehicle's motion: {missing}");
        }
        // Sweeps with no header have no stamp to move on.
        if merged.repeats_stamp && merged.stamp_ns != 0 {
            log::warn!("the merged clouds may be stale: {}", Merged::REPEATED_STAMP);
        }
        let written = |write: MergedWriter| {
            let mut cloud = Cloud::default();
            write(&merged.points, &mut cloud);
            cloud::packed(cloud)
        };
        let clouds =
            self.demand.clouds().map(|(_, write, is_wanted)| is_wanted.then(|| written(write)));
        let missing = merged.missing.into_iter().map(|missing| (missing.sensor, missing.reason));
        (merged.stamp_ns, missing.collect(), clouds)
    }
}

impl Vehicle {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Lanes) -> Result<T> + Send + 'static,
    ) -> PyResult<Warned<T>> {
        let drive = self.0.get("this stream").cloned();
        call::warned(py, move || work(drive?.lock().as_mut().context(CLOSED)?))
    }
}

#[pymethods]
impl Vehicle {
    /// The first sensor's parameters say how to merge.
    #[new]
    fn new(
        py: Python<'_>,
        sensors: Vec<(Py<Engine>, Py<Setup>)>,
        obstacles: bool,
        ground: bool,
        segmented: bool,
        probabilities: bool,
    ) -> PyResult<Self> {
        call::run(py, move || {
            let (mut pools, mut streams) = (Vec::new(), Vec::new());
            for (engine, setup) in &sensors {
                let (pool, mut settings) = (engine.get().pool()?, setup.get().settings.clone());
                settings.keep_probabilities = probabilities;
                streams.push(pool.engine.stream(settings)?);
                pools.push(pool);
            }
            let (_, first) = sensors.first().context("a vehicle needs a sensor; give its model")?;
            let demand = Demand { obstacles, ground, segmented };
            let vehicle = frnet_runtime::Vehicle::merging(streams, &first.get().parameters, demand);
            let drive = Lanes { vehicle, pools, demand, due: Vec::new() };
            Ok(Self(ProcessBound::new(Arc::new(Mutex::new(Some(drive))))))
        })
    }

    fn push(
        &self,
        py: Python<'_>,
        sensor: usize,
        input: Input,
        arrival_ns: u64,
    ) -> PyResult<Warned<Labels>> {
        self.run(py, move |drive| {
            let now = Some(Duration::from_nanos(arrival_ns));
            let input = Arc::new(input);
            drive.advance_to(now);
            let frame = drive.pools[sensor].label_in(&mut drive.vehicle, sensor, &input);
            drive.advance_to(now);
            let settings = drive.vehicle.stream(sensor).settings().clone();
            Ok(Labels::new(frame?, input, settings, &drive.pools[sensor]))
        })
    }

    /// Settles a sensor's placement on its first sweeps, before they are pushed.
    fn settle(&self, py: Python<'_>, sensor: usize, first: Vec<Input>) -> PyResult<()> {
        let settle = move |drive: &mut Lanes| {
            first.iter().all(|it| drive.vehicle.look_ahead(sensor, it, it.transforms()));
            drive.vehicle.settle(sensor, None::<Cloud>, &frnet_core::TransformBuffer::default());
            Ok(())
        };
        self.run(py, settle).map(drop)
    }

    /// Those that have fallen due, or at the drive's end all that are left.
    fn take_merged(&self, py: Python<'_>, is_end: bool) -> PyResult<Warned<Vec<MergedClouds>>> {
        self.run(py, move |drive| {
            if is_end {
                drive.advance_to(None);
            }
            let due = std::mem::take(&mut drive.due);
            Ok(due.into_iter().map(|merged| drive.clouds_of(merged)).collect())
        })
    }

    /// Lets go of the engines, once a call that is running has finished.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let Some(drive) = self.0.if_ours().cloned() else { return Ok(()) };
        call::warned(py, move || Ok(drive.lock().take().is_some())).map(drop)
    }
}
