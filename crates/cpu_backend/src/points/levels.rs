//! Each level's exchange between its image and the points.

use std::ops::Range;

use frnet_core::{Plan, Result};
use rayon::prelude::*;

use super::{PointLayers, PointState, stride_shift};
use crate::blocks::{self, BLOCK_ROWS, Block, TASK_CELLS, Task, for_each_block};
use crate::buffer::take;
use crate::machine::Machine;
use crate::matrix::{End, Lookahead, Start};
use crate::rows;

/// [`PointLayers::compute_levels`] alternates between a level's `p` and the one before.
const LEVEL_BUFFERS: usize = 2;

impl PointLayers {
    /// Mixes a level's image `t` into the points, and leaves what that level paints in
    /// `state.pooled`.
    pub fn mix_level(
        &self,
        machine: &mut Machine,
        plan: &Plan,
        state: &mut PointState,
        level: usize,
        t: &[f32],
    ) -> Result<()> {
        let pixels = &state.occupancies[stride_shift(level)].pixels;
        let from_pixel = &self.levels[level].from_pixel;
        let halves = &mut state.pixel_halves[level];
        self.apply_to_pixels(machine, from_pixel, (t, pixels), halves, End::Plain)?;

        // Moved out while it is written, since the tasks read the rest of the state.
        let mut pooled = std::mem::take(&mut state.pooled);
        let outcome = pooled.room(pixels.len() * self.width()).and_then(|maxima| match level {
            0 => self.pool_first_level(machine, state, maxima),
            _ => self.pool_level(machine, plan, state, level, maxima),
        });
        state.pooled = pooled;
        outcome
    }

    /// Adding the pixel half and ReLU both keep the order of a cell's points, so the maximum of `p`
    /// follows from that of their halves.
    fn pool_first_level(
        &self,
        machine: &mut Machine,
        state: &PointState,
        maxima: &mut [f32],
    ) -> Result<()> {
        let cells = state.occupancy(0).winners.par_chunks(TASK_CELLS);
        let tasks = cells.zip(maxima.par_chunks_mut(TASK_CELLS * self.width()));
        machine.run(tasks, 0, |(cells, maxima), _| {
            let pixel_halves = (&*state.pixel_halves[0], cells);
            rows::add_relu(self.arch, pixel_halves, (&state.cell_halves, cells), maxima);
        })
    }

    /// For each occupied pixel, the maximum of `p` over the cell that wins it. Other cells are
    /// never painted, so their points are skipped.
    fn pool_level(
        &self,
        machine: &mut Machine,
        plan: &Plan,
        state: &PointState,
        level: usize,
        mut all_maxima: &mut [f32],
    ) -> Result<()> {
        let winners = &state.occupancy(level).winners;
        let with_output = |task: Task| {
            let maxima = take(&mut all_maxima, task.cells.len() * self.width());
            (task, maxima)
        };
        let runs = blocks::tasks(plan, winners, machine.threads());
        let tasks: Vec<_> = runs.into_iter().map(with_output).collect();

        let scratch = LEVEL_BUFFERS * BLOCK_ROWS * self.width();
        machine.run(tasks.into_par_iter(), scratch, |(task, maxima), scratch| {
            maxima.fill(f32::MIN);
            let mut lookahead = Lookahead::default();
            for_each_block(plan, &winners[task.cells], &[], |block| {
                // At a larger stride, the winners' rows lie too far apart to be guessed.
                if stride_shift(level) == 0 {
                    self.list_next_block(state, block, &mut lookahead);
                }
                let p =
                    self.compute_levels(state, block, level, scratch, &mut lookahead, |_, _| {});
                rows::update_maxima(self.arch, maxima, block.places, p);
            });
        })
    }

    /// Lists what the block after this one will read of the largest tables, if it is like this one.
    pub(super) fn list_next_block(
        &self,
        state: &PointState,
        block: &Block,
        lookahead: &mut Lookahead,
    ) {
        let following = |listed: &[u32]| {
            let Range { start, end } = span(listed, self.width());
            end..end + (end - start)
        };
        lookahead.clear();
        lookahead.add(state.point_halves.as_ptr(), following(block.rows));
        for halves in &state.pixel_halves[..2] {
            lookahead.add(halves.as_ptr(), following(block.cells));
        }
    }

    /// Computes a block's `p` at each level from 0 to `last`, and gives the last. `on_level` sees
    /// each in turn.
    pub(super) fn compute_levels<'a>(
        &self,
        state: &PointState,
        block: &Block,
        last: usize,
        mut scratch: &'a mut [f32],
        lookahead: &mut Lookahead,
        mut on_level: impl FnMut(usize, &[f32]),
    ) -> &'a [f32] {
        let points = block.rows.len();
        let [mut p, mut previous_p] =
            [(); LEVEL_BUFFERS].map(|()| take(&mut scratch, points * self.width()));
        // At stride 1 a pixel's rank is its cell's index.
        let pixel_halves = (&*state.pixel_halves[0], block.cells);
        rows::add_relu(self.arch, pixel_halves, (&state.point_halves, block.rows), p);
        on_level(0, p);
        let ranks = &mut [0; BLOCK_ROWS][..points];
        for level in 1..=last {
            std::mem::swap(&mut p, &mut previous_p);
            let rank_of_cell = &state.occupancy(level).rank_of_cell;
            for (rank, &cell) in ranks.iter_mut().zip(block.cells) {
                *rank = rank_of_cell[cell as usize];
            }
            let pixel_halves = Start::Gathered { table: &state.pixel_halves[level], rows: ranks };
            let from_point = &self.levels[level].from_point;
            from_point.multiply_fetching(previous_p, p, pixel_halves, End::Relu, lookahead);
            on_level(level, p);
        }
        p
    }
}

/// The values of a table from the first of these ascending rows to the last.
pub fn span(listed: &[u32], channels: usize) -> Range<usize> {
    listed[0] as usize * channels..(listed[listed.len() - 1] as usize + 1) * channels
}
