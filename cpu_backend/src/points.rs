//! The point layers, chained over blocks of rows that stay in cache. docs/network.md has the
//! formulas, and the names `p`, `t`, `y` and `e1` to `e4`.
//!
//! Each level mixes a point's features with its pixel's: `p = relu(W [sample(t), previous p])`.
//! That product is the sum of two halves. The *pixel half* is the same for all of a pixel's points,
//! so it is computed once for each occupied pixel and kept. The *point half* is kept only for level
//! 0. A later level's `p` is recomputed from those whenever it is needed, which costs less than
//! writing it to memory and reading it back.

use frnet_core::{FEATURES, InputNorm, Linear, Network, Plan, Result};
use pulp::Arch;
use rayon::prelude::*;

use crate::blocks::{self, BLOCK_ROWS, Block, TASK_CELLS, Task, for_each_block};
use crate::buffer::{Buffer, take};
use crate::machine::Machine;
use crate::matrix::{End, Matrix, Start};
use crate::occupancy::Occupancy;
use crate::rows;
use crate::simd::padded;

// Scratch memory is counted in buffers, each of which holds one layer's output for one block.
/// [`PointLayers::embed_block`] takes one for the features, and one for each of its layers.
const EMBED_BUFFERS: usize = 4;
/// [`PointLayers::compute_levels`] alternates between a level's `p` and the one before.
const LEVEL_BUFFERS: usize = 2;
/// [`PointLayers::classify_block`] holds three. Those two take turns with the rest.
const CLASSIFY_BUFFERS: usize = 3 + EMBED_BUFFERS;

struct Level {
    /// Gives the pixel half, with the bias.
    from_pixel: Matrix,
    /// Gives the point half.
    from_point: Matrix,
    /// This level's share of the point neck's first layer.
    to_neck: Matrix,
}

pub struct PointLayers {
    arch: Arch,
    norm: InputNorm,
    embed: Vec<Matrix>,
    embed_out: Matrix,
    squeeze: Matrix,
    levels: Vec<Level>,
    neck_out: Matrix,
    head: Vec<Matrix>,
    classify: Matrix,
    pub classes: usize,
    /// Channels of the widest layer.
    widest: usize,
}

/// What the point layers keep during a frame.
#[derive(Default)]
pub struct PointState {
    /// One for each stride. Levels 0 and 1 both have stride 1, and share the first.
    occupancies: Vec<Occupancy>,
    /// A row for each occupied pixel of the current level: the values to paint there. After the
    /// last level it is reused for the output of the head's first layer.
    pub pooled: Buffer,
    /// Level 0's, with a row for each point.
    point_halves: Buffer,
    /// For each level, a row for each occupied pixel.
    pixel_halves: Vec<Buffer>,
}

/// The base-2 logarithm of a level's stride.
fn stride_shift(level: usize) -> usize {
    level.saturating_sub(1)
}

impl PointState {
    /// Finds the pixels that a new frame occupies at each stride.
    pub fn reset(&mut self, plan: &Plan, levels: usize) {
        self.pixel_halves.resize_with(levels, Buffer::default);
        self.occupancies.resize_with(levels - 1, Occupancy::default);
        let by_shift = self.occupancies.par_iter_mut().enumerate();
        by_shift.for_each(|(shift, occupancy)| occupancy.rebuild(plan, shift));
    }

    pub fn occupancy(&self, level: usize) -> &Occupancy {
        &self.occupancies[stride_shift(level)]
    }
}

/// The last layer, padded to whole vectors with classes to which softmax gives nothing.
fn pack_classifier(arch: Arch, layer: &Linear) -> Result<Matrix> {
    let classes = layer.outputs;
    let mut bias = layer.bias.clone();
    bias.resize(padded(classes), f32::MIN);
    let weight = |_, input, class| {
        if class < classes { layer.weights[input * classes + class] } else { 0.0 }
    };
    Matrix::stack(arch, 1, layer.inputs, &bias, weight)
}

