//! Executes a device plan on the host, op by op, with the card's formats and rounding.

mod planes;
mod vector_unit;
mod walk;

use half::bf16;
use rayon::prelude::*;

use crate::device_plan::{Blocks, Constant, DevicePlan, Op, Program, TILE};
use crate::frame::{Answer, Frame};
use crate::graph::Graph;
use crate::matrix_unit::Weights;
use planes::Planes;
use walk::{Core, Output};

/// Blocks that a thread takes at once. Like a core's run, each starts with a warm-up.
const BATCH: usize = 16;

/// A constant, and the same taken apart if it is the right operand of a product.
struct Matrix {
    first_tile: usize,
    values: Vec<bf16>,
    weights: Option<Weights>,
}

pub struct Emulator {
    plan: DevicePlan,
    /// By program.
    constants: Vec<Vec<Matrix>>,
}

impl Emulator {
    pub fn new(graph: &Graph, plan: DevicePlan) -> Self {
        let constants = plan.programs.par_iter().map(|program| prepare(graph, program)).collect();
        Self { plan, constants }
    }

    pub fn plan(&self) -> &DevicePlan {
        &self.plan
    }

    pub fn run(&self, frame: &Frame) -> Answer {
        let (plan, mut answer) = (&self.plan, Answer::default());
        let mut planes = Planes::new(plan, &frame.features);
        for (index, (program, constants)) in plan.programs.iter().zip(&self.constants).enumerate() {
            let blocks = match program.blocks {
                Blocks::Table(table) => frame.tables.blocks(table),
                Blocks::Image(image) => image.blocks(),
            };
            let run_batch = |first: usize| {
                let core = Core::new(plan, program, constants, &frame.tables, &planes);
                core.run(first..blocks.min(first + BATCH))
            };
            let outputs: Vec<_> =
                (0..blocks).into_par_iter().step_by(BATCH).map(run_batch).collect();
            program.clears.iter().for_each(|&plane| planes.clear(plane));
            for output in outputs.into_iter().flatten() {
                match output {
                    Output::Page { plane, page, values } => planes.write_page(plane, page, values),
                    Output::Row { plane, row, values } => planes.write_row(plane, row, &values),
                    Output::Labels(Answer { results, probabilities }) => {
                        answer.results.extend(results);
                        answer.probabilities.extend(probabilities);
                    }
                }
            }
            planes.forget(|plane| *plan.buffers[plane].live.end() == index);
        }
        answer
    }
}

fn prepare(graph: &Graph, program: &Program) -> Vec<Matrix> {
    let mut next_tile = 0;
    let prepare = |constant: &Constant| {
        let (first_tile, values) = (next_tile, constant.matrix(graph));
        next_tile += constant.tiles();
        let is_right = |op: &Op| {
            matches!(op, Op::Product { right, .. }
                if Some(right.buffer) != program.workspace && right.first == first_tile)
        };
        let weights = || Weights::new(&values, constant.depth * TILE, constant.width * TILE);
        Matrix { first_tile, weights: program.ops.iter().any(is_right).then(weights), values }
    };
    program.constants.iter().map(prepare).collect()
}
