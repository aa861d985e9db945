//! Divides the points of a list of cells into tasks, and a task into blocks that fit in cache.

use std::ops::Range;

use frnet_core::Plan;

use crate::matrix::ROW_STEP;

/// Points that go through a chain of layers together. More would share each reading of the
/// weights, but the chain's buffers must stay in the second-level cache: at the released model's
/// widest, 256 channels, each of up to seven takes 96 KiB.
pub const BLOCK_ROWS: usize = 8 * ROW_STEP;
/// The most cells in a task, which bounds the scratch memory for their maxima.
pub const TASK_CELLS: usize = 4 * BLOCK_ROWS;
/// A task ends with the cell that brings it to this many points. A sweep then makes about a hundred
/// tasks, which threads share evenly, and few blocks are a task's short last one.
const TASK_ROWS: usize = 16 * BLOCK_ROWS;

/// A run of a list of cells.
pub struct Task {
    /// Positions in the list.
    pub cells: Range<usize>,
    /// How many points those cells hold.
    pub points: usize,
}

/// Cuts `cells` into runs of about equal work.
pub fn tasks(plan: &Plan, cells: &[u32]) -> Vec<Task> {
    let mut tasks = vec![];
    let mut first = 0;
    let mut points = 0;
    for (end, &cell) in (1..).zip(cells) {
        points += plan.cell_rows(cell as usize).len();
        if points >= TASK_ROWS || end - first == TASK_CELLS || end == cells.len() {
            tasks.push(Task { cells: first..end, points });
            first = end;
            points = 0;
        }
    }
    tasks
}

/// Up to [`BLOCK_ROWS`] points. Each slice has an entry for each point.
pub struct Block<'a> {
    /// The point's row in the plan.
    pub rows: &'a [u32],
    /// Its cell's index in the plan.
    pub cells: &'a [u32],
    /// Its cell's position in the task's list.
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
