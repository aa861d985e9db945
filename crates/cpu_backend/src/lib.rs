//! FRNet on the CPU: packed weights, SIMD chosen at run time, Winograd convolutions and fused
//! point layers. docs/performance.md says what each rewrite saves.

mod blocks;
mod buffer;
mod images;
mod machine;
mod matrix;
mod occupancy;
mod points;
mod rows;
mod simd;
mod strided;
#[cfg(test)]
mod tests;
mod winograd;

use std::time::Instant;

use frnet_core::{
    Backend, ClassFilter, Error, Grid, Info, Label, Output, Plan, Result, Want, group_probability,
    normalised_entropy,
};
use frnet_network::Network;
use images::{ImageLayers, ImageState};
use machine::Machine;
pub use machine::{FamilyCost, TaskTimes, ThreadPool};
use matrix::{Arithmetic, IntegerUnit};
use points::{PointLayers, PointState, Results};
use pulp::Arch;

/// The most points times channels in a frame: 4 GB, or 8 million points at the released width.
const MAX_POINT_VALUES: usize = 1 << 30;

/// The vector instructions that this machine runs the network with, if it has any that we use.
pub fn vector_unit() -> Option<&'static str> {
    match Arch::new() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(_) => Some("AVX-512"),
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) => Some("AVX2"),
        #[cfg(target_arch = "aarch64")]
        Arch::Neon(_) => Some("NEON"),
        _ => None,
    }
}

/// The instructions that [`CpuBackend::fast_on_pool`] takes its 16-bit products with, or `None` where
/// fp32 is likely to be as fast, and is used instead.
pub fn integer_unit() -> Result<Option<&'static str>> {
    Ok(IntegerUnit::worth_using()?.map(|unit| unit.name))
}

pub struct CpuBackend {
    info: Info,
    /// What the frame in flight wants. Its work is done when it is collected.
    want: Option<Want>,
    pool: ThreadPool,
    grid: Grid,
    max_points: usize,
    machine: Machine,
    points: PointLayers,
    point_state: PointState,
    images: ImageLayers,
    image_state: ImageState,
}

impl CpuBackend {
    /// A backend on threads that others may use too. The results do not depend on their number.
    pub fn on_pool(network: &Network, pool: &ThreadPool) -> Result<Self> {
        Self::with_arithmetic(Arithmetic::float(Arch::new()), network, pool.clone())
    }

    /// As [`CpuBackend::on_pool`], with 16-bit integer products in the layers that gain from them.
    /// A few labels in a thousand then differ from fp32's.
    pub fn fast_on_pool(network: &Network, pool: &ThreadPool) -> Result<Self> {
        match IntegerUnit::worth_using()? {
            Some(unit) => Self::with_arithmetic(Arithmetic::integer(unit), network, pool.clone()),
            None => Self::on_pool(network, pool),
        }
    }

    fn with_arithmetic(
        arithmetic: Arithmetic,
        network: &Network,
        pool: ThreadPool,
    ) -> Result<Self> {
        network.check()?;
        let images = pool.install(|| ImageLayers::new(arithmetic, network))?;
        Ok(Self {
            info: Info::new("cpu").with_arithmetic(arithmetic.name()),
            want: None,
            pool,
            grid: network.grid,
            max_points: MAX_POINT_VALUES / simd::padded(network.width()),
            machine: Machine::default(),
            points: PointLayers::new(arithmetic, network)?,
            point_state: PointState::default(),
            image_state: images.state_for(network.grid)?,
            images,
        })
    }

    /// Where the last frame's time went.
    pub fn costs(&self) -> &[FamilyCost] {
        &self.machine.costs
    }

