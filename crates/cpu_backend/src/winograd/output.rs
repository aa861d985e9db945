//! The way back from the Winograd domain, into an image that many tasks write at once.
#![expect(unsafe_code)]

use std::marker::PhantomData;

use frnet_core::Grid;
use pulp::Simd;

use super::Background;
use super::tiles::{self, Tile};
use super::transforms::{self, PATCH, POSITIONS};
use crate::matrix::Lookahead;
use crate::occupancy::TILE;
use crate::simd::{Stepper, Vector, vectors};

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

/// The output of one run. Its methods take that run's tiles.
pub struct Output<'a> {
    grid: Grid,
    channels: usize,
    ending: Ending<'a>,
    image: *mut f32,
    /// The ending's image, or else the output itself. Both hold the whole grid.
    other: *const f32,
    borrowed: PhantomData<&'a mut [f32]>,
}

// SAFETY: a method touches only the pixels of the tiles that it is given, and `TileLists` puts each
// tile of a run in one task.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    pub fn new(grid: Grid, ending: Ending<'a>, channels: usize, image: &'a mut [f32]) -> Self {
        let image = image[..grid.pixels() * channels].as_mut_ptr();
        let other = match ending {
            Ending::Residual(Some(other)) | Ending::Gate(other) => {
                other[..grid.pixels() * channels].as_ptr()
            }
            Ending::HardSwish | Ending::Residual(None) => image,
        };
        Self { grid, channels, ending, image, other, borrowed: PhantomData }
    }

    /// A tile's rows and columns, which are fewer at the image's edge.
    #[inline(always)]
    fn size_of(&self, tile: Tile) -> (usize, usize) {
        assert!(tile.top() < self.grid.rows && tile.left() < self.grid.columns);
        (TILE.min(self.grid.rows - tile.top()), TILE.min(self.grid.columns - tile.left()))
    }

    /// Lists what [`Output::finish`] will touch.
    pub fn list_memory(&self, tiles: &[Tile], lookahead: &mut Lookahead) {
        for (tile, columns) in tiles::runs(tiles) {
            for row in tile.top()..self.grid.rows.min(tile.top() + TILE) {
                let first = row * self.grid.columns + tile.left();
                let values = first * self.channels..(first + columns) * self.channels;
                lookahead.add(self.image, values.clone());
                if self.other != self.image {
                    lookahead.add(self.other, values);
                }
            }
        }
    }

    pub fn copy(&self, tiles: &[Tile], background: &Background) {
        for &tile in tiles {
            let (rows, columns) = self.size_of(tile);
            for row in tile.top()..tile.top() + rows {
                let source = background.at(self.grid, [row, tile.left()], self.channels);
                let first = (row * self.grid.columns + tile.left()) * self.channels;
                let source = &source[..columns * self.channels];
                // SAFETY: this is one row of the tile, cut to the grid.
                unsafe { self.image.add(first).copy_from(source.as_ptr(), source.len()) };
            }
        }
    }

    /// Transforms a block's products back, and writes its tiles as the ending says.
    #[inline(always)]
    pub fn finish<S: Simd>(
        &self,
        simd: S,
        width: usize,
        tiles: &[Tile],
        bias: &[f32],
        slabs: &[f32],
        slab_len: usize,
    ) {
        let bias = &vectors(simd, bias)[..width];
        assert_eq!(width * S::F32_LANES, self.channels);
        let line = self.grid.columns * width;
        let step = slab_len / S::F32_LANES;
        let slabs = &vectors(simd, slabs)[..(POSITIONS - 1) * step + tiles.len() * width];
        for (index, &tile) in tiles.iter().enumerate() {
            let size = self.size_of(tile);
            for (channel, &bias) in bias.iter().enumerate() {
                let products = slabs.as_ptr().wrapping_add(index * width + channel);
                // SAFETY: `slabs` was cut to end at the last position of the last tile.
                let rows = unsafe { transform_columns(simd, products, step) };
                let corner = tile.top() * line + tile.left() * width + channel;
                let bias = Vector(simd, bias);
                // As a constant, a whole tile's size removes the tests of each pixel.
                if size == (TILE, TILE) {
                    self.write(&rows, bias, corner, width, (TILE, TILE));
                } else {
                    self.write(&rows, bias, corner, width, size);
                }
            }
        }
    }

    /// Ends the transform of one channel of a tile, which starts at vector `corner` of the image.
    #[inline(always)]
    fn write<S: Simd>(
        &self,
        half_done: &[[Vector<S>; PATCH]; TILE],
        bias: Vector<S>,
        corner: usize,
        width: usize,
        (rows, columns): (usize, usize),
    ) {
        let simd = bias.0;
        let first = self.image.cast::<S::f32s>().wrapping_add(corner);
        let first_other = self.other.cast::<S::f32s>().wrapping_add(corner);
        let line = self.grid.columns * width;
        let mut values = [[bias; TILE]; TILE];
        // Runs `$body` for each of the tile's pixels that is inside the grid.
        macro_rules! each {
            (|$value:ident, $own:tt, $other:tt| $body:expr) => {{
                let mut lefts = Stepper::new(first, line);
                let mut other_lefts = lefts.restarted(first_other);
                for down in 0..TILE {
                    let (left, other_left) = (lefts.step(), other_lefts.step());
                    for across in 0..TILE {
                        let $value = &mut values[down][across];
                        let $own = left.wrapping_add(across * width);
                        let $other = other_left.wrapping_add(across * width);
                        if down < rows && across < columns {
                            // SAFETY: the pixel is the tile's, and inside the grid.
                            unsafe { $body };
                        }
                    }
                }
            }};
        }
        for down in 0..TILE {
            let sums = transforms::output(half_done[down]);
            for across in 0..TILE {
                values[down][across] = sums[across] + bias;
            }
        }
        match self.ending {
            Ending::HardSwish => {
                return each!(|sum, pixel, _| *pixel = sum.hard_swish().1);
            }
            Ending::Residual(_) => {
                each!(|sum, _, skip| *sum = (*sum + Vector(simd, *skip)).hard_swish());
            }
            Ending::Gate(_) => {
                each!(|sum, t, m| *sum = sum.sigmoid().mul_add(Vector(simd, *m), Vector(simd, *t)));
            }
        }
        // Rows lie a multiple of 4 KiB apart, and so a load would wait for a store to the row above.
        each!(|value, pixel, _| *pixel = value.1);
    }
}

/// The first half of the transform, down each column. Gives the result row by row.
///
/// # Safety
/// `products` must point to a vector for each position, `step` apart.
#[inline(always)]
#[expect(clippy::needless_range_loop)]
unsafe fn transform_columns<S: Simd>(
    simd: S,
    products: *const S::f32s,
    step: usize,
) -> [[Vector<S>; PATCH]; TILE] {
    let zeros = [Vector::splat(simd, 0.0); PATCH];
    let mut rows = [zeros; TILE];
    let mut tops = Stepper::new(products, step);
    for across in 0..PATCH {
        let mut positions = Stepper::new(tops.step(), PATCH * step);
        let mut column = zeros;
        for down in 0..PATCH {
            // SAFETY: as the caller promises.
            column[down].1 = unsafe { *positions.step() };
        }
        let column = transforms::output(column);
        for down in 0..TILE {
            rows[down][across] = column[down];
        }
    }
    rows
}
