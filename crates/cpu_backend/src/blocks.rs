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
/// The most points at which a task ends, so that few blocks are a task's short last one.
const TASK_ROWS: usize = 16 * BLOCK_ROWS;
/// Tasks for each thread, where there are enough points, so that the last leave few threads idle.
const TASKS_PER_THREAD: usize = 16;

/// A run of a list of cells.
pub struct Task {
    /// Positions in the list.
    pub cells: Range<usize>,
    /// How many points those cells hold.
    pub points: usize,
}

/// Cuts `cells` into runs of about equal work.
pub fn tasks(plan: &Plan, cells: &[u32], threads: usize) -> Vec<Task> {
    let likely_points = cells.len() * plan.points().len() / plan.cells().len().max(1);
    let enough = (likely_points / (threads * TASKS_PER_THREAD)).clamp(BLOCK_ROWS, TASK_ROWS);
    let mut tasks = vec![];
    let mut first = 0;
    let mut points = 0;
    for (end, &cell) in (1..).zip(cells) {
        points += plan.cell_rows(cell as usize).len();
        if points >= enough || end - first == TASK_CELLS || end == cells.len() {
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

/// Takes the points of the listed cells, but for the rows that are marked in `skipped`, which may be
/// empty.
pub fn for_each_block(plan: &Plan, listed: &[u32], skipped: &[bool], mut work: impl FnMut(&Block)) {
    let [mut rows, mut cells, mut places] = [[0; BLOCK_ROWS]; 3];
    let mut count = 0;
    for (place, &cell) in (0..).zip(listed) {
        for row in plan.cell_rows(cell as usize) {
            (rows[count], cells[count], places[count]) = (row as u32, cell, place);
            count += usize::from(skipped.get(row) != Some(&true));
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
