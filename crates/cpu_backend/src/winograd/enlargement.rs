//! Bilinear enlargement with aligned corners, merged into the input transform.
//!
//! Both are linear and act on each axis alone. So along an axis, a patch's six transformed values
//! are fixed mixtures of a few pixels of the small image.

use frnet_core::Grid;
use pulp::Simd;

use super::target::Target;
use super::tiles::Tile;
use super::transforms::{self, PATCH};
use crate::occupancy::TILE;
use crate::simd::{Stepper, Vector, opaque, vectors};

/// The most small pixels under a patch's side. It is reached only at twice the size.
const MOST_SPAN: usize = 4;

/// Along one axis, for one tile.
#[derive(Clone, Copy)]
struct Mixture {
    /// Rows or columns of the small image. The last is repeated where the image ends.
    places: [usize; MOST_SPAN],
    /// For each transformed value, the weight of each place.
    weights: [[f32; MOST_SPAN]; PATCH],
}

pub struct Enlargement {
    small: Grid,
    is_double: bool,
    rows: Vec<Mixture>,
    columns: Vec<Mixture>,
}

impl Enlargement {
    /// `grid` is `small` times a power of two, from 2 on.
    pub fn new(small: Grid, grid: Grid) -> Self {
        let along = |from: usize, to: usize| {
            (0..to.div_ceil(TILE)).map(|tile| Mixture::new(tile, from, to)).collect()
        };
        Self {
            small,
            is_double: grid.rows == 2 * small.rows,
            rows: along(small.rows, grid.rows),
            columns: along(small.columns, grid.columns),
        }
    }

    /// `values` has a row for each pixel of the small grid.
    #[inline(always)]
    pub(super) fn transform<S: Simd>(
        &self,
        simd: S,
        values: &[f32],
        channels: usize,
        tiles: &[Tile],
        target: &mut Target,
    ) {
        let width = channels / S::F32_LANES;
        let image = &vectors(simd, values)[..self.small.pixels() * width];
        for (&tile, positions) in tiles.iter().zip(target.tiles(simd, tiles.len(), width)) {
            if self.is_double {
                self.mix::<S, MOST_SPAN>(simd, image, width, tile, positions);
            } else {
                self.mix::<S, { MOST_SPAN - 1 }>(simd, image, width, tile, positions);
            }
        }
    }

    #[inline(always)]
    #[expect(unsafe_code, clippy::needless_range_loop)]
    fn mix<S: Simd, const SPAN: usize>(
        &self,
        simd: S,
        image: &[S::f32s],
        width: usize,
        tile: Tile,
        positions: impl Fn(usize) -> Stepper<S::f32s>,
    ) {
        let line = self.small.columns * width;
        let zeros = [Vector::splat(simd, 0.0); SPAN];
        for channel in 0..width {
            // Found anew for each channel, or the compiler would spread every weight into a vector
            // ahead of the loop, and spill them all.
            let rows = &self.rows[opaque(tile.top() / TILE)];
            let columns = &self.columns[opaque(tile.left() / TILE)];
            let mut lines = [zeros; PATCH];
            for across in 0..SPAN {
                let top = image.as_ptr().wrapping_add(columns.places[across] * width + channel);
                let mut column = zeros;
                for down in 0..SPAN {
                    // SAFETY: every place is inside the small grid, to which `image` was cut.
                    column[down].1 = unsafe { *top.add(rows.places[down] * line) };
                }
                for down in 0..PATCH {
                    lines[down][across] = weighted_sum(&column, &rows.weights[down]);
                }
            }
            let mut positions = positions(channel);
            for down in 0..PATCH {
                for across in 0..PATCH {
                    let value = weighted_sum(&lines[down], &columns.weights[across]);
                    // SAFETY: `Target::tiles` checked that there is room for every position.
                    unsafe { *positions.step() = value.1 };
                }
            }
        }
    }
}

#[inline(always)]
fn weighted_sum<S: Simd, const SPAN: usize>(
    values: &[Vector<S>; SPAN],
    weights: &[f32; MOST_SPAN],
) -> Vector<S> {
    let mut sum = values[0] * Vector::splat(values[0].0, weights[0]);
    for index in 1..SPAN {
        sum = sum.plus(weights[index], values[index]);
    }
    sum
}

impl Mixture {
    fn new(tile: usize, from: usize, to: usize) -> Self {
        // Place `n` of the large image reads `n * (from - 1) / (to - 1)` of the small one.
        let below = |place: usize| place * (from - 1) / (to - 1);
        let fraction = |place: usize| (place * (from - 1) % (to - 1)) as f32 / (to - 1) as f32;
        let first = below((tile * TILE).saturating_sub(1));
        let mut weights = [[0.0; MOST_SPAN]; PATCH];
        for index in 0..MOST_SPAN {
            // What this small pixel gives to each place of the patch. Places outside get nothing.
            let share = |offset: usize| match (tile * TILE + offset).checked_sub(1) {
                Some(place) if place < to && below(place) == first + index => 1.0 - fraction(place),
                Some(place) if place < to && below(place) + 1 == first + index => fraction(place),
                _ => 0.0,
            };
            let shares = std::array::from_fn(|offset| Vector(pulp::Scalar::new(), share(offset)));
            for (row, transformed) in weights.iter_mut().zip(transforms::input(shares)) {
                row[index] = transformed.1;
            }
        }
        Self { places: std::array::from_fn(|index| (first + index).min(from - 1)), weights }
    }
}
