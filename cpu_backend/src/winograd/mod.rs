//! 3 x 3 convolutions of stride 1, by Winograd's F(4 x 4): 36 products a tile instead of 144.
//!
//! A block of tiles is transformed, multiplied and transformed back while it is in cache.

mod source;
mod transforms;

use frnet_core::{Conv, Grid, Result};
use pulp::{Arch, Simd};
use rayon::prelude::*;
pub use source::{Kind, Source};

use crate::machine::Machine;
use crate::matrix::{Matrix, ROW_STEP};
use crate::occupancy::TILE;
use crate::simd::{CHANNEL_STEP, Vector, padded, prefetch, vectors, vectors_mut, with_simd};

const PATCH: usize = TILE + 2;
const POSITIONS: usize = PATCH * PATCH;

/// What becomes of a sum `s`, given the value `o` already in the output.
#[derive(Clone, Copy)]
pub enum Ending<'a> {
    /// `hswish(s)`
    HardSwish,
    /// `hswish(s + o)`, or with this image's value in place of `o`.
    Residual(Option<&'a [f32]>),
    /// `m * sigmoid(s) + o`, with this image as `m`.
    Gate(&'a [f32]),
}

pub struct Winograd(Matrix);

/// One run of a layer. A painted source comes last, so that tiles far from any point leave it out.
pub struct Pass<'a> {
    pub grid: Grid,
    pub sources: &'a [Source<'a>],
    pub ending: Ending<'a>,
    /// The tiles to compute, if not all.
    pub wanted: Option<&'a [bool]>,
}

impl Winograd {
    /// The layer's inputs are equal parts, which the sources give in this order.
    pub fn new(arch: Arch, layer: &Conv, order: &[usize]) -> Result<Self> {
        let (part, factors) = (layer.inputs / order.len(), transforms::kernel_factors());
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
        Matrix::stack(arch, POSITIONS, inputs, &layer.bias, weight).map(Self)
    }

    /// Padded.
    pub fn outputs(&self) -> usize {
        self.0.outputs
    }

    pub fn run(&self, machine: &mut Machine, pass: &Pass, output: &mut [f32]) -> Result<()> {
        let (tiles, inputs) = (pass.grid.reduced(TILE), padded(self.0.inputs));
        let block = tiles_in_a_block(inputs, self.outputs());
        let bands = block.div_ceil(tiles.columns).min(tiles.rows.div_ceil(4));
        let output = &mut output[..pass.grid.pixels() * self.outputs()];
        let tasks = output.par_chunks_mut(bands * TILE * pass.grid.columns * self.outputs());
        let scratch = (POSITIONS + 1) * self.slot(block, inputs) + source::scratch_values(inputs);
        machine.run(tasks.enumerate(), scratch, |(task, output), scratch| {
            let first = task * bands * tiles.columns;
            let mut band = Band { first_row: task * bands * TILE, output };
            let all = first..(first + bands * tiles.columns).min(tiles.pixels());
            let wanted = all.filter(|&tile| pass.wanted.is_none_or(|wanted| wanted[tile]));
            let (full, plain): (Vec<_>, Vec<_>) = wanted.partition(|&tile| match pass.sources {
                [.., Source { kind: Kind::Painted(painted), .. }] => painted.near_tiles[tile],
                _ => true,
            });
            let unpainted = &pass.sources[..pass.sources.len() - 1];
            for (group, sources) in [(full, pass.sources), (plain, unpainted)] {
                // Equal blocks, since a small last one would stream the weights for little.
                let size = group.len().div_ceil(group.len().div_ceil(block).max(1));
                for tiles in group.chunks(size.max(1).next_multiple_of(ROW_STEP).min(block)) {
                    self.run_block(&Pass { sources, ..*pass }, tiles, &mut band, scratch);
                }
            }
        })
    }

    /// Room for one position of a block. The extra line keeps positions in different cache sets.
    fn slot(&self, tiles: usize, inputs: usize) -> usize {
        tiles * inputs.max(self.outputs()) + CHANNEL_STEP
    }

    /// Each position's product overwrites the input of the position before, which halves the
    /// block's size in cache.
    fn run_block(&self, pass: &Pass, tiles: &[usize], band: &mut Band, scratch: &mut [f32]) {
        let inputs = pass.sources.iter().map(|source| source.channels).sum();
        let slot = self.slot(tiles.len(), inputs);
        let (slots, patch) = scratch.split_at_mut((POSITIONS + 1) * slot);
        with_simd!(self.0.arch, |simd| {
            transform_inputs(simd, pass, tiles, patch, &mut slots[slot..], slot)
        });
        self.0.multiply_slots(slots, slot, tiles.len(), inputs);
        with_simd!(self.0.arch, |simd| band.finish(simd, pass, tiles, self.0.bias(), slots, slot));
    }
}

