//! The images that a convolution reads, and their way into the Winograd domain.

use std::hint::select_unpredictable;

use frnet_core::Grid;
use pulp::Simd;

use super::{PATCH, POSITIONS, transforms};
use crate::occupancy::{EMPTY, Occupancy, TILE};
use crate::simd::{Vector, prefetch, vectors, vectors_mut};

/// Rows of `channels` values. Painting and enlarging happen as a tile is read, so neither image
/// ever exists in memory.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub values: &'a [f32],
    pub channels: usize,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// A row for each pixel.
    Dense,
    /// As `Dense`, but only these tiles were computed. The rest, which hold an earlier layer's
    /// values, read as zeros so that they cannot reach a result through rounding.
    Tiles(&'a [bool]),
    /// A row for each occupied pixel, and zeros elsewhere.
    Painted(&'a Occupancy),
    /// A row for each pixel of this smaller grid, enlarged bilinearly with aligned corners.
    Enlarged(Grid),
}

impl Source<'_> {
    /// Transforms the patch around a tile. Position `n` goes to `transformed[n * step..]`.
    #[inline(always)]
    pub fn transform<S: Simd>(
        &self,
        simd: S,
        grid: Grid,
        tile: [usize; 2],
        scratch: &mut [f32],
        transformed: &mut [S::f32s],
        step: usize,
    ) {
        let width = self.channels / S::F32_LANES;
        let [top, left] = [(tile[0] * TILE).wrapping_sub(1), (tile[1] * TILE).wrapping_sub(1)];
        let mut values = vectors(simd, self.values);
        let is_inside = (1..grid.rows.saturating_sub(TILE)).contains(&(tile[0] * TILE))
            && (1..grid.columns.saturating_sub(TILE)).contains(&(tile[1] * TILE));
        let mut row_length = grid.columns * width;
        let neighbours_are_done = |done: &[bool]| {
            let across = grid.columns.div_ceil(TILE);
            (tile[0] - 1..=tile[0] + 1)
                .all(|row| done[row * across + tile[1] - 1..][..3] == [true; 3])
        };
        // A patch that lies whole in memory is read in place. Any other is first put in scratch.
        let first = match self.kind {
            Kind::Dense if is_inside => (top * grid.columns + left) * width,
            Kind::Tiles(done) if is_inside && neighbours_are_done(done) => {
                (top * grid.columns + left) * width
            }
            _ => {
                let patch = vectors_mut(simd, scratch);
                match self.kind {
                    Kind::Enlarged(small) => self.enlarge(simd, small, grid, [top, left], patch),
                    _ => self.gather(simd, grid, [top, left], patch),
                }
                (values, row_length) = (patch, PATCH * width);
                0
            }
        };
        transform_patch(simd, &values[first..], row_length, width, transformed, step);
    }

    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, grid: Grid, corner: [usize; 2], patch: &mut [S::f32s]) {
        let values = vectors(simd, self.values);
        let width = self.channels / S::F32_LANES;
        let zero = simd.splat_f32s(0.0);
        let tiles_across = grid.columns.div_ceil(TILE);
        for down in 0..PATCH {
            for across in 0..PATCH {
                let (row, column) = (corner[0].wrapping_add(down), corner[1].wrapping_add(across));
                let pixel = row.wrapping_mul(grid.columns).wrapping_add(column);
                let place = match self.kind {
                    _ if row >= grid.rows || column >= grid.columns => EMPTY,
                    Kind::Painted(occupancy) => occupancy.rank_of_pixel[pixel],
                    Kind::Tiles(done) if !done[row / TILE * tiles_across + column / TILE] => EMPTY,
                    _ => pixel as u32,
                };
                let first = select_unpredictable(place == EMPTY, 0, place as usize * width);
                let target = &mut patch[(down * PATCH + across) * width..][..width];
                for (target, value) in target.iter_mut().zip(&values[first..][..width]) {
                    *target = *select_unpredictable(place == EMPTY, &zero, value);
                }
            }
        }
    }

    #[inline(always)]
    fn enlarge<S: Simd>(
        &self,
        simd: S,
        small: Grid,
        grid: Grid,
        corner: [usize; 2],
        patch: &mut [S::f32s],
    ) {
        let values = vectors(simd, self.values);
        let width = self.channels / S::F32_LANES;
        let rows = neighbours(corner[0], small.rows, grid.rows, small.columns * width);
        let columns = neighbours(corner[1], small.columns, grid.columns, width);
        // A line of the small image, blended between two rows; it follows the patch in scratch.
        let (patch, line) = patch.split_at_mut(POSITIONS * width);
        let first = columns[1][0].0.min(columns[0][0].0);
        let span = columns.iter().map(|pair| pair[1].0).fold(0, usize::max) + width - first;
        let line = &mut line[..span];
        for (down, [above, below]) in rows.into_iter().enumerate() {
            let pair = [&values[above.0 + first..][..span], &values[below.0 + first..][..span]];
            blend(simd, pair, [above.1, below.1], line);
            for (across, [left, right]) in columns.into_iter().enumerate() {
                let pair = [&line[left.0 - first..][..width], &line[right.0 - first..][..width]];
                let target = &mut patch[(down * PATCH + across) * width..][..width];
                blend(simd, pair, [left.1, right.1], target);
            }
        }
    }
}

