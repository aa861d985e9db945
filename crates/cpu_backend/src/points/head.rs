//! The point neck and the head: from the pixel neck's output to each point's probabilities.

use frnet_core::{Plan, Result};
use rayon::prelude::*;

use super::embedding::EMBED_BUFFERS;
use super::levels::span;
use super::{PointLayers, PointState};
use crate::blocks::{self, BLOCK_ROWS, Block, Task, for_each_block};
use crate::buffer::take;
use crate::machine::Machine;
use crate::matrix::{End, Lookahead, Start};
use crate::rows;

/// [`PointLayers::logits`] holds three buffers. The levels and the embedding take turns with the rest.
const HEAD_BUFFERS: usize = 3 + EMBED_BUFFERS;

/// Room for `per_row` results for each row of a plan.
pub struct Results<'a, T> {
    pub values: &'a mut [T],
    pub per_row: usize,
    /// Rows whose results are left as they are.
    pub unwanted: &'a [u32],
}

impl PointLayers {
    /// Runs the point neck and the head on the pixel neck's output `y`. `decide` turns a row's
    /// probabilities, and the first class that has the highest, into its results.
    pub fn classify<T: Send>(
        &self,
        machine: &mut Machine,
        plan: &Plan,
        state: &mut PointState,
        y: &[f32],
        Results { mut values, per_row, unwanted }: Results<T>,
        decide: impl Fn(&[f32], usize, &mut [T]) + Sync,
    ) -> Result<()> {
        // The head's first layer reads only the pixel, so it runs once for each cell.
        let pixels = (y, plan.cells());
        self.apply_to_pixels(machine, &self.head[0], pixels, &mut state.pooled, End::Relu)?;

        state.skipped.clear();
        state.skipped.resize(if unwanted.is_empty() { 0 } else { plan.points().len() }, false);
        for &row in unwanted {
            state.skipped[row as usize] = true;
        }
        let cells = &state.occupancy(0).winners;
        let with_output = |task: Task| {
            let results = take(&mut values, task.points * per_row);
            (task, results)
        };
        let runs = blocks::tasks(plan, cells, machine.threads());
        let tasks: Vec<_> = runs.into_iter().map(with_output).collect();

        let scratch = HEAD_BUFFERS * BLOCK_ROWS * self.widest;
        machine.run(tasks.into_par_iter(), scratch, |(task, results), scratch| {
            let first_row = plan.starts()[task.cells.start];
            let mut lookahead = Lookahead::default();
            for_each_block(plan, &cells[task.cells], &state.skipped, |block| {
                let scores = self.logits(plan, state, block, scratch, &mut lookahead);
                let best_classes = &mut [0; BLOCK_ROWS][..block.rows.len()];
                rows::softmax(self.arch, scores, best_classes);
                let probabilities = scores.chunks_exact(self.classify.outputs);
                for ((row, best), padded) in block.rows.iter().zip(best_classes).zip(probabilities)
                {
                    let own = &mut results[(row - first_row) as usize * per_row..][..per_row];
                    decide(&padded[..self.classes], *best as usize, own);
                }
            });
        })
    }

    /// Gives a padded row for each of the block's points.
    fn logits<'a>(
        &self,
        plan: &Plan,
        state: &PointState,
        block: &Block,
        mut scratch: &'a mut [f32],
        lookahead: &mut Lookahead,
    ) -> &'a mut [f32] {
        let points = block.rows.len();
        let neck = take(&mut scratch, points * self.levels[0].to_neck.outputs);
        let mut hidden = take(&mut scratch, points * self.neck_out.outputs);
        let logits = take(&mut scratch, points * self.classify.outputs);

        // The neck's first layer takes all levels side by side, so it is summed a level at a time.
        let last = self.levels.len() - 1;
        self.list_next_block(state, block, lookahead);
        lookahead.add(state.pooled.as_ptr(), span(block.cells, self.head[0].outputs));
        self.compute_levels(state, block, last, scratch, lookahead, |level, p| {
            let start = if level == 0 { Start::Bias } else { Start::Output };
            let end = if level == last { End::Relu } else { End::Plain };
            self.levels[level].to_neck.multiply(p, neck, start, end);
        });
        // The head's first layer, plus its skip, which is the neck's output.
        rows::gather(self.arch, &state.pooled, block.cells, hidden);
        self.neck_out.multiply(neck, hidden, Start::Bias, End::ReluAdded);

        // Each later layer is added to its skip in place. The skips are computed again, not stored.
        let means = (&*state.means, block.cells);
        let [e1, e2, e3] = self.embed_block(plan, block.rows, means, &mut scratch);
        for (layer, skip) in self.head[1..].iter().zip([e3, e2, e1]) {
            layer.multiply(hidden, skip, Start::Bias, End::ReluAdded);
            hidden = skip;
        }
        self.classify.multiply(hidden, logits, Start::Bias, End::Plain);
        logits
    }
}
