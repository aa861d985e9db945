//! Divides the points of a list of cells into tasks, and a task into blocks that fit in cache.

use std::ops::Range;

use frnet_core::Plan;

use crate::matrix::ROW_STEP;

pub const BLOCK_ROWS: usize = 8 * ROW_STEP;
/// The most cells in a task.
pub const TASK_CELLS: usize = 4 * BLOCK_ROWS;
const TASK_ROWS: usize = 16 * BLOCK_ROWS;

/// Cuts `cells` into runs of about equal work. Each is given with its number of rows.
pub fn tasks(plan: &Plan, cells: &[u32]) -> Vec<(Range<usize>, usize)> {
    let (mut runs, mut first, mut rows) = (vec![], 0, 0);
    for (index, &cell) in cells.iter().enumerate() {
        rows += plan.cell_rows(cell as usize).len();
        if rows >= TASK_ROWS || index + 1 == cells.len().min(first + TASK_CELLS) {
            runs.push((first..index + 1, rows));
            (first, rows) = (index + 1, 0);
        }
    }
    runs
}

/// Up to [`BLOCK_ROWS`] points. Each slice has an entry for each.
pub struct Block<'a> {
    pub rows: &'a [u32],
    pub cells: &'a [u32],
    /// The cell's position in the task's list.
    pub places: &'a [u32],
}

pub fn for_each_block(plan: &Plan, listed: &[u32], mut work: impl FnMut(&Block)) {
    let [mut rows, mut cells, mut places] = [[0; BLOCK_ROWS]; 3];
    let mut count = 0;
    for (place, &cell) in (0..).zip(listed) {
        for row in plan.cell_rows(cell as usize) {
            (rows[count], cells[count], places[count]) = (row as u32, cell, place);
            count += 1;
            if count == BLOCK_ROWS {
                work(&Block { rows: &rows, cells: &cells, places: &places });
                count = 0;
            }
        }
    }
    if count > 0 {
        work(&Block { rows: &rows[..count], cells: &cells[..count], places: &places[..count] });
    }
}
