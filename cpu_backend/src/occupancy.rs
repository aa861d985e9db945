//! Which pixels of a level hold points. A pixel's *rank* is its position among those, ascending.

use frnet_core::{Grid, Plan};

/// The side of a Winograd tile, in pixels.
pub const TILE: usize = 4;
/// The rank of a pixel without points.
pub const EMPTY: u32 = u32::MAX;

#[derive(Default)]
pub struct Occupancy {
    /// For each pixel, its rank or [`EMPTY`].
    pub rank_of_pixel: Vec<u32>,
    /// For each cell of the plan, the rank of its pixel.
    pub rank_of_cell: Vec<u32>,
    /// For each rank, its pixel.
    pub pixels: Vec<u32>,
    /// For each rank, the last of its cells, which is the one that gets painted.
    pub winners: Vec<u32>,
    /// For each tile, whether it has an occupied pixel.
    pub occupied_tiles: Vec<bool>,
    /// For each tile, whether an occupied pixel lies in it or next to it.
    pub near_tiles: Vec<bool>,
}

impl Occupancy {
    /// For a stride of `1 << shift`.
    pub fn rebuild(&mut self, plan: &Plan, shift: usize) {
        let grid = plan.grid().reduced(1 << shift);
        let columns = plan.grid().columns as u32;
        // To save memory, `rank_of_cell` first holds each cell's pixel, and `rank_of_pixel` each
        // pixel's last cell. The last two loops replace them with ranks.
        self.rank_of_cell.clear();
        let pixel_of = |&cell: &u32| {
            ((cell / columns) >> shift) * grid.columns as u32 + ((cell % columns) >> shift)
        };
        self.rank_of_cell.extend(plan.cells().iter().map(pixel_of));
        reset(&mut self.rank_of_pixel, grid.pixels(), EMPTY);
        for (cell, &pixel) in (0..).zip(&self.rank_of_cell) {
            self.rank_of_pixel[pixel as usize] = cell;
        }
        self.pixels.clear();
        self.winners.clear();
        for (pixel, entry) in (0..).zip(&mut self.rank_of_pixel) {
            if *entry != EMPTY {
                self.winners.push(std::mem::replace(entry, self.pixels.len() as u32));
                self.pixels.push(pixel);
            }
        }
        for entry in &mut self.rank_of_cell {
            *entry = self.rank_of_pixel[*entry as usize];
        }
        self.mark_tiles(grid);
    }

    fn mark_tiles(&mut self, grid: Grid) {
        let tiles = grid.reduced(TILE);
        reset(&mut self.occupied_tiles, tiles.pixels(), false);
        reset(&mut self.near_tiles, tiles.pixels(), false);
        // A 3 x 3 neighbourhood is smaller than a tile, so its corners find every tile it touches.
        let around = |at: usize, size: usize| [at.saturating_sub(1), (at + 1).min(size - 1)];
        for &pixel in &self.pixels {
            let (row, column) = (pixel as usize / grid.columns, pixel as usize % grid.columns);
            self.occupied_tiles[row / TILE * tiles.columns + column / TILE] = true;
            for row in around(row, grid.rows) {
                for column in around(column, grid.columns) {
                    self.near_tiles[row / TILE * tiles.columns + column / TILE] = true;
                }
            }
        }
    }
}

fn reset<T: Copy>(values: &mut Vec<T>, length: usize, value: T) {
    values.clear();
    values.resize(length, value);
}
