//! Executes a device plan on the host, op by op, with the card's formats and rounding.
//!
//! Each emulated core takes the runs of blocks that it would on a card. Addresses, rings and
//! multicast are not emulated.

mod planes;
mod vector_unit;
mod walk;

use std::collections::VecDeque;
use std::sync::LazyLock;

use rayon::prelude::*;

use crate::Error;
use crate::answer::Answer;
use crate::backend::Device;
use crate::device_plan::{Area, Blocks, Constant, DevicePlan, Op, Program, Tiles};
use crate::frame::DeviceFrame;
use crate::graph::Graph;
use crate::matrix_unit::Weights;
use planes::Planes;
use walk::{Core, Matrix, Output};

pub struct Emulator {
    plan: DevicePlan,
    /// By program.
    constants: Vec<Vec<Matrix>>,
    /// Of the frames that were submitted, oldest first.
    answers: VecDeque<Answer>,
}

impl Emulator {
    pub fn new(graph: &Graph, plan: DevicePlan) -> Self {
        let constants = plan.programs.par_iter().map(|program| prepare(graph, program)).collect();
        Self { plan, constants, answers: VecDeque::new() }
    }

    pub fn run(&self, frame: &DeviceFrame) -> Answer {
        // Not rayon's global pool, whose threads may all be callers that wait for this frame.
        static POOL: LazyLock<Option<rayon::ThreadPool>> =
            LazyLock::new(|| rayon::ThreadPoolBuilder::new().build().ok());
        match &*POOL {
            Some(pool) => pool.install(|| self.run_programs(frame)),
            None => self.run_programs(frame),
        }
    }

    fn run_programs(&self, frame: &DeviceFrame) -> Answer {
        let plan = &self.plan;
        let mut labelled_blocks = Vec::new();
        let mut planes = Planes::new(plan, &frame.features);
        for (index, (program, constants)) in plan.programs.iter().zip(&self.constants).enumerate() {
            let blocks = match program.blocks {
                Blocks::Table(table) => frame.tables.blocks(table),
                Blocks::Image(image) => image.blocks(),
            };
            let list = program.needed.map(|needed| frame.tables.listed(needed.table));
            let run_core = |index: usize| {
                let runs = program.owners.runs_among(index, blocks, list);
                if runs.is_empty() {
                    return Vec::new();
                }
                Core::new(plan, program, constants, &frame.tables, &planes).run(runs)
            };
            let outputs: Vec<_> = (0..program.owners.cores).into_par_iter().map(run_core).collect();
            program.clears.iter().for_each(|&plane| planes.clear(plane));
            for output in outputs.into_iter().flatten() {
                match output {
                    Output::Page { plane, page, values } => planes.write_page(plane, page, values),
                    Output::Row { plane, row, values } => planes.write_row(plane, row, &values),
                    Output::Labels { block, answer } => labelled_blocks.push((block, answer)),
                }
            }
            planes.forget(|plane| *plan.buffers[plane].live.end() == index);
        }
        labelled_blocks.sort_by_key(|&(block, _)| block);
        let mut answer = Answer::default();
        for (_, Answer { results, probabilities }) in labelled_blocks {
            answer.results.extend(results);
            answer.probabilities.extend(probabilities);
        }
        answer
    }
}

impl Device for Emulator {
    fn plan(&self) -> &DevicePlan {
        &self.plan
    }

    fn submit(&mut self, frame: &DeviceFrame) -> Result<(), Error> {
        self.answers.push_back(self.run(frame));
        Ok(())
    }

    fn collect(&mut self, answer: &mut Answer) -> Result<(), Error> {
        *answer = self.answers.pop_front().ok_or(Error::Lost)?;
        Ok(())
    }
}

fn prepare(graph: &Graph, program: &Program) -> Vec<Matrix> {
    let mut next_tile = 0;
    let prepare = |constant: &Constant| {
        let first_tile = next_tile;
        let values = constant.matrix(graph);
        next_tile += constant.tiles();
        let own = Tiles { area: Area::Weights, first: first_tile };
        let is_right = |op: &Op| matches!(op, Op::Product { right, .. } if *right == own);
        let weights = || Weights::new(&values, constant.width);
        Matrix { first_tile, weights: program.ops.iter().any(is_right).then(weights), values }
    };
    program.constants.iter().map(prepare).collect()
}
