//! Which pixels of a level hold points. A pixel's *rank* is its position among those, ascending.

use frnet_core::Grid;

/// The side of a Winograd tile, in pixels.
pub const TILE: usize = 4;
/// The rank of a pixel without points.
pub const EMPTY: u32 = u32::MAX;
/// Distances up to this many pixels are measured. It covers the released graph's 13 convolutions
/// before the first halving.
pub const REACH: usize = 4 * TILE;
/// A distance beyond [`REACH`]. It leaves room to add to it.
const FAR: u8 = 100;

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
    /// For each tile, how many 3 x 3 layers it takes for an occupied pixel to affect it: 0 if it
    /// holds one, 1 if one is next to it, and so on up to [`REACH`].
    pub distance_of_tile: Vec<u8>,
    /// For each row of pixels and column of tiles, that distance along the row alone.
    distance_in_row: Vec<u8>,
}

impl Occupancy {
    /// For the ascending `cells` of the full grid, at a stride of `1 << shift`.
    pub fn rebuild(&mut self, full: Grid, cells: &[u32], shift: usize) {
        let grid = full.reduced(1 << shift);
        // To save memory, `rank_of_cell` first holds each cell's pixel, and `rank_of_pixel` each
        // pixel's last cell. `rank_pixels` and the last loop replace them with ranks.
        self.rank_of_cell.clear();
        for (row, first, cells) in by_row(full, cells) {
            let first_pixel = ((row >> shift) * grid.columns) as u32;
            let pixels = cells.iter().map(|cell| first_pixel + ((cell - first) >> shift));
            self.rank_of_cell.extend(pixels);
        }
        reset(&mut self.rank_of_pixel, grid.pixels(), EMPTY);
        for (cell, &pixel) in (0..).zip(&self.rank_of_cell) {
            self.rank_of_pixel[pixel as usize] = cell;
        }
        self.rank_pixels(shift);
        for entry in &mut self.rank_of_cell {
            *entry = self.rank_of_pixel[*entry as usize];
        }
        self.measure_along_rows(grid);
        self.measure_tiles(grid);
    }

    fn rank_pixels(&mut self, shift: usize) {
        self.pixels.clear();
        self.winners.clear();
        if shift == 0 {
            // Each cell is a pixel, so its index is its rank already.
            self.pixels.extend(&self.rank_of_cell);
            return self.winners.extend(0..self.rank_of_cell.len() as u32);
        }
        for (pixel, entry) in (0..).zip(&mut self.rank_of_pixel) {
            if *entry != EMPTY {
                self.winners.push(std::mem::replace(entry, self.pixels.len() as u32));
                self.pixels.push(pixel);
            }
        }
    }

    fn measure_along_rows(&mut self, grid: Grid) {
        let tiles_across = grid.columns.div_ceil(TILE);
        reset(&mut self.distance_in_row, grid.rows * tiles_across, FAR);
        // For each tile, the empty pixels of this row at its left edge, and at its right.
        let [mut left_gaps, mut right_gaps] = [vec![], vec![]];
        for (row, first, pixels) in by_row(grid, &self.pixels) {
            reset(&mut left_gaps, tiles_across, FAR);
            reset(&mut right_gaps, tiles_across, FAR);
            let distances = &mut self.distance_in_row[row * tiles_across..][..tiles_across];
            for column in pixels.iter().map(|pixel| (pixel - first) as usize) {
                let (tile, within) = (column / TILE, (column % TILE) as u8);
                left_gaps[tile] = left_gaps[tile].min(within);
                right_gaps[tile] = TILE as u8 - 1 - within;
                distances[tile] = 0;
            }
            for apart in 1..tiles_across.min(REACH / TILE + 1) {
                let between = ((apart - 1) * TILE + 1) as u8;
                lower(distances, &left_gaps[apart..], |gap| gap + between);
                lower(&mut distances[apart..], &right_gaps, |gap| gap + between);
            }
        }
    }

    fn measure_tiles(&mut self, grid: Grid) {
        let tiles = grid.reduced(TILE);
        reset(&mut self.distance_of_tile, tiles.pixels(), FAR);
        for (tile_row, distances) in self.distance_of_tile.chunks_mut(tiles.columns).enumerate() {
            let (top, bottom) = (tile_row * TILE, tile_row * TILE + TILE - 1);
            for row in top.saturating_sub(REACH)..grid.rows.min(bottom + REACH + 1) {
                let rows_away = (top.saturating_sub(row) + row.saturating_sub(bottom)) as u8;
                let in_row = &self.distance_in_row[row * tiles.columns..];
                lower(distances, in_row, |columns_away| columns_away.max(rows_away));
            }
        }
    }
}

/// Cuts ascending pixels by row, and gives each row's number and first pixel with them.
fn by_row(grid: Grid, mut pixels: &[u32]) -> impl Iterator<Item = (usize, u32, &[u32])> {
    (0..grid.rows).map(move |row| {
        let first = (row * grid.columns) as u32;
        let own;
        (own, pixels) =
            pixels.split_at(pixels.partition_point(|&pixel| pixel - first < grid.columns as u32));
        (row, first, own)
    })
}

/// Lowers each distance to what the matching entry of `others` gives, if that is less.
fn lower(distances: &mut [u8], others: &[u8], distance: impl Fn(u8) -> u8) {
    for (least, &other) in distances.iter_mut().zip(others) {
        *least = distance(other).min(*least);
    }
}

fn reset<T: Copy>(values: &mut Vec<T>, length: usize, value: T) {
    values.clear();
    values.resize(length, value);
}

#[cfg(test)]
mod tests {
    use frnet_core::testing::seeded_plan;

    use super::*;

    #[test]
    fn a_tiles_distance_is_that_of_the_nearest_occupied_pixel() {
        let grid = Grid::new(70, 133);
        let mut occupancy = Occupancy::default();
        for (seed, cells) in (1..).zip([1, 3, 10, 40, 2000]) {
            let plan = seeded_plan(grid, 2 * cells, cells, seed);
            occupancy.rebuild(grid, plan.cells(), 0);
            let tiles_across = grid.columns.div_ceil(TILE);
            let apart = |tile: usize, at: usize| {
                (tile * TILE).saturating_sub(at) + at.saturating_sub(tile * TILE + TILE - 1)
            };
            for (tile, &found) in occupancy.distance_of_tile.iter().enumerate() {
                let distances = plan.cells().iter().map(|&cell| {
                    let (row, column) =
                        (cell as usize / grid.columns, cell as usize % grid.columns);
                    apart(tile / tiles_across, row).max(apart(tile % tiles_across, column))
                });
                let expected = distances.fold(REACH + 1, usize::min);
                assert_eq!(usize::from(found).min(REACH + 1), expected, "tile {tile}, seed {seed}");
            }
        }
    }
}