impl PointLayers {
    pub fn new(arch: Arch, network: &Network) -> Result<Self> {
        let pack = |layer: &Linear| Matrix::of(arch, layer);
        let width = network.width();
        let fusions = network.stages.iter().map(|stage| &stage.fusion);
        let fusions = [&network.stem_fusion].into_iter().chain(fusions);
        let levels = fusions.enumerate().map(|(level, fusion)| {
            let mix = &fusion.point_mix;
            Ok(Level {
                from_pixel: pack(&mix.part(0..width))?,
                from_point: pack(&mix.part(width..mix.inputs))?,
                to_neck: pack(&network.point_neck[0].part(level * width..(level + 1) * width))?,
            })
        });
        let ends = [&network.embed_out, &network.classify];
        let layers = network.embed.iter().chain(&network.point_neck).chain(ends);
        let widest = layers.map(|layer| layer.outputs).fold(width, usize::max);
        Ok(Self {
            arch,
            norm: network.input_norm.clone(),
            embed: network.embed.iter().map(pack).collect::<Result<_>>()?,
            embed_out: pack(&network.embed_out)?,
            squeeze: pack(&network.squeeze)?,
            levels: levels.collect::<Result<_>>()?,
            neck_out: pack(&network.point_neck[1])?,
            head: network.head.iter().map(pack).collect::<Result<_>>()?,
            classify: pack_classifier(arch, &network.classify)?,
            classes: network.classes(),
            widest: padded(widest),
        })
    }

    fn width(&self) -> usize {
        self.levels[0].from_pixel.outputs
    }

    pub fn squeezed_channels(&self) -> usize {
        self.squeeze.outputs
    }

    /// Embeds every point. Leaves what the stem paints in `state.pooled`, and keeps level 0's point
    /// halves.
    pub fn embed(&self, machine: &mut Machine, plan: &Plan, state: &mut PointState) -> Result<()> {
        // At stride 1 every cell has a pixel of its own, so these are all the cells, in order.
        let cells = &state.occupancies[0].winners;
        let mut all_squeezed = state.pooled.room(cells.len() * self.squeeze.outputs)?;
        let mut all_halves = state.point_halves.room(plan.points().len() * self.width())?;
        let with_outputs = |task: Task| {
            let squeezed = take(&mut all_squeezed, task.cells.len() * self.squeeze.outputs);
            let halves = take(&mut all_halves, task.points * self.width());
            (task, squeezed, halves)
        };
        let tasks: Vec<_> = blocks::tasks(plan, cells).into_iter().map(with_outputs).collect();

        // The cells' maxima, the buffers of `embed_block`, and one more for `e4`.
        let scratch = (TASK_CELLS + (EMBED_BUFFERS + 1) * BLOCK_ROWS) * self.widest;
        machine.run(tasks.into_par_iter(), scratch, |(task, squeezed, mut halves), mut scratch| {
            let maxima = take(&mut scratch, task.cells.len() * self.embed_out.outputs);
            maxima.fill(f32::MIN);
            let mut features = plan.features(task.cells.clone());
            for_each_block(plan, &cells[task.cells], |block| {
                let points = block.rows.len();
                let mut scratch = &mut *scratch;
                let [.., e3] = self.embed_block(&mut features, points, &mut scratch);
                let e4 = take(&mut scratch, points * self.embed_out.outputs);
                self.embed_out.multiply(e3, e4, Start::Bias, End::Plain);
                rows::update_maxima(self.arch, maxima, block.places, e4);
                let block_halves = take(&mut halves, points * self.width());
                self.levels[0].from_point.multiply(e4, block_halves, Start::Zero, End::Plain);
            });
            self.squeeze.multiply(maxima, squeezed, Start::Bias, End::Relu);
        })
    }

