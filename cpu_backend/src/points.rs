//! The point layers, chained over blocks of rows that stay in cache.
//!
//! A level's `W [sample(t), p]` is split: the pixel's half is taken once for each occupied pixel
//! and kept in a table. Only level 0's point half is stored for each point. Later levels are
//! recomputed from it and the tables, which costs less than their memory traffic would, and a
//! level's maxima are taken only for the cells that win their pixel.

use frnet_core::{FEATURES, InputNorm, Linear, Network, Plan, Result};
use pulp::Arch;
use rayon::prelude::*;

use crate::blocks::{self, BLOCK_ROWS, Block, TASK_CELLS, for_each_block};
use crate::buffer::{Buffer, take};
use crate::machine::Machine;
use crate::matrix::{End, Matrix, Start};
use crate::occupancy::Occupancy;
use crate::rows;
use crate::simd::padded;

struct Level {
    from_pixel: Matrix,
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
    /// By the logarithm of the stride; levels 0 and 1 share the first.
    pub occupancies: Vec<Occupancy>,
    /// For each slot of the current level, what gets painted. In the end, the head's first layer.
    pub pooled: Buffer,
    point_halves: Buffer,
    pixel_halves: Vec<Buffer>,
}

impl PointState {
    pub fn reset(&mut self, plan: &Plan, levels: usize) {
        self.pixel_halves.resize_with(levels, Buffer::default);
        self.occupancies.resize_with(levels - 1, Occupancy::default);
        let all = self.occupancies.par_iter_mut().enumerate();
        all.for_each(|(shift, occupancy)| occupancy.rebuild(plan, shift));
    }

