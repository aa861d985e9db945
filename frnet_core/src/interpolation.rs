//! Autoware's gap filling: a new point between the two neighbours of each one-pixel gap, in fp16.

use crate::projection::{BLOCK, is_usable, squared_range, vectorized};
use crate::{Grid, Point};

/// The farthest point in each pixel of the interpolation grid.
#[derive(Debug, Clone, Default)]
pub(crate) struct RangeImage {
    columns: usize,
    /// One bit a pixel. Only this is cleared between frames, and gaps are found 64 at a time.
    occupied: Vec<u64>,
    /// Index into the points, for occupied pixels.
    holders: Vec<u32>,
}

/// The nearest fp16 value, with ties to even. Unlike a conversion there and back, this vectorises.
#[inline(always)]
fn in_fp16(value: f32) -> f32 {
    const LEAST_NORMAL: u32 = (127 - 14) << 23;
    const OVERFLOWS: f32 = 65_520.0;
    // A sum with a number 2^13 times as large keeps just the 11 bits that fp16 has.
    let rounder = f32::from_bits((value.to_bits() & 0x7f80_0000).max(LEAST_NORMAL) + (13 << 23));
    let size = value.abs();
    (if size < OVERFLOWS { (size + rounder) - rounder } else { f32::INFINITY }).copysign(value)
}

/// A pixel's index in `holders`, which has a cache line (16 values) of padding after every 1,024.
/// Without it, rows of a power-of-two length would put a column's pixels in one cache set.
#[inline]
fn skewed(pixel: usize) -> usize {
    pixel + (pixel >> 10) * 16
}

impl RangeImage {
    pub(crate) fn reset(&mut self, grid: Grid) {
        self.columns = grid.columns;
        self.occupied.clear();
        self.occupied.resize(grid.pixels().div_ceil(64), 0);
        self.holders.resize(skewed(grid.pixels()), 0);
    }

    /// Adds the last `pixels.len()` points, each to its pixel. Of two at the same distance, the
    /// earlier one stays.
    pub(crate) fn add(&mut self, points: &[Point], pixels: &[u32]) {
        let first = points.len() - pixels.len();
        let distance = |index: usize| squared_range(&points[index].map(in_fp16));
        for (index, &pixel) in (first..).zip(pixels) {
            let word = &mut self.occupied[pixel as usize / 64];
            let bit = 1 << (pixel % 64);
            let holder = &mut self.holders[skewed(pixel as usize)];
            if *word & bit == 0 || distance(index) > distance(*holder as usize) {
                *holder = index as u32;
            }
            *word |= bit;
        }
    }

    /// Appends the new points, row by row.
    pub(crate) fn fill_gaps(&self, points: &mut Vec<Point>) {
        let mut sides = [[[0.0; 4]; BLOCK]; 2];
        let mut pending = 0;
        let mut row_start = 0;
        for (index, &word) in self.occupied.iter().enumerate() {
            let before = index.checked_sub(1).map_or(0, |previous| self.occupied[previous] >> 63);
            let after = self.occupied.get(index + 1).map_or(0, |next| next << 63);
            // Empty pixels with both neighbours occupied.
            let mut gaps = !word & (word << 1 | before) & (word >> 1 | after);
            while gaps != 0 {
                let pixel = index * 64 + gaps.trailing_zeros() as usize;
                gaps &= gaps - 1;
                while pixel >= row_start + self.columns {
                    row_start += self.columns;
                }
                // A pixel at either end of a row has only one neighbour in that row.
                if pixel != row_start && pixel + 1 != row_start + self.columns {
                    sides[0][pending] = points[self.holders[skewed(pixel - 1)] as usize];
                    sides[1][pending] = points[self.holders[skewed(pixel + 1)] as usize];
                    pending += 1;
                }
            }
            // The next word's gaps might not fit, or there is no next word.
            if pending + 64 > BLOCK || index + 1 == self.occupied.len() {
                let [left, right] = &mut sides;
                append_midpoints(&mut left[..pending], &right[..pending], points);
                pending = 0;
            }
        }
    }
}

/// Each sum is rounded to fp16 before it is halved; a point that overflows is discarded.
fn append_midpoints(left: &mut [Point], right: &[Point], points: &mut Vec<Point>) {
    let all_usable = vectorized(
        #[inline(always)]
        || {
            for (left, &right) in left.as_flattened_mut().iter_mut().zip(right.as_flattened()) {
                *left = in_fp16(in_fp16(*left) + in_fp16(right)) * 0.5;
            }
            left.iter().fold(true, |all, point| all & is_usable(point))
        },
    );
    if all_usable {
        points.extend_from_slice(left);
    } else {
        points.extend(left.iter().copied().filter(is_usable));
    }
}

#[cfg(test)]
mod tests {
    use half::f16;

    #[test]
    fn rounding_is_fp16s_at_and_around_every_tie() {
        // A tie has nothing in its low 12 bits, in fp16's subnormal range too.
        for bits in
            (0..=u32::MAX).step_by(1 << 12).flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1])
        {
            let value = f32::from_bits(bits);
            if !value.is_nan() {
                assert_eq!(
                    super::in_fp16(value).to_bits(),
                    f16::from_f32(value).to_f32().to_bits()
                );
            }
        }
    }
}
