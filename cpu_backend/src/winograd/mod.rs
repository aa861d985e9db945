//! 3 x 3 convolutions of stride 1, by Winograd's F(4 x 4): 36 products a tile instead of 144.
//!
//! A task owns a *band* of whole rows of tiles, and works through it a *block* of tiles at a time.
//! A block is transformed, multiplied and transformed back while it is in cache. Transformed, it
//! is one *slab* for each of a patch's 36 positions, with a row of channels for each tile.

mod source;
mod transforms;

use std::ops::Range;

use frnet_core::{Conv, Grid, Result};
use pulp::{Arch, Simd};
use rayon::prelude::*;
pub use source::{Kind, Source};

use crate::machine::Machine;
use crate::matrix::{Matrix, ROW_STEP};
use crate::occupancy::TILE;
use crate::simd::{CHANNEL_STEP, Vector, padded, prefetch, vectors, vectors_mut, with_simd};

/// The side of the input that a tile of output needs.
const PATCH: usize = TILE + 2;
const POSITIONS: usize = PATCH * PATCH;
/// One more than there are positions, since each product is written to the slab before its input.
const SLABS: usize = POSITIONS + 1;
/// A small image is still cut into about this many bands, so that several threads have work.
const FEWEST_BANDS: usize = 4;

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
    /// The layer's inputs are cut into `order.len()` equal parts, and source `n` of a pass gives
    /// part `order[n]`.
    pub fn new(arch: Arch, layer: &Conv, order: &[usize]) -> Result<Self> {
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
        Matrix::stack(arch, POSITIONS, inputs, &layer.bias, weight).map(Self)
    }

    /// Rounded up to whole vectors, by [`padded`].
    pub fn outputs(&self) -> usize {
        self.0.outputs
    }

    pub fn run(&self, machine: &mut Machine, pass: &Pass, output: &mut [f32]) -> Result<()> {
        let tiles = pass.grid.reduced(TILE);
        let inputs = padded(self.0.inputs);
        let block_size = self.block_size();
        // A band has enough rows of tiles to fill a block.
        let tile_rows = block_size.div_ceil(tiles.columns).min(tiles.rows.div_ceil(FEWEST_BANDS));
        let band_rows = tile_rows * TILE;
        let band_tiles = tile_rows * tiles.columns;

        let output = &mut output[..pass.grid.pixels() * self.outputs()];
        let outputs = output.par_chunks_mut(band_rows * pass.grid.columns * self.outputs());
        let bands = outputs.enumerate().map(|(index, output)| Band {
            first_row: index * band_rows,
            tiles: index * band_tiles..((index + 1) * band_tiles).min(tiles.pixels()),
            output,
        });
        let scratch = SLABS * self.slab_len(block_size, inputs) + source::scratch_values(inputs);
        machine.run(bands, scratch, |mut band, scratch| self.run_band(pass, &mut band, scratch))
    }

    /// Far from any point a painted source is all zeros, so tiles there are run without it.
    fn run_band(&self, pass: &Pass, band: &mut Band, scratch: &mut [f32]) {
        let is_wanted = |&tile: &usize| pass.wanted.is_none_or(|wanted| wanted[tile]);
        let wanted = band.tiles.clone().filter(is_wanted);
        match pass.sources {
            [others @ .., Source { kind: Kind::Painted(occupancy), .. }] => {
                let (near, far): (Vec<_>, Vec<_>) =
                    wanted.partition(|&tile| occupancy.near_tiles[tile]);
                self.run_tiles(pass, &near, band, scratch);
                self.run_tiles(&Pass { sources: others, ..*pass }, &far, band, scratch);
            }
            _ => self.run_tiles(pass, &wanted.collect::<Vec<_>>(), band, scratch),
        }
    }

    /// Cuts blocks of about equal size, since a small last one would read all the weights for
    /// little work.
    fn run_tiles(&self, pass: &Pass, tiles: &[usize], band: &mut Band, scratch: &mut [f32]) {
        if tiles.is_empty() {
            return;
        }
        let blocks = tiles.len().div_ceil(self.block_size());
        let size = tiles.len().div_ceil(blocks).next_multiple_of(ROW_STEP).min(self.block_size());
        for block in tiles.chunks(size) {
            self.run_block(pass, block, band, scratch);
        }
    }

    /// Each position's product overwrites the input of the position before, which halves the
    /// block's size in cache.
    fn run_block(&self, pass: &Pass, tiles: &[usize], band: &mut Band, scratch: &mut [f32]) {
        let inputs = pass.sources.iter().map(|source| source.channels).sum();
        let slab_len = self.slab_len(tiles.len(), inputs);
        let (slabs, patch) = scratch.split_at_mut(SLABS * slab_len);
        with_simd!(self.0.arch, |simd| {
            transform_inputs(simd, pass, tiles, patch, &mut slabs[slab_len..], slab_len)
        });
        self.0.multiply_slabs(slabs, slab_len, tiles.len(), inputs);
        with_simd!(self.0.arch, |simd| {
            band.finish(simd, pass, tiles, self.0.bias(), slabs, slab_len)
        });
    }

    /// The most tiles in a block. A tile's slabs take 148 bytes for each channel.
    fn block_size(&self) -> usize {
        match padded(self.0.inputs).max(self.outputs()) {
            // Under 200 KiB. The weights are small too, so a larger block would save little.
            ..128 => ROW_STEP,
            // Up to 670 KiB, to stay in the second-level cache. Wide products take 6 rows at a time.
            128..=256 => 3 * ROW_STEP / 2,
            // No useful block fits, so a large one reads the weights less often.
            _ => 4 * ROW_STEP,
        }
    }

    /// The extra cache line keeps the slabs in different cache sets.
    fn slab_len(&self, tiles: usize, inputs: usize) -> usize {
        tiles * inputs.max(self.outputs()) + CHANNEL_STEP
    }
}

