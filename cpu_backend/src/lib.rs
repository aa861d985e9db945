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

use frnet_core::{
    Backend, ClassFilter, Error, Grid, Label, Network, Plan, Result, normalised_entropy,
};
use images::{FrameContext, ImageLayers, ImageState};
use machine::Machine;
pub use machine::{FamilyCost, ThreadPool};
use points::{PointLayers, PointState};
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

pub struct CpuBackend {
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
    /// With 0 `threads`, uses every core. The results do not depend on the number.
    pub fn new(network: &Network, threads: usize) -> Result<Self> {
        Self::on_pool(network, &ThreadPool::new(threads)?)
    }

    /// A backend on threads that others may use too.
    pub fn on_pool(network: &Network, pool: &ThreadPool) -> Result<Self> {
        Self::with_arch(Arch::new(), network, pool.clone())
    }

    fn with_arch(arch: Arch, network: &Network, pool: ThreadPool) -> Result<Self> {
        network.check()?;
        let images = pool.install(|| ImageLayers::new(arch, network))?;
        Ok(Self {
            pool,
            grid: network.grid,
            max_points: MAX_POINT_VALUES / simd::padded(network.width()),
            machine: Machine::default(),
            points: PointLayers::new(arch, network)?,
            point_state: PointState::default(),
            image_state: images.state()?,
            images,
        })
    }

    /// Where the last frame's time went.
    pub fn costs(&self) -> &[FamilyCost] {
        &self.machine.costs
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

    fn run<T: Send + Clone + Default>(
        &mut self,
        plan: &Plan,
        results: &mut Vec<T>,
        per_row: usize,
        decide: impl Fn(&[f32], &mut [T]) + Sync + Send,
    ) -> Result<()> {
        self.check(plan)?;
        results.resize(plan.points().len() * per_row, T::default());
        if results.is_empty() {
            return Ok(());
        }
        let Self { machine, points, point_state: state, images, image_state, .. } = self;
        self.pool.install(|| {
            machine.costs.clear();
            state.reset(plan, images.levels());
            machine.record_costs_as("embedding");
            points.embed(machine, plan, state)?;
            images.run(&mut FrameContext { machine, plan, points, state }, image_state)?;
            machine.record_costs_as("point neck and head");
            let y = image_state.neck_output();
            points.classify(machine, plan, state, y, results, per_row, decide)
        })
    }
}

impl Backend for CpuBackend {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn finish(&mut self, plan: &Plan, filter: &ClassFilter, labels: &mut Vec<Label>) -> Result<()> {
        self.run(plan, labels, 1, |row, label| label[0] = Label::decide(row, filter))
    }

    fn finish_with_entropy(
        &mut self,
        plan: &Plan,
        filter: &ClassFilter,
        labels: &mut Vec<Label>,
    ) -> Result<Option<Vec<f32>>> {
        let mut pairs = vec![];
        self.run(plan, &mut pairs, 1, |row, pair| {
            pair[0] = (Label::decide(row, filter), normalised_entropy(row));
        })?;
        let entropy;
        (*labels, entropy) = pairs.into_iter().unzip();
        Ok(Some(entropy))
    }

    fn probabilities(&mut self, plan: &Plan) -> Result<Option<Vec<f32>>> {
        let mut all = vec![];
        self.run(plan, &mut all, self.points.classes, |row, copy| copy.copy_from_slice(row))?;
        Ok(Some(all))
    }
}