    /// Labels a frame with its work divided as for `threads`, and times each task. The backend must
    /// have one thread.
    #[doc(hidden)]
    pub fn time_tasks(&mut self, plan: &Plan, threads: usize) -> Result<TaskTimes> {
        self.machine.task_times = Some(TaskTimes { threads: threads.max(1), ..Default::default() });
        let clock = Instant::now();
        let outcome = <dyn Backend>::run(self, plan, &Want::default());
        let whole = clock.elapsed();
        let times = self.machine.task_times.take().unwrap_or_default();
        let in_passes = self.costs().iter().map(|cost| cost.time).sum();
        outcome.map(|_| TaskTimes { serial: whole.saturating_sub(in_passes), ..times })
    }

    fn check(&self, plan: &Plan) -> Result<()> {
        let grid = plan.grid();
        let points = plan.points().len();
        let most = self.max_points;
        if grid != self.grid {
            let own = self.grid;
            return Err(Error::Backend(format!("the sensor's grid is {grid}, the model's {own}")));
        }
        if points > most {
            return Err(Error::Cloud(format!(
                "the cloud has {points} points, and the CPU backend takes {most} with this \
                 model; label one sweep at a time, or thin the cloud"
            )));
        }
        Ok(())
    }

    /// Gives each row `per_row` results. Those of the `unwanted` rows are the default.
    fn evaluate<T: Send + Clone + Default>(
        &mut self,
        plan: &Plan,
        unwanted: &[u32],
        results: &mut Vec<T>,
        per_row: usize,
        decide: impl Fn(&[f32], usize, &mut [T]) + Sync + Send,
    ) -> Result<()> {
        results.clear();
        results.resize(plan.points().len() * per_row, T::default());
        if results.is_empty() {
            return Ok(());
        }
        let Self { machine, points, point_state: state, images, image_state, .. } = self;
        self.pool.install(|| {
            machine.costs.clear();
            machine.record_costs_as("embedding");
            state.reset(machine, plan.grid(), plan.cells(), images.levels())?;
            points.embed(machine, plan, state)?;
            let neck = images.run(machine, (points, plan), state, image_state)?;
            machine.record_costs_as("point neck and head");
            let results = Results { values: results, per_row, unwanted };
            points.classify(machine, plan, state, neck, results, decide)
        })
    }
}

/// [`Label::decide`], without searching for the most probable class again.
fn label_of(probabilities: &[f32], best: usize, filter: &ClassFilter) -> Label {
    match probabilities.get(best) {
        Some(&score) if !score.is_nan() => {
            Label { score, class_id: best as u8, keep: filter.keeps(probabilities) }
        }
        _ => Label::decide(probabilities, filter),
    }
}

impl Backend for CpuBackend {
    fn info(&self) -> Info {
        self.info
    }

    fn submit(&mut self, plan: &Plan, want: &Want) -> Result<()> {
        self.check(plan)?;
        self.want = Some(want.clone());
        Ok(())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> Result<()> {
        let want = &Want::take(&mut self.want)?;
        self.check(plan)?;
        let filter = &want.filter;
        let unwanted = &plan.rows()[want.rows(plan).len()..];
        out.clear();
        if want.probabilities {
            let classes = self.points.classes;
            let mut all = vec![];
            self.evaluate(plan, unwanted, &mut all, classes, |row, _, to| to.copy_from_slice(row))?;
            out.set_from(all, classes, want);
        } else if want.entropy || !want.groups.is_empty() {
            let mut results = vec![];
            self.evaluate(plan, unwanted, &mut results, 1, |row, best, result| {
                let label = label_of(row, best, filter);
                let sum = group_probability(row, label.class_id, &want.groups);
                result[0] = (label, normalised_entropy(row), sum);
            })?;
            for (label, entropy, sum) in results {
                out.labels.push(label);
                out.entropy.extend(want.entropy.then_some(entropy));
                out.group_probability.extend((!want.groups.is_empty()).then_some(sum));
            }
        } else {
            self.evaluate(plan, unwanted, &mut out.labels, 1, |row, best, label| {
                label[0] = label_of(row, best, filter);
            })?;
        }
        Ok(())
    }
}