#[inline(always)]
fn transform_inputs<S: Simd>(
    simd: S,
    pass: &Pass,
    tiles: &[usize],
    patch: &mut [f32],
    slabs: &mut [f32],
    slab_len: usize,
) {
    let slabs = vectors_mut(simd, slabs);
    let tiles_across = pass.grid.columns.div_ceil(TILE);
    let mut first = 0;
    for &tile in tiles {
        for source in pass.sources {
            let place = [tile / tiles_across, tile % tiles_across];
            let target = &mut slabs[first..];
            let step = slab_len / S::F32_LANES;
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
    /// Tiles are numbered row by row over the whole image.
    tiles: Range<usize>,
    output: &'a mut [f32],
}

impl Band<'_> {
    /// Transforms a block's products back, and writes its tiles as the pass's ending says.
    #[inline(always)]
    fn finish<S: Simd>(
        &mut self,
        simd: S,
        pass: &Pass,
        tiles: &[usize],
        bias: &[f32],
        slabs: &[f32],
        slab_len: usize,
    ) {
        let grid = pass.grid;
        let bias = vectors(simd, bias);
        let slabs = vectors(simd, slabs);
        let width = bias.len();
        let tiles_across = grid.columns.div_ceil(TILE);
        let output = vectors_mut(simd, self.output);
        let pixels_above = self.first_row * grid.columns;
        let other = match pass.ending {
            Ending::Residual(Some(image)) | Ending::Gate(image) => {
                &vectors(simd, image)[pixels_above * width..]
            }
            _ => &[],
        };
        for (index, &tile) in tiles.iter().enumerate() {
            let (top, left) = (tile / tiles_across * TILE, tile % tiles_across * TILE);
            let (rows, columns) = (TILE.min(grid.rows - top), TILE.min(grid.columns - left));
            for (channel, &bias) in bias.iter().enumerate() {
                let products = &slabs[index * width + channel..];
                let sums = transform_products(simd, products, slab_len / S::F32_LANES);
                let corner = (top * grid.columns + left - pixels_above) * width + channel;
                // Prefetches this channel of the next tile, which is most often the one to the right.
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
