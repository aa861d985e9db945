//! Autoware's gap filling: a new point between the two neighbours of each one-pixel gap, in fp16.

use half::{f16, slice::HalfFloatSliceExt};

use crate::projection::{BLOCK, is_usable, squared_range};
use crate::{Grid, Point};

/// The farthest point in each pixel of the interpolation grid.
#[derive(Debug, Default)]
pub(crate) struct RangeImage {
    columns: usize,
    /// One bit a pixel. Only this is cleared between frames, and gaps are found 64 at a time.
    occupied: Vec<u64>,
    /// Index into `halves`, for occupied pixels.
    holders: Vec<u32>,
    halves: Vec<[f16; 4]>,
}

fn widened(halves: &[f16; 4]) -> Point {
    let mut point = [0.0; 4];
    halves.convert_to_f32_slice(&mut point);
    point
}

/// Skews rows, whose power-of-two length would put a column's pixels in one cache set.
#[inline]
fn slot(pixel: usize) -> usize {
    pixel + (pixel >> 10) * 16
}

impl RangeImage {
    pub(crate) fn reset(&mut self, grid: Grid) {
        self.columns = grid.columns;
        self.occupied.clear();
        self.occupied.resize(grid.pixels().div_ceil(64), 0);
        self.holders.resize(slot(grid.pixels()), 0);
        self.halves.clear();
    }

    /// Adds the next points. An equal distance does not displace a pixel's holder.
    pub(crate) fn add(&mut self, points: &[Point], pixels: &[u32]) {
        let first = self.halves.len();
        self.halves.resize(first + points.len(), [f16::ZERO; 4]);
        self.halves[first..].as_flattened_mut().convert_from_f32_slice(points.as_flattened());
        let distance = |index: usize| squared_range(&widened(&self.halves[index]));
        for (index, &pixel) in (first..).zip(pixels) {
            let (word, bit) = (&mut self.occupied[pixel as usize / 64], 1 << (pixel % 64));
            let holder = &mut self.holders[slot(pixel as usize)];
            if *word & bit == 0 || distance(index) > distance(*holder as usize) {
                *holder = index as u32;
            }
            *word |= bit;
        }
    }

    /// Appends the new points, row by row.
    pub(crate) fn fill_gaps(&self, points: &mut Vec<Point>) {
        let mut sides = [[[f16::ZERO; 4]; BLOCK]; 2];
        let (mut pending, mut row_start) = (0, 0);
        for (index, &word) in self.occupied.iter().enumerate() {
            let before = index.checked_sub(1).map_or(0, |previous| self.occupied[previous] >> 63);
            let after = self.occupied.get(index + 1).map_or(0, |next| next << 63);
            let mut gaps = !word & (word << 1 | before) & (word >> 1 | after);
            while gaps != 0 {
                let pixel = index * 64 + gaps.trailing_zeros() as usize;
                gaps &= gaps - 1;
                while pixel >= row_start + self.columns {
                    row_start += self.columns;
                }
                if pixel != row_start && pixel + 1 != row_start + self.columns {
                    sides[0][pending] = self.halves[self.holders[slot(pixel - 1)] as usize];
                    sides[1][pending] = self.halves[self.holders[slot(pixel + 1)] as usize];
                    pending += 1;
                }
            }
            if pending + 64 > BLOCK || index + 1 == self.occupied.len() {
                append_midpoints(&sides[0][..pending], &sides[1][..pending], points);
                pending = 0;
            }
        }
    }
}

/// Each sum is rounded to fp16 before it is halved; a point that overflows is discarded.
fn append_midpoints(left: &[[f16; 4]], right: &[[f16; 4]], points: &mut Vec<Point>) {
    let values = 4 * left.len();
    let (mut sums, mut others) = ([0.0; 4 * BLOCK], [0.0; 4 * BLOCK]);
    let mut rounded = [f16::ZERO; 4 * BLOCK];
    let (sums, others, rounded) =
        (&mut sums[..values], &mut others[..values], &mut rounded[..values]);
    left.as_flattened().convert_to_f32_slice(sums);
    right.as_flattened().convert_to_f32_slice(others);
    sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += *other);
    rounded.convert_from_f32_slice(sums);
    rounded.convert_to_f32_slice(sums);
    points.extend(
        sums.as_chunks().0.iter().map(|sum: &Point| sum.map(|v| v * 0.5)).filter(is_usable),
    );
}
