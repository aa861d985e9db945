//! Sorts a run's tiles by the work that they need, and divides them into tasks.

use frnet_core::Grid;

use super::Background;
use crate::matrix::ROW_STEP;
use crate::occupancy::{Occupancy, TILE};

/// The most blocks in a task. It spreads the cost of starting one over a narrow model's short blocks.
const TASK_BLOCKS: usize = 8;
/// Tasks for each thread, where there is enough work, so that the last ones leave few threads idle.
const TASKS_PER_THREAD: usize = 24;

/// A tile's place among the tiles. Only [`TileLists`] makes one, once for each tile of a run.
#[derive(Clone, Copy)]
pub struct Tile {
    row: u32,
    column: u32,
}

impl Tile {
    /// The row of its first pixel.
    #[inline(always)]
    pub fn top(self) -> usize {
        self.row as usize * TILE
    }

    /// The column of its first pixel.
    #[inline(always)]
    pub fn left(self) -> usize {
        self.column as usize * TILE
    }
}

/// Cuts tiles into runs of neighbours in one row, and gives each run's first tile and its columns.
pub fn runs(tiles: &[Tile]) -> impl Iterator<Item = (Tile, usize)> {
    let runs =
        tiles.chunk_by(|left, right| (left.row, left.column + 1) == (right.row, right.column));
    runs.map(|run| (run[0], run.len() * TILE))
}

/// The tiles within some pixels of an occupied one.
#[derive(Clone, Copy)]
pub struct Near<'a> {
    distances: &'a [u8],
    pixels: u8,
}

impl<'a> Near<'a> {
    pub fn new(occupancy: &'a Occupancy, pixels: usize) -> Self {
        debug_assert!(pixels <= crate::occupancy::REACH);
        Self { distances: &occupancy.distance_of_tile, pixels: pixels as u8 }
    }

    /// Tiles are numbered row by row.
    #[inline(always)]
    pub fn contains(self, tile: usize) -> bool {
        self.distances[tile] <= self.pixels
    }
}

pub enum Task<'a> {
    Whole(Blocks<'a>),
    /// The painted source is all zeros around these tiles.
    Unpainted(Blocks<'a>),
    Background(&'a [Tile], &'a Background),
}

/// Gives each block with the one after it, whose memory can be fetched early. That may be another
/// task's, which most often runs next on the same thread.
pub struct Blocks<'a> {
    /// To the end of the list.
    tiles: &'a [Tile],
    size: usize,
    count: usize,
}

impl<'a> Iterator for Blocks<'a> {
    type Item = (&'a [Tile], &'a [Tile]);

    fn next(&mut self) -> Option<Self::Item> {
        self.count = self.count.checked_sub(1)?;
        let block = self.tiles.chunks(self.size).next()?;
        self.tiles = &self.tiles[block.len()..];
        Some((block, self.tiles.chunks(self.size).next().unwrap_or_default()))
    }
}

pub struct TileLists<'a> {
    whole: Vec<Tile>,
    unpainted: Vec<Tile>,
    others: Vec<Tile>,
    background: Option<&'a Background>,
}

impl<'a> TileLists<'a> {
    /// `painted` are the tiles that a painted source reaches, if there is one.
    pub fn new(
        grid: Grid,
        painted: Option<Near>,
        computed: Option<Near>,
        background: Option<&'a Background>,
    ) -> Self {
        let tiles = grid.reduced(TILE);
        let [mut whole, mut unpainted, mut others] = [(); 3].map(|()| vec![]);
        whole.reserve(tiles.pixels());
        for row in 0..tiles.rows {
            for column in 0..tiles.columns {
                let is_outside = |near: Near| !near.contains(row * tiles.columns + column);
                let list = if computed.is_some_and(is_outside) {
                    &mut others
                } else if painted.is_some_and(is_outside) {
                    &mut unpainted
                } else {
                    &mut whole
                };
                list.push(Tile { row: row as u32, column: column as u32 });
            }
        }
        Self { whole, unpainted, others, background }
    }

    /// A tile's result does not depend on its block, so the division may follow the threads.
    pub fn tasks(&self, largest_block: usize, threads: usize) -> Vec<Task<'_>> {
        let tiles = self.whole.len() + self.unpainted.len();
        // Every thread gets the same number of blocks, which are as large as that allows.
        let rounds = tiles.div_ceil(threads * largest_block).max(1);
        let even_size = tiles.div_ceil(threads * rounds).max(1);
        let row_step = if largest_block > ROW_STEP { ROW_STEP / 2 } else { ROW_STEP };
        let size = even_size.next_multiple_of(row_step).min(largest_block);
        let count = (rounds / TASKS_PER_THREAD).clamp(1, TASK_BLOCKS);

        let mut tasks: Vec<_> = cut(&self.whole, size, count).map(Task::Whole).collect();
        tasks.extend(cut(&self.unpainted, size, count).map(Task::Unpainted));
        if let Some(background) = self.background {
            let parts = self.others.chunks(size * TASK_BLOCKS);
            tasks.extend(parts.map(|tiles| Task::Background(tiles, background)));
        }
        tasks
    }
}

fn cut(tiles: &[Tile], size: usize, count: usize) -> impl Iterator<Item = Blocks<'_>> {
    let firsts = (0..tiles.len()).step_by(size * count);
    firsts.map(move |first| Blocks { tiles: &tiles[first..], size, count })
}
