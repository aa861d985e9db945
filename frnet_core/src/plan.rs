//! The counting sort that makes each cell's points contiguous.

use std::ops::Range;

use crate::cache::{prefetch, row_slots};
use crate::projection::{squared_range, vectorized};
use crate::{Grid, Point};

/// Values that the network takes for a point: x, y, z, intensity, range, and the offset from the
/// mean of its cell.
pub const FEATURES: usize = 8;

/// Counters that are tested at once, as the bits of a word.
const RUN: usize = u32::BITS as usize;

/// One frame as a backend sees it: points ordered by cell, and within a cell as they came.
/// A *row* is a position in that order.
#[derive(Debug, Clone)]
pub struct Plan {
    grid: Grid,
    points: Vec<Point>,
    cells: Vec<u32>,
    starts: Vec<u32>,
    rows: Vec<u32>,
    sources: Vec<u32>,
    /// For each [slot](row_slots), its count of points and then its next free row.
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
            sources: vec![],
            counters: vec![],
        }
    }

    /// Sorts `points`, each of which lies in the matching [slot](row_slots). It takes the buffer of
    /// `slots`, and leaves another.
    pub(crate) fn rebuild(&mut self, grid: Grid, points: &[Point], slots: &mut Vec<u32>) {
        self.grid = grid;
        std::mem::swap(&mut self.rows, slots);
        self.count_points();
        self.list_cells();
        self.assign_rows();
        self.gather(points);
    }

    fn count_points(&mut self) {
        self.counters.clear();
        self.counters.resize(self.grid.rows * row_slots(self.grid) + RUN, 0);
        let counters = &mut self.counters[..];
        for &slot in &self.rows {
            counters[slot as usize] += 1;
        }
    }

    /// Turns each occupied slot's count into its first row.
    fn list_cells(&mut self) {
        let Self { grid, cells, starts, counters, .. } = self;
        let room = self.rows.len().min(grid.pixels());
        cells.resize(room, 0);
        starts.resize(room, 0);
        let mut entries = cells.iter_mut().zip(starts.iter_mut());
        let mut total = 0;
        vectorized(
            #[inline(always)]
            || {
                for row in 0..grid.rows {
                    for column in (0..grid.columns).step_by(RUN) {
                        let run = &mut counters[row * row_slots(*grid) + column..][..RUN];
                        let mut bits =
                            (0..RUN).fold(0, |bits, k| bits | u32::from(run[k] > 0) << k);
                        bits &= u32::MAX >> (column + RUN).saturating_sub(grid.columns);
                        for (cell, start) in entries.by_ref().take(bits.count_ones() as usize) {
                            let offset = bits.trailing_zeros() as usize % RUN;
                            bits &= bits - 1;
                            *cell = (row * grid.columns + column + offset) as u32;
                            *start = total;
                            total += std::mem::replace(&mut run[offset], total);
                        }
                    }
                }
            },
        );
        let occupied = room - entries.len();
        cells.truncate(occupied);
        starts.truncate(occupied);
        starts.push(total);
    }

    /// Turns each point's slot into its row.
    fn assign_rows(&mut self) {
        self.sources.clear();
        self.sources.resize(self.rows.len(), 0);
        let counters = &mut self.counters[..];
        let sources = &mut self.sources[..];
        for (source, entry) in self.rows.iter_mut().enumerate() {
            let next = &mut counters[*entry as usize];
            *entry = *next;
            *next += 1;
            sources[*entry as usize] = source as u32;
        }
    }

    /// Reading out of order is faster than writing so, and needs no pass to zero the buffer.
    fn gather(&mut self, points: &[Point]) {
        const AHEAD: usize = 48;
        let sources = &self.sources[..];
        self.points.clear();
        self.points.extend(sources.iter().enumerate().map(|(row, &source)| {
            prefetch(points, sources.get(row + AHEAD).map_or(0, |&later| later as usize));
            points[source as usize]
        }));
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

    /// The point of the scan in each row.
    pub fn sources(&self) -> &[u32] {
        &self.sources
    }

    /// The network's features for the rows of a run of cells, before the input norm.
    pub fn features(&self, cells: Range<usize>) -> impl Iterator<Item = [f32; FEATURES]> {
        cells.flat_map(move |cell| {
            let mean = self.cell_mean(cell);
            self.cell_rows(cell).map(move |row| self.row_features(row, mean))
        })
    }

    /// The mean position of a cell's points.
    #[inline]
    pub fn cell_mean(&self, cell: usize) -> [f32; 3] {
        let points = &self.points[self.cell_rows(cell)];
        let sum = points.iter().fold([0.0; 3], |sum, p| [0, 1, 2].map(|k| sum[k] + p[k]));
        sum.map(|total| total / points.len() as f32)
    }

    /// One row of [`Plan::features`], given its cell's mean.
    #[inline]
    pub fn row_features(&self, row: usize, mean: [f32; 3]) -> [f32; FEATURES] {
        let point @ [x, y, z, intensity] = self.points[row];
        let range = squared_range(&point).sqrt();
        [x, y, z, intensity, range, x - mean[0], y - mean[1], z - mean[2]]
    }
}
