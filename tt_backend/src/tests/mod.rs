//! Tests of whole plans, and the networks that they run.

mod choices;
#[cfg(feature = "p150")]
mod device;
mod emulation;
pub mod memory_audit;
mod noc;
mod skipping;

use frnet_core::{Backend, Grid, Plan, Want};
use frnet_network::Network;
use frnet_network::seeded_network;

use crate::device_plan::{CoreGrid, DevicePlan};
use crate::graph::Graph;
use crate::lowering::{Choice, Target, default_choices, lower};
use crate::{Precision, emulated};

pub struct Case {
    pub network: Network,
    pub graph: Graph,
    pub target: Target,
}

impl Case {
    pub fn new(grid: Grid, width: usize, blocks: &[usize], precision: Precision) -> Self {
        let network = seeded_network(grid, width, blocks, 27, 1);
        let cores = CoreGrid { columns: 2, rows: 2 };
        let target = Target { cores, precision, point_capacity: 1024, profiling: false };
        Self { graph: Graph::new(&network).unwrap(), network, target }
    }

    /// Two stripes, of which the second is ragged, and two strides.
    pub fn tiny() -> Self {
        Self::new(Grid::new(2, 36), 8, &[1, 1], Precision::Fast)
    }

    pub fn plain(&self) -> Vec<Choice> {
        default_choices(&self.graph, &self.target)
    }

    /// Choices of every kind, which need not be good.
    pub fn varied(&self, seed: u64) -> Vec<Choice> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let vary = |plain: Choice| Choice {
            cores: rng.usize(1..=self.target.cores.count()),
            run: rng.usize(1..=3),
            slots: rng.usize(2..=5),
            tiles: if rng.u8(..4) == 0 { rng.usize(1..=plain.tiles) } else { plain.tiles },
            multicast: rng.bool(),
            resident: rng.bool(),
            fused: rng.u8(..4) > 0,
            recomputed: seed % 2 == 1,
            cleared_early: seed % 4 < 2,
        };
        self.plain().into_iter().map(vary).collect()
    }

    pub fn plan(&self, choices: &[Choice]) -> DevicePlan {
        lower(&self.graph, &self.target, choices)
    }

    pub fn emulate(&self, plan: DevicePlan, frame: &Plan) -> Vec<f32> {
        let backend: &mut dyn Backend =
            &mut emulated(self.graph.clone(), plan, self.target.precision).unwrap();
        backend.run(frame, &Want::probabilities()).unwrap().probabilities
    }
}
