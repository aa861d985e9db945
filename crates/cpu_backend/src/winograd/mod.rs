//! 3 x 3 convolutions of stride 1, by Winograd's F(4 x 4): 36 products a tile instead of 144.
//!
//! A task takes a list of tiles, and works through it a *block* of tiles at a time. A block is
//! transformed, multiplied and transformed back while it is in cache. Transformed, it is one *slab*
//! for each of a patch's 36 positions, with a row of channels for each tile.

mod background;
mod enlargement;
mod output;
mod source;
mod target;
mod tiles;
mod transforms;

pub use background::Background;
pub use enlargement::Enlargement;
use frnet_core::{Grid, Result};
use frnet_network::Conv;
pub use output::Ending;
use output::Output;
use rayon::prelude::*;
pub use source::{Kind, Source};
use target::Target;
pub use tiles::Near;
use tiles::{Task, Tile, TileLists};
use transforms::{PATCH, POSITIONS};

use crate::buffer::take;
use crate::machine::Machine;
use crate::matrix::{Arithmetic, Lookahead, Matrix, ROW_STEP, Slabs, quantise};
use crate::simd::{CHANNEL_STEP, padded, with_width};

/// One more than there are positions, since each product is written to the slab before its input.
const SLABS: usize = POSITIONS + 1;

pub struct Winograd(Matrix);

/// One run of a layer. A painted source comes last, so that tiles far from any point leave it out.
#[derive(Clone, Copy)]
pub struct LayerRun<'a> {
    pub grid: Grid,
    pub sources: &'a [Source<'a>],
    pub ending: Ending<'a>,
    /// The tiles to compute, if not all.
    pub computed: Option<Near<'a>>,
    /// What the other tiles get. Without it they are left as they are.
    pub background: Option<&'a Background>,
}

impl<'a> LayerRun<'a> {
    /// Over every tile.
    pub fn new(grid: Grid, sources: &'a [Source], ending: Ending<'a>) -> Self {
        Self { grid, sources, ending, computed: None, background: None }
    }

    fn channels(&self) -> usize {
        self.sources.iter().map(|source| source.channels).sum()
    }
}

impl Winograd {
    /// The layer's inputs are cut into `order.len()` equal parts, and source `n` of a run gives
    /// part `order[n]`.
    pub fn new(arithmetic: Arithmetic, layer: &Conv, order: &[usize]) -> Result<Self> {
        let part = layer.inputs / order.len();
        let factors = transforms::kernel_factors();
        let weight = |position: usize, input: usize, output| {
            let (source, channel) = (input / padded(part), input % padded(part));
            if channel >= part {
                return 0.0;
            }
            let first = (order[source] * part + channel) * layer.outputs + output;
            let mut sum = 0.0;
            for (row, down) in factors[position / PATCH].iter().enumerate() {
                for (column, across) in factors[position % PATCH].iter().enumerate() {
                    let tap = (3 * row + column) * layer.inputs * layer.outputs;
                    sum += down * across * f64::from(layer.weights[tap + first]);
                }
            }
            sum as f32
        };
        let inputs = (order.len() - 1) * padded(part) + part;
        Matrix::stack(arithmetic, POSITIONS, inputs, &layer.bias, weight).map(Self)
    }

    /// Rounded up to whole vectors, by [`padded`].
    pub fn inputs(&self) -> usize {
        padded(self.0.inputs)
    }

    /// Likewise.
    pub fn outputs(&self) -> usize {
        self.0.outputs
    }

    pub fn run(&self, machine: &mut Machine, run: &LayerRun, output: &mut [f32]) -> Result<()> {
        let painted = match run.sources.last().map(|source| source.kind) {
            Some(Kind::Painted(occupancy)) => Some(Near::new(occupancy, 1)),
            _ => None,
        };
        let lists = TileLists::new(run.grid, painted, run.computed, run.background);
        let tasks = lists.tasks(self.block_size(), machine.threads());
        let output = Output::new(run.grid, run.ending, self.outputs(), output);
        let channels = self.inputs();
        let scratch = SLABS * self.slab_len(self.block_size(), channels)
            + padded(POSITIONS * self.block_size())
            + POSITIONS * patch_step(channels);
        machine.run(tasks.into_par_iter(), scratch, |task, scratch| match task {
            Task::Whole(blocks) => self.run_blocks(run, blocks, &output, scratch),
            Task::Unpainted(blocks) => {
                let sources = &run.sources[..run.sources.len() - 1];
                self.run_blocks(&LayerRun { sources, ..*run }, blocks, &output, scratch);
            }
            Task::Background(tiles, background) => output.copy(tiles, background),
        })
    }