/// Scratch values that [`Source::transform`] needs: a patch, and one line of a smaller image,
/// which spans at most one pixel more than a patch's side.
pub fn scratch_values(channels: usize) -> usize {
    (POSITIONS + PATCH + 1) * channels
}

/// For each of a patch's places along one axis, two offsets into the small image and their
/// weights, which are zero outside the image.
#[inline(always)]
fn neighbours(first: usize, from: usize, to: usize, step: usize) -> [[(usize, f32); 2]; PATCH] {
    let scale = (from - 1) as f64 / (to - 1).max(1) as f64;
    let mut all = [[(0, 0.0); 2]; PATCH];
    for (offset, pair) in all.iter_mut().enumerate() {
        let place = first.wrapping_add(offset) as i32;
        let nearest = place.clamp(0, to as i32 - 1);
        let position = f64::from(nearest) * scale;
        let inside = f32::from(place == nearest);
        let low = position as u32;
        let fraction = (position - f64::from(low)) as f32;
        let (low, high) = (low as usize, (low as usize + 1).min(from - 1));
        *pair = [(low * step, inside * (1.0 - fraction)), (high * step, inside * fraction)];
    }
    all
}

#[inline(always)]
fn blend<S: Simd>(simd: S, pair: [&[S::f32s]; 2], weights: [f32; 2], target: &mut [S::f32s]) {
    for ((target, &a), &b) in target.iter_mut().zip(pair[0]).zip(pair[1]) {
        let first = Vector(simd, a) * Vector::splat(simd, weights[0]);
        *target = first.plus(weights[1], Vector(simd, b)).1;
    }
}

#[inline(always)]
#[expect(unsafe_code, clippy::needless_range_loop)]
fn transform_patch<S: Simd>(
    simd: S,
    patch: &[S::f32s],
    row_length: usize,
    width: usize,
    transformed: &mut [S::f32s],
    step: usize,
) {
    let patch = patch[..(PATCH - 1) * row_length + PATCH * width].as_ptr();
    let transformed = transformed[..(POSITIONS - 1) * step + width].as_mut_ptr();
    let zeros = [Vector::splat(simd, 0.0); PATCH];
    for channel in 0..width {
        let mut rows = [zeros; PATCH];
        for down in 0..PATCH {
            let mut row = zeros;
            for across in 0..PATCH {
                // SAFETY: `patch` was cut to end at the last channel of the last pixel.
                row[across].1 = unsafe { *patch.add(down * row_length + across * width + channel) };
            }
            // Prefetches the pixels of this row that the tile after the next will be first to read.
            for across in PATCH + TILE..PATCH + 2 * TILE {
                prefetch(patch.wrapping_add(down * row_length + across * width + channel));
            }
            rows[down] = transforms::input(row);
        }
        for across in 0..PATCH {
            let mut column = zeros;
            for down in 0..PATCH {
                column[down] = rows[down][across];
            }
            let column = transforms::input(column);
            for down in 0..PATCH {
                let at = (down * PATCH + across) * step + channel;
                // SAFETY: `transformed` was cut to end at the last channel of the last position.
                unsafe { *transformed.add(at) = column[down].1 };
            }
        }
    }
}
