//! From the points to what the stem paints.

use std::ops::Range;

use frnet_core::{FEATURES, Plan, Result};
use frnet_network::InputNorm;
use rayon::prelude::*;

use super::{PointLayers, PointState};
use crate::blocks::{self, BLOCK_ROWS, TASK_CELLS, for_each_block};
use crate::buffer::take;
use crate::machine::Machine;
use crate::matrix::{End, Lookahead, Start};
use crate::rows;

/// [`PointLayers::embed_block`] takes a buffer of scratch memory for each of its layers. A buffer
/// holds one layer's output for one block.
pub const EMBED_BUFFERS: usize = 3;

/// A run of cells, and its part of each output.
struct Task<'a> {
    cells: Range<usize>,
    means: &'a mut [[f32; 3]],
    point_halves: &'a mut [f32],
    cell_halves: &'a mut [f32],
    squeezed: &'a mut [f32],
}

impl PointLayers {
    /// Embeds every point. Leaves what the stem paints in `state.pooled`, and keeps the means and
    /// level 0's point halves.
    pub fn embed(&self, machine: &mut Machine, plan: &Plan, state: &mut PointState) -> Result<()> {
        // At stride 1 every cell has a pixel of its own, so these are all the cells, in order.
        let cells = &state.occupancies[0].winners;
        let points = plan.points().len();
        state.means.resize(cells.len(), [0.0; 3]);
        let mut means = &mut state.means[..];
        let mut point_halves = state.point_halves.room(points * self.width())?;
        let mut cell_halves = state.cell_halves.room(cells.len() * self.width())?;
        let mut squeezed = state.pooled.room(cells.len() * self.squeeze.outputs)?;
        let with_outputs = |run: blocks::Task| Task {
            means: take(&mut means, run.cells.len()),
            point_halves: take(&mut point_halves, run.points * self.width()),
            cell_halves: take(&mut cell_halves, run.cells.len() * self.width()),
            squeezed: take(&mut squeezed, run.cells.len() * self.squeeze.outputs),
            cells: run.cells,
        };
        let runs = blocks::tasks(plan, cells, machine.threads());
        let tasks: Vec<_> = runs.into_iter().map(with_outputs).collect();

        // The cells' maxima, the buffers of `embed_block`, and one more for `e4`.
        let scratch = (TASK_CELLS + (EMBED_BUFFERS + 1) * BLOCK_ROWS) * self.widest;
        machine.run(tasks.into_par_iter(), scratch, |task, scratch| {
            self.embed_cells(plan, &cells[task.cells.clone()], task, scratch);
        })
    }

    fn embed_cells(&self, plan: &Plan, cells: &[u32], mut task: Task, mut scratch: &mut [f32]) {
        for (mean, cell) in task.means.iter_mut().zip(task.cells) {
            *mean = plan.cell_mean(cell);
        }
        let maxima = take(&mut scratch, cells.len() * self.embed_out.outputs);
        maxima.fill(f32::MIN);
        task.cell_halves.fill(f32::MIN);
        let mut lookahead = Lookahead::default();
        for_each_block(plan, cells, &[], |block| {
            let points = block.rows.len();
            let mut scratch = &mut *scratch;
            let means = (&*task.means, block.places);
            let [.., e3] = self.embed_block(plan, block.rows, means, &mut scratch);
            let e4 = take(&mut scratch, points * self.embed_out.outputs);
            lookahead.clear();
            lookahead.add(task.point_halves.as_ptr(), 0..points * self.width());
            self.embed_out.multiply_fetching(e3, e4, Start::Bias, End::Plain, &mut lookahead);
            rows::update_maxima(self.arch, maxima, block.places, e4);
            let halves = take(&mut task.point_halves, points * self.width());
            self.levels[0].from_point.multiply(e4, halves, Start::Zero, End::Plain);
            rows::update_maxima(self.arch, task.cell_halves, block.places, halves);
        });
        self.squeeze.multiply(maxima, task.squeezed, Start::Bias, End::Relu);
    }

    /// Gives the three embedding layers' outputs for a block's rows. `cells` has each row's index
    /// into `means`.
    pub(super) fn embed_block<'a>(
        &self,
        plan: &Plan,
        rows: &[u32],
        (means, cells): (&[[f32; 3]], &[u32]),
        scratch: &mut &'a mut [f32],
    ) -> [&'a mut [f32]; EMBED_BUFFERS] {
        let InputNorm { scale, shift } = self.norm;
        let points = rows.len();
        let features = &mut [[0.0; FEATURES]; BLOCK_ROWS][..points];
        for ((own, &row), &cell) in features.iter_mut().zip(rows).zip(cells) {
            let raw = plan.row_features(row as usize, means[cell as usize]);
            *own = std::array::from_fn(|k| raw[k] * scale[k] + shift[k]);
        }
        let features = features.as_flattened();
        let [e1, e2, e3] = [0, 1, 2].map(|k| take(scratch, points * self.embed[k].outputs));
        self.embed[0].multiply(features, e1, Start::Bias, End::Relu);
        self.embed[1].multiply(e1, e2, Start::Bias, End::Relu);
        self.embed[2].multiply(e2, e3, Start::Bias, End::Relu);
        [e1, e2, e3]
    }
}