/// Narrow layers keep a block in cache. The widest cannot, and take a large block so that
/// their weights are streamed less often.
fn tiles_in_a_block(inputs: usize, outputs: usize) -> usize {
    match inputs.max(outputs) {
        ..128 => ROW_STEP,
        128..=256 => 3 * ROW_STEP / 2,
        _ => 4 * ROW_STEP,
    }
}

#[inline(always)]
fn transform_inputs<S: Simd>(
    simd: S,
    pass: &Pass,
    tiles: &[usize],
    patch: &mut [f32],
    slots: &mut [f32],
    slot: usize,
) {
    let (slots, across) = (vectors_mut(simd, slots), pass.grid.columns.div_ceil(TILE));
    let mut first = 0;
    for &tile in tiles {
        for source in pass.sources {
            let (place, target) = ([tile / across, tile % across], &mut slots[first..]);
            let step = slot / S::F32_LANES;
            // As a constant, the narrowest width removes every loop over channels.
            if source.channels == CHANNEL_STEP {
                let source = Source { channels: CHANNEL_STEP, ..*source };
                source.transform(simd, pass.grid, place, patch, target, step);
            } else {
                source.transform(simd, pass.grid, place, patch, target, step);
            }
            first += source.channels / S::F32_LANES;
        }
    }
}

/// The rows of the output that one task owns.
struct Band<'a> {
    first_row: usize,
    output: &'a mut [f32],
}

impl Band<'_> {
    #[inline(always)]
    fn finish<S: Simd>(
        &mut self,
        simd: S,
        pass: &Pass,
        tiles: &[usize],
        bias: &[f32],
        slots: &[f32],
        slot: usize,
    ) {
        let (grid, bias, slots) = (pass.grid, vectors(simd, bias), vectors(simd, slots));
        let (width, tiles_across) = (bias.len(), grid.columns.div_ceil(TILE));
        let (output, skipped) = (vectors_mut(simd, self.output), self.first_row * grid.columns);
        let other = match pass.ending {
            Ending::Residual(Some(image)) | Ending::Gate(image) => {
                &vectors(simd, image)[skipped * width..]
            }
            _ => &[],
        };
        for (index, &tile) in tiles.iter().enumerate() {
            let (top, left) = (tile / tiles_across * TILE, tile % tiles_across * TILE);
            let (rows, columns) = (TILE.min(grid.rows - top), TILE.min(grid.columns - left));
            for (channel, &bias) in bias.iter().enumerate() {
                let products = &slots[index * width + channel..];
                let sums = transform_products(simd, products, slot / S::F32_LANES);
                let corner = (top * grid.columns + left - skipped) * width + channel;
                // The same channel of the next tile, which is most often the one to the right.
                for down in 0..TILE {
                    for across in TILE..2 * TILE {
                        let at = corner + (down * grid.columns + across) * width;
                        prefetch(output.as_ptr().wrapping_add(at));
                        if !other.is_empty() {
                            prefetch(other.as_ptr().wrapping_add(at));
                        }
                    }
                }
                macro_rules! store {
                    (|$sum:ident, $at:ident| $value:expr) => {
                        for down in 0..TILE {
                            for across in 0..TILE {
                                if down < rows && across < columns {
                                    let $at = corner + (down * grid.columns + across) * width;
                                    let $sum = sums[down][across] + Vector(simd, bias);
                                    output[$at] = $value.1;
                                }
                            }
                        }
                    };
                }
                match pass.ending {
                    Ending::HardSwish => store!(|sum, at| sum.hard_swish()),
                    Ending::Residual(None) => {
                        store!(|sum, at| (sum + Vector(simd, output[at])).hard_swish());
                    }
                    Ending::Residual(Some(_)) => {
                        store!(|sum, at| (sum + Vector(simd, other[at])).hard_swish());
                    }
                    Ending::Gate(_) => store!(|sum, at| {
                        sum.sigmoid().mul_add(Vector(simd, other[at]), Vector(simd, output[at]))
                    }),
                }
            }
        }
    }
}

#[inline(always)]
#[expect(unsafe_code, clippy::needless_range_loop)]
fn transform_products<S: Simd>(
    simd: S,
    products: &[S::f32s],
    step: usize,
) -> [[Vector<S>; TILE]; TILE] {
    let products = products[..(POSITIONS - 1) * step + 1].as_ptr();
    let zero = Vector::splat(simd, 0.0);
    let mut rows = [[zero; PATCH]; TILE];
    for across in 0..PATCH {
        let mut column = [zero; PATCH];
        for down in 0..PATCH {
            // SAFETY: `products` was cut to end at the last position.
            column[down].1 = unsafe { *products.add((down * PATCH + across) * step) };
        }
        let column = transforms::output(column);
        for down in 0..TILE {
            rows[down][across] = column[down];
        }
    }
    let mut sums = [[zero; TILE]; TILE];
    for down in 0..TILE {
        sums[down] = transforms::output(rows[down]);
    }
    sums
}