    /// Takes the next `points` rows of `features`, and gives the three embedding layers' outputs.
    fn embed_block<'a>(
        &self,
        features: &mut impl Iterator<Item = [f32; FEATURES]>,
        points: usize,
        scratch: &mut &'a mut [f32],
    ) -> [&'a mut [f32]; 3] {
        let InputNorm { scale, shift } = &self.norm;
        // A whole block's room is taken, so that the buffers after it start on a vector's boundary.
        let input = &mut take(scratch, BLOCK_ROWS * FEATURES)[..points * FEATURES];
        for (row, raw) in input.as_chunks_mut::<FEATURES>().0.iter_mut().zip(features) {
            *row = std::array::from_fn(|k| raw[k] * scale[k] + shift[k]);
        }
        let [e1, e2, e3] = [0, 1, 2].map(|k| take(scratch, points * self.embed[k].outputs));
        self.embed[0].multiply(input, e1, Start::Bias, End::Relu);
        self.embed[1].multiply(e1, e2, Start::Bias, End::Relu);
        self.embed[2].multiply(e2, e3, Start::Bias, End::Relu);
        [e1, e2, e3]
    }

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
        let halves = &mut state.pixel_halves[level];
        self.apply_to_pixels(
            machine,
            &self.levels[level].from_pixel,
            t,
            pixels,
            halves,
            End::Plain,
        )?;

        // Moved out while it is written, since the tasks read the rest of the state.
        let mut pooled = std::mem::take(&mut state.pooled);
        let outcome = self.pool_level(machine, plan, state, level, &mut pooled);
        state.pooled = pooled;
        outcome
    }

    /// For each occupied pixel, the maximum of `p` over the cell that wins it. Other cells are
    /// never painted, so their points are skipped.
    fn pool_level(
        &self,
        machine: &mut Machine,
        plan: &Plan,
        state: &PointState,
        level: usize,
        pooled: &mut Buffer,
    ) -> Result<()> {
        let winners = &state.occupancy(level).winners;
        let mut all_maxima = pooled.room(winners.len() * self.width())?;
        let with_output = |task: Task| {
            let maxima = take(&mut all_maxima, task.cells.len() * self.width());
            (task, maxima)
        };
        let tasks: Vec<_> = blocks::tasks(plan, winners).into_iter().map(with_output).collect();

        let scratch = LEVEL_BUFFERS * BLOCK_ROWS * self.width();
        machine.run(tasks.into_par_iter(), scratch, |(task, maxima), scratch| {
            maxima.fill(f32::MIN);
            for_each_block(plan, &winners[task.cells], |block| {
                let p = self.compute_levels(state, block, level, scratch, |_, _| {});
                rows::update_maxima(self.arch, maxima, block.places, p);
            });
        })
    }

    /// Applies a layer to the listed pixels of an image, giving a row of `output` for each.
    fn apply_to_pixels(
        &self,
        machine: &mut Machine,
        layer: &Matrix,
        image: &[f32],
        pixels: &[u32],
        output: &mut Buffer,
        end: End,
    ) -> Result<()> {
        let channels = padded(layer.inputs);
        let output = output.room(pixels.len() * layer.outputs)?;
        let outputs = output.par_chunks_mut(TASK_CELLS * layer.outputs);
        let tasks = outputs.zip(pixels.par_chunks(TASK_CELLS));
        machine.run(tasks, TASK_CELLS * channels, |(output, pixels), scratch| {
            let input = &mut scratch[..pixels.len() * channels];
            rows::gather(self.arch, image, pixels, input);
            layer.multiply(input, output, Start::Bias, end);
        })
    }

    /// Computes a block's `p` at each level from 0 to `last`, and gives the last. `on_level` sees
    /// each in turn.
    fn compute_levels<'a>(
        &self,
        state: &PointState,
        block: &Block,
        last: usize,
        mut scratch: &'a mut [f32],
        mut on_level: impl FnMut(usize, &[f32]),
    ) -> &'a [f32] {
        let points = block.rows.len();
        let [mut p, mut previous_p] =
            [(); LEVEL_BUFFERS].map(|()| take(&mut scratch, points * self.width()));
        let pixel_ranks = &mut [0; BLOCK_ROWS][..points];
        for level in 0..=last {
            std::mem::swap(&mut p, &mut previous_p);
            let rank_of_cell = &state.occupancy(level).rank_of_cell;
            for (rank, &cell) in pixel_ranks.iter_mut().zip(block.cells) {
                *rank = rank_of_cell[cell as usize];
            }
            // Starts from the pixel half, and adds the point half.
            rows::gather(self.arch, &state.pixel_halves[level], pixel_ranks, p);
            if level == 0 {
                rows::add_relu(self.arch, &state.point_halves, block.rows, p);
            } else {
                self.levels[level].from_point.multiply(previous_p, p, Start::Output, End::Relu);
            }
            on_level(level, p);
        }
        p
    }

    /// Runs the point neck and the head on the pixel neck's output `y`. `decide` turns a row's
    /// probabilities into its `per_row` results.
    #[expect(clippy::too_many_arguments)]
    pub fn classify<T: Send>(
        &self,
        machine: &mut Machine,
        plan: &Plan,
        state: &mut PointState,
        y: &[f32],
        mut results: &mut [T],
        per_row: usize,
        decide: impl Fn(&[f32], &mut [T]) + Sync,
    ) -> Result<()> {
        // The head's first layer reads only the pixel, so it runs once for each cell.
        self.apply_to_pixels(
            machine,
            &self.head[0],
            y,
            plan.cells(),
            &mut state.pooled,
            End::Relu,
        )?;

        let cells = &state.occupancy(0).winners;
        let with_output = |task: Task| {
            let own_results = take(&mut results, task.points * per_row);
            (task, own_results)
        };
        let tasks: Vec<_> = blocks::tasks(plan, cells).into_iter().map(with_output).collect();

        let scratch = CLASSIFY_BUFFERS * BLOCK_ROWS * self.widest;
        machine.run(tasks.into_par_iter(), scratch, |(task, results), scratch| {
            let mut features = plan.features(task.cells.clone());
            let mut results = results.chunks_exact_mut(per_row);
            for_each_block(plan, &cells[task.cells], |block| {
                let probabilities = self.classify_block(state, block, &mut features, scratch);
                for (row, result) in probabilities.chunks(self.classify.outputs).zip(&mut results) {
                    decide(&row[..self.classes], result);
                }
            });
        })
    }

    /// Gives a padded row of probabilities for each of the block's points.
    fn classify_block<'a>(
        &self,
        state: &PointState,
        block: &Block,
        features: &mut impl Iterator<Item = [f32; FEATURES]>,
        mut scratch: &'a mut [f32],
    ) -> &'a [f32] {
        let points = block.rows.len();
        let neck = take(&mut scratch, points * self.levels[0].to_neck.outputs);
        let mut hidden = take(&mut scratch, points * self.neck_out.outputs);
        let logits = take(&mut scratch, points * self.classify.outputs);

        // The neck's first layer takes all levels side by side, so it is summed a level at a time.
        let last = self.levels.len() - 1;
        self.compute_levels(state, block, last, scratch, |level, p| {
            let start = if level == 0 { Start::Bias } else { Start::Output };
            let end = if level == last { End::Relu } else { End::Plain };
            self.levels[level].to_neck.multiply(p, neck, start, end);
        });
        // The head's first layer, plus its skip, which is the neck's output.
        rows::gather(self.arch, &state.pooled, block.cells, hidden);
        self.neck_out.multiply(neck, hidden, Start::Bias, End::ReluAdded);

        // Each later layer is added to its skip in place. The skips are computed again, not stored.
        let [e1, e2, e3] = self.embed_block(features, points, &mut scratch);
        for (layer, skip) in self.head[1..].iter().zip([e3, e2, e1]) {
            layer.multiply(hidden, skip, Start::Bias, End::ReluAdded);
            hidden = skip;
        }
        self.classify.multiply(hidden, logits, Start::Bias, End::Plain);
        rows::softmax(self.arch, logits, self.classify.outputs);
        logits
    }
}