    /// Each position's product overwrites the input of the position before, which halves the
    /// block's size in cache.
    fn run_blocks(
        &self,
        run: &LayerRun,
        blocks: tiles::Blocks,
        output: &Output,
        scratch: &mut [f32],
    ) {
        let channels = run.channels();
        let mut lookahead = Lookahead::default();
        for (tiles, next_tiles) in blocks {
            let rows = tiles.len();
            let slab_len = self.slab_len(rows, channels);
            let mut patch = &mut *scratch;
            let slabs = take(&mut patch, SLABS * slab_len);
            let scales = take(&mut patch, padded(POSITIONS * rows));
            let inputs = &mut slabs[slab_len..];
            if self.0.is_integer() {
                self.quantise_inputs(run, tiles, patch, inputs, slab_len, scales);
            } else {
                let slabs = Target { values: inputs, tile_step: channels, position_step: slab_len };
                self.transform_inputs(run, tiles, slabs);
            }

            lookahead.clear();
            output.list_memory(tiles, &mut lookahead);
            for source in run.sources {
                source.list_memory(run.grid, next_tiles, &mut lookahead);
            }
            let operands = Slabs { values: slabs, slab_len, rows, channels, scales };
            self.0.multiply_slabs(operands, &mut lookahead);

            with_width!(self.0.arch, self.outputs(), |simd, width| {
                output.finish(simd, width, tiles, self.0.bias(), slabs, slab_len)
            });
        }
    }

    /// Puts the sources' channels side by side.
    fn transform_inputs(&self, run: &LayerRun, tiles: &[Tile], mut target: Target) {
        for source in run.sources {
            source.transform(self.0.arch, run.grid, tiles, &mut target);
            take(&mut target.values, source.channels);
        }
    }

    /// Transforms each tile into `patch`, and from there writes only its integers to the slabs.
    fn quantise_inputs(
        &self,
        run: &LayerRun,
        tiles: &[Tile],
        patch: &mut [f32],
        slabs: &mut [f32],
        slab_len: usize,
        scales: &mut [f32],
    ) {
        let channels = run.channels();
        let stride = patch_step(channels);
        for (row, &tile) in tiles.iter().enumerate() {
            let whole_patch = Target { values: patch, tile_step: 0, position_step: stride };
            self.transform_inputs(run, &[tile], whole_patch);
            let positions = quantise::Rows { values: patch, channels, stride, count: POSITIONS };
            let target = quantise::Target {
                words: &mut slabs[row * quantise::words(channels)..],
                stride: slab_len,
                scales: &mut scales[row..],
                scale_stride: tiles.len(),
            };
            quantise::rows(self.0.arch, positions, target);
        }
    }

    /// The most tiles in a block. A tile's slabs take 148 bytes for each channel.
    fn block_size(&self) -> usize {
        match self.inputs().max(self.outputs()) {
            // Under 200 KiB. The weights are small too, so a larger block would save little.
            ..128 => ROW_STEP,
            // Up to 670 KiB, to stay in the second-level cache. Wide products take 6 rows at a time.
            128..=256 => 3 * ROW_STEP / 2,
            // No useful block fits, so a large one reads the weights less often.
            _ => 4 * ROW_STEP,
        }
    }

    /// The extra cache line keeps the slabs in different cache sets.
    fn slab_len(&self, tiles: usize, channels: usize) -> usize {
        tiles * self.0.words(channels).max(self.outputs()) + CHANNEL_STEP
    }
}

/// From one position of a transformed patch to the next, again with an extra cache line.
fn patch_step(channels: usize) -> usize {
    channels + CHANNEL_STEP
}
