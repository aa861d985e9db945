//! The counting sort that makes each cell's points contiguous.

use std::ops::Range;

use crate::projection::squared_range;
use crate::{Grid, Point};

/// Values that the network takes for a point: x, y, z, intensity, range, and the offset from the
/// mean of its cell.
pub const FEATURES: usize = 8;

/// One frame as a backend sees it: points ordered by cell, and within a cell as they came.
/// A *row* is a position in that order.
#[derive(Debug, Clone)]
pub struct Plan {
    grid: Grid,
    points: Vec<Point>,
    cells: Vec<u32>,
    starts: Vec<u32>,
    rows: Vec<u32>,
    /// For each pixel, its count of points and then its first row.
    counters: Vec<u32>,
}

impl Plan {
    /// A plan of no points.
    pub(crate) fn empty(grid: Grid) -> Self {
        Self {
            grid,
            points: vec![],
            cells: vec![],
            starts: vec![0],
            rows: vec![],
            counters: vec![],
        }
    }

    /// Sorts `points`, each of which lies in the matching entry of `pixels`.
    pub(crate) fn rebuild(&mut self, grid: Grid, points: &[Point], pixels: &[u32]) {
        self.grid = grid;
        self.counters.clear();
        self.counters.resize(grid.pixels(), 0);
        // For now, each point's position within its cell.
        self.rows.clear();
        self.rows.extend(pixels.iter().map(|&pixel| {
            let count = &mut self.counters[pixel as usize];
            *count += 1;
            *count - 1
        }));

        // Writing every pixel and advancing only past occupied ones avoids an unpredictable branch.
        let room = points.len().min(grid.pixels()) + 1;
        self.cells.resize(room, 0);
        self.starts.resize(room, 0);
        let mut occupied = 0;
        let mut total = 0;
        for (pixel, counter) in (0..).zip(&mut self.counters) {
            (self.cells[occupied], self.starts[occupied]) = (pixel, total);
            let count = std::mem::replace(counter, total);
            occupied += usize::from(count > 0);
            total += count;
        }
        self.starts[occupied] = total;
        self.cells.truncate(occupied);
        self.starts.truncate(occupied + 1);

        // Zeroing reads the buffer into cache in order. Without it, the scattered writes below would
        // each miss the cache, which is slower.
        self.points.clear();
        self.points.resize(points.len(), [0.0; 4]);
        for ((point, &pixel), row) in points.iter().zip(pixels).zip(&mut self.rows) {
            *row += self.counters[pixel as usize];
            self.points[*row as usize] = *point;
        }
    }

    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// The points, by row.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The pixel of each occupied cell, ascending.
    pub fn cells(&self) -> &[u32] {
        &self.cells
    }

    /// The first row of each cell, and then the number of rows.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    /// The rows of the cell at this index of [`Plan::cells`].
    #[inline]
    pub fn cell_rows(&self, cell: usize) -> Range<usize> {
        self.starts[cell] as usize..self.starts[cell + 1] as usize
    }

    /// The row of each point of the scan.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// The network's features for the rows of a run of cells, before the input norm.
    pub fn features(&self, cells: Range<usize>) -> impl Iterator<Item = [f32; FEATURES]> {
        cells.flat_map(|cell| {
            let points = &self.points[self.cell_rows(cell)];
            let sum = points.iter().fold([0.0; 3], |sum, p| [0, 1, 2].map(|k| sum[k] + p[k]));
            let mean = sum.map(|total| total / points.len() as f32);
            points.iter().map(move |point @ &[x, y, z, intensity]| {
                let range = squared_range(point).sqrt();
                [x, y, z, intensity, range, x - mean[0], y - mean[1], z - mean[2]]
            })
        })
    }
}