    pub fn occupancy(&self, level: usize) -> &Occupancy {
        &self.occupancies[level.saturating_sub(1)]
    }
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
        // Padding classes get the lowest logit, so that softmax gives them nothing.
        let Linear { inputs, outputs: classes, ref weights, ref bias } = network.classify;
        let mut bias = bias.clone();
        bias.resize(padded(classes), f32::MIN);
        let weight = |_, input, class| {
            if class < classes { weights[input * classes + class] } else { 0.0 }
        };
        let others = [&network.embed_out, &network.classify];
        let all = network.embed.iter().chain(&network.point_neck).chain(others);
        Ok(Self {
            arch,
            norm: network.input_norm.clone(),
            embed: network.embed.iter().map(pack).collect::<Result<_>>()?,
            embed_out: pack(&network.embed_out)?,
            squeeze: pack(&network.squeeze)?,
            levels: levels.collect::<Result<_>>()?,
            neck_out: pack(&network.point_neck[1])?,
            head: network.head.iter().map(pack).collect::<Result<_>>()?,
            classify: Matrix::stack(arch, 1, inputs, &bias, weight)?,
            classes,
            widest: padded(all.map(|layer| layer.outputs).fold(width, usize::max)),
        })
    }

    fn width(&self) -> usize {
        self.levels[0].from_pixel.outputs
    }

    pub fn squeezed_channels(&self) -> usize {
        self.squeeze.outputs
    }

    /// Leaves what the stem paints in `state.pooled`.
    pub fn embed(&self, machine: &mut Machine, plan: &Plan, state: &mut PointState) -> Result<()> {
        let (cells, embedded) = (&state.occupancies[0].winners, self.embed_out.outputs);
        let mut squeezed = state.pooled.room(cells.len() * self.squeeze.outputs)?;
        let mut halves = state.point_halves.room(plan.points().len() * self.width())?;
        let mut tasks = vec![];
        for (run, rows) in blocks::tasks(plan, cells) {
            let squeezed = take(&mut squeezed, run.len() * self.squeeze.outputs);
            tasks.push((run, squeezed, take(&mut halves, rows * self.width())));
        }
        let scratch = (TASK_CELLS + 5 * BLOCK_ROWS) * self.widest;
        machine.run(tasks.into_par_iter(), scratch, |(run, squeezed, mut halves), mut scratch| {
            let maxima = take(&mut scratch, run.len() * embedded);
            maxima.fill(f32::MIN);
            let mut features = plan.features(run.clone());
            for_each_block(plan, &cells[run], |block| {
                let (count, mut scratch) = (block.rows.len(), &mut *scratch);
                let [.., e3] = self.embed_block(&mut features, count, &mut scratch);
                let e4 = take(&mut scratch, count * embedded);
                self.embed_out.multiply(e3, e4, Start::Bias, End::Plain);
                rows::raise(self.arch, maxima, block.places, e4);
                let halves = take(&mut halves, count * self.width());
                self.levels[0].from_point.multiply(e4, halves, Start::Zero, End::Plain);
            });
            self.squeeze.multiply(maxima, squeezed, Start::Bias, End::Relu);
        })
    }

    fn embed_block<'a>(
        &self,
        features: &mut impl Iterator<Item = [f32; FEATURES]>,
        count: usize,
        scratch: &mut &'a mut [f32],
    ) -> [&'a mut [f32]; 3] {
        let (input, InputNorm { scale, shift }) =
            (take(scratch, BLOCK_ROWS * FEATURES), &self.norm);
        let input = &mut input[..count * FEATURES];
        for (row, raw) in input.as_chunks_mut::<FEATURES>().0.iter_mut().zip(features) {
            *row = std::array::from_fn(|k| raw[k] * scale[k] + shift[k]);
        }
        let [e1, e2, e3] = [0, 1, 2].map(|k| take(scratch, count * self.embed[k].outputs));
        self.embed[0].multiply(input, e1, Start::Bias, End::Relu);
        self.embed[1].multiply(e1, e2, Start::Bias, End::Relu);
        self.embed[2].multiply(e2, e3, Start::Bias, End::Relu);
        [e1, e2, e3]
    }

    /// Samples a level's image `t`, and leaves what that level paints in `state.pooled`.
    pub fn exchange(
        &self,
        machine: &mut Machine,
        plan: &Plan,
        state: &mut PointState,
        level: usize,
        t: &[f32],
    ) -> Result<()> {
        let (layer, table) = (&self.levels[level].from_pixel, &mut state.pixel_halves[level]);
        let pixels = &state.occupancies[level.saturating_sub(1)].pixels;
        self.on_pixels(machine, layer, t, pixels, table, End::Plain)?;

        let mut pooled = std::mem::take(&mut state.pooled);
        let winners = &state.occupancy(level).winners;
        let mut rest = pooled.room(winners.len() * self.width())?;
        let runs = blocks::tasks(plan, winners).into_iter();
        let tasks: Vec<_> =
            runs.map(|(run, _)| (take(&mut rest, run.len() * self.width()), run)).collect();
        machine.run(tasks.into_par_iter(), 2 * BLOCK_ROWS * self.width(), |task, scratch| {
            let (maxima, run) = task;
            maxima.fill(f32::MIN);
            for_each_block(plan, &winners[run], |block| {
                self.climb(state, block, level, scratch, |reached, p| {
                    if reached == level {
                        rows::raise(self.arch, maxima, block.places, p);
                    }
                });
            });
        })?;
        state.pooled = pooled;
        Ok(())
    }

    /// Applies a layer to the listed pixels of an image.
    fn on_pixels(
        &self,
        machine: &mut Machine,
        layer: &Matrix,
        image: &[f32],
        pixels: &[u32],
        table: &mut Buffer,
        end: End,
    ) -> Result<()> {
        let (table, channels) = (table.room(pixels.len() * layer.outputs)?, padded(layer.inputs));
        let tasks = table.par_chunks_mut(TASK_CELLS * layer.outputs);
        let tasks = tasks.zip(pixels.par_chunks(TASK_CELLS));
        machine.run(tasks, TASK_CELLS * channels, |(output, pixels), scratch| {
            let input = &mut scratch[..pixels.len() * channels];
            rows::gather(self.arch, image, pixels, input);
            layer.multiply(input, output, Start::Bias, end);
        })
    }

    /// Computes a block's `p` at each level up to `last`, and shows each to `visit`.
    fn climb(
        &self,
        state: &PointState,
        block: &Block,
        last: usize,
        mut scratch: &mut [f32],
        mut visit: impl FnMut(usize, &[f32]),
    ) {
        let count = block.rows.len();
        let [mut p, mut before] = [(); 2].map(|()| take(&mut scratch, count * self.width()));
        let slots = &mut [0; BLOCK_ROWS][..count];
        for (index, level) in self.levels[..=last].iter().enumerate() {
            let slot_of_cell = &state.occupancy(index).slot_of_cell;
            for (slot, &cell) in slots.iter_mut().zip(block.cells) {
                *slot = slot_of_cell[cell as usize];
            }
            rows::gather(self.arch, &state.pixel_halves[index], slots, p);
            if index == 0 {
                rows::add_relu(self.arch, &state.point_halves, block.rows, p);
            } else {
                level.from_point.multiply(before, p, Start::Output, End::Relu);
            }
            visit(index, p);
            std::mem::swap(&mut p, &mut before);
        }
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
        self.on_pixels(machine, &self.head[0], y, plan.cells(), &mut state.pooled, End::Relu)?;
        let (cells, mut tasks) = (&state.occupancies[0].winners, vec![]);
        for (run, rows) in blocks::tasks(plan, cells) {
            let (own, rest) = results.split_at_mut(rows * per_row);
            tasks.push((run, own));
            results = rest;
        }
        let scratch = 9 * BLOCK_ROWS * self.widest;
        machine.run(tasks.into_par_iter(), scratch, |(run, results), scratch| {
            let mut features = plan.features(run.clone());
            let mut results = results.chunks_exact_mut(per_row);
            for_each_block(plan, &cells[run], |block| {
                let probabilities = self.classify_block(state, block, &mut features, scratch);
                for (row, result) in probabilities.chunks(self.classify.outputs).zip(&mut results) {
                    decide(&row[..self.classes], result);
                }
            });
        })
    }

    fn classify_block<'a>(
        &self,
        state: &PointState,
        block: &Block,
        features: &mut impl Iterator<Item = [f32; FEATURES]>,
        mut scratch: &'a mut [f32],
    ) -> &'a [f32] {
        let (count, last) = (block.rows.len(), self.levels.len() - 1);
        let [neck, h1, logits] = [&self.levels[0].to_neck, &self.neck_out, &self.classify]
            .map(|layer| take(&mut scratch, count * layer.outputs));
        self.climb(state, block, last, scratch, |level, p| {
            let start = if level == 0 { Start::Bias } else { Start::Output };
            let end = if level == last { End::Relu } else { End::Plain };
            self.levels[level].to_neck.multiply(p, neck, start, end);
        });
        rows::gather(self.arch, &state.pooled, block.cells, h1);
        self.neck_out.multiply(neck, h1, Start::Bias, End::ReluAdded);
        let mut hidden = h1;
        let skips = self.embed_block(features, count, &mut scratch).into_iter().rev();
        for (layer, skip) in self.head[1..].iter().zip(skips) {
            layer.multiply(hidden, skip, Start::Bias, End::ReluAdded);
            hidden = skip;
        }
        self.classify.multiply(hidden, logits, Start::Bias, End::Plain);
        rows::softmax(self.arch, logits, self.classify.outputs);
        logits
    }
}
