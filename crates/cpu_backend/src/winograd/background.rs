//! A layer's output on a frame without points, which is also its output far from every point.
//!
//! That image is constant but for a margin, which the zero padding reaches. So it is kept on a small
//! grid: the margins, and one tile between them that stands for all the others.

use frnet_core::{Grid, Result};

use crate::buffer::Buffer;
use crate::occupancy::{REACH, TILE};

pub struct Background {
    grid: Grid,
    values: Buffer,
}

impl Background {
    /// The small grid that stands for this one. Its last tiles are cut as short as the full grid's.
    pub fn grid_for(full: Grid) -> Grid {
        let shorten = |size: usize| size.min(2 * REACH + TILE + size % TILE);
        Grid::new(shorten(full.rows), shorten(full.columns))
    }

    /// Keeps the output of a layer that is at most [`REACH`] layers deep, on such a small grid.
    pub fn keep(grid: Grid, image: &[f32]) -> Result<Self> {
        let mut values = Buffer::zeroed(image.len())?;
        values.copy_from_slice(image);
        Ok(Self { grid, values })
    }

    /// The values from a pixel of the full grid on. They hold to the end of that pixel's tile.
    #[inline(always)]
    pub(super) fn at(&self, full: Grid, [row, column]: [usize; 2], channels: usize) -> &[f32] {
        let place = |at: usize, size: usize, small: usize| {
            let in_middle = REACH + at % TILE;
            if at < REACH { at } else { at.saturating_sub(size - small).max(in_middle) }
        };
        let row = place(row, full.rows, self.grid.rows);
        let column = place(column, full.columns, self.grid.columns);
        &self.values[(row * self.grid.columns + column) * channels..]
    }
}
