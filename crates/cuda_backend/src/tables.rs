//! What the host uploads for a frame: the plan, the lists of rows worth computing, and its wishes.

use bytemuck::{Pod, Zeroable};
use frnet_core::{Grid, Plan, Want};

use crate::arguments::{CLEARANCE_BLOCK, Wishes};
use crate::driver::Address;

/// The most that a clearance says. The released models' backgrounds reach 13 pixels.
const FARTHEST: usize = CLEARANCE_BLOCK[1];

/// The parts of an upload, in order.
#[derive(Clone, Copy)]
pub enum Section {
    Points,
    Header,
    Clearances,
    Cells,
    Starts,
    /// The pixels within one of an occupied cell.
    Near,
    /// The rows whose labels are wanted, ascending.
    Wanted,
}

pub const SECTIONS: usize = Section::Wanted as usize + 1;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub points: u32,
    pub cells: u32,
    pub near: u32,
    pub wanted: u32,
    pub wishes: Wishes,
}

/// The most words in each section, for frames of up to `capacity` points.
pub fn section_sizes(grid: Grid, capacity: usize) -> [usize; SECTIONS] {
    let [down, across] = clearance_blocks(grid);
    let cells = grid.pixels().min(capacity);
    [
        4 * capacity,
        size_of::<Header>() / 4,
        down * across,
        cells,
        cells + 1,
        grid.pixels(),
        capacity,
    ]
}

fn clearance_blocks(grid: Grid) -> [usize; 2] {
    [grid.rows.div_ceil(CLEARANCE_BLOCK[0]), grid.columns.div_ceil(CLEARANCE_BLOCK[1])]
}

/// The sections that are not the plan's own. Its buffers serve frame after frame.
#[derive(Default)]
pub struct Tables {
    header: Header,
    pub clearances: Vec<u32>,
    pub near: Vec<u32>,
    pub wanted: Vec<u32>,
    /// A bit for each occupied cell, with each row of the grid in whole words.
    occupied: Vec<u64>,
}

impl Tables {
    /// `probabilities` is where the card writes those, or 0.
    pub fn rebuild(&mut self, plan: &Plan, want: &Want, classes: usize, probabilities: Address) {
        self.mark_cells(plan);
        self.list_near(plan.grid());
        self.measure_clearances(plan.grid());
        self.list_wanted(plan, want);
        let mut wishes = Wishes {
            probabilities: bytemuck::cast(probabilities),
            threshold: want.filter.threshold,
            has_groups: u32::from(!want.groups.is_empty()),
            ..Wishes::zeroed()
        };
        let groups: &mut [u8] = bytemuck::cast_slice_mut(&mut wishes.groups);
        groups.iter_mut().zip(&want.groups).for_each(|(slot, &group)| *slot = group);
        let filtered = want.filter.classes.iter().map(|&class| usize::from(class));
        for class in filtered.filter(|&class| class < classes) {
            wishes.filtered[class / 32] |= 1 << (class % 32);
        }
        let [points, cells, near, wanted] =
            [plan.points().len(), plan.cells().len(), self.near.len(), self.wanted.len()]
                .map(|count| count as u32);
        self.header = Header { points, cells, near, wanted, wishes };
    }

    pub fn sections<'a>(&'a self, plan: &'a Plan) -> [&'a [u32]; SECTIONS] {
        [
            bytemuck::cast_slice(plan.points()),
            bytemuck::cast_slice(std::slice::from_ref(&self.header)),
            &self.clearances,
            plan.cells(),
            plan.starts(),
            &self.near,
            &self.wanted,
        ]
    }

    fn mark_cells(&mut self, plan: &Plan) {
        let Grid { rows, columns } = plan.grid();
        let words = columns.div_ceil(64);
        self.occupied.clear();
        self.occupied.resize(rows * words, 0);
        // The cells ascend, which saves a division for each.
        let mut row = 0;
        for &cell in plan.cells() {
            while cell as usize >= (row + 1) * columns {
                row += 1;
            }
            let column = cell as usize - row * columns;
            self.occupied[row * words + column / 64] |= 1 << (column % 64);
        }
    }

    fn list_near(&mut self, Grid { rows, columns }: Grid) {
        let words = columns.div_ceil(64);
        self.near.clear();
        for row in 0..rows {
            let lines = &self.occupied[row.saturating_sub(1) * words..(row + 2).min(rows) * words];
            let column_bits = |word: usize| {
                lines.chunks(words).fold(0, |bits, line| bits | line.get(word).unwrap_or(&0))
            };
            for word in 0..words {
                let [left, own, right] = [word.wrapping_sub(1), word, word + 1].map(column_bits);
                let mut bits = own | own << 1 | own >> 1 | left >> 63 | right << 63;
                bits &= u64::MAX >> (64 * (word + 1)).saturating_sub(columns);
                let first = (row * columns + 64 * word) as u32;
                self.near.extend((0..bits.count_ones()).map(|_| {
                    let offset = bits.trailing_zeros();
                    bits &= bits - 1;
                    first + offset
                }));
            }
        }
    }

    fn measure_clearances(&mut self, grid: Grid) {
        const PER_WORD: usize = 64 / CLEARANCE_BLOCK[1];
        let [down, across] = clearance_blocks(grid);
        let height = CLEARANCE_BLOCK[0];
        self.clearances.clear();
        self.clearances.resize(down * across, FARTHEST as u32);
        for (row, line) in self.occupied.chunks(grid.columns.div_ceil(64)).enumerate() {
            let bits = |block: usize| {
                line.get(block / PER_WORD)
                    .map_or(0, |word| (word >> (block % PER_WORD * 16)) as u16)
            };
            for block in 0..across {
                let beside = bits(block.wrapping_sub(1))
                    .leading_zeros()
                    .min(bits(block + 1).trailing_zeros());
                let sideways = if bits(block) == 0 { beside + 1 } else { 0 };
                for band in
                    row.saturating_sub(FARTHEST) / height..((row + FARTHEST) / height + 1).min(down)
                {
                    let upright = (band * height)
                        .saturating_sub(row)
                        .max(row.saturating_sub(band * height + height - 1));
                    let clearance = &mut self.clearances[band * across + block];
                    *clearance = (*clearance).min(sideways.max(upright as u32));
                }
            }
        }
    }

    fn list_wanted(&mut self, plan: &Plan, want: &Want) {
        let count = want.rows(plan).len();
        self.wanted.resize(count + 1, 0);
        // With no branch, since interpolated points lie among the others at random.
        let mut next = 0;
        for (row, &source) in plan.sources().iter().enumerate() {
            self.wanted[next] = row as u32;
            next += usize::from((source as usize) < count);
        }
        self.wanted.truncate(count);
    }
}

#[cfg(test)]
mod tests {
    use frnet_core::testing::seeded_plan;

    use super::*;

    #[test]
    fn the_tables_equal_a_plain_search() {
        let mut tables = Tables::default();
        for (seed, (rows, columns, cells)) in
            (1..).zip([(40, 200, 6), (3, 64, 40), (21, 130, 1), (1, 1, 1), (50, 128, 300)])
        {
            let grid = Grid::new(rows, columns);
            let plan = seeded_plan(grid, 2 * cells, cells, seed);
            let want = Want { first_points: Some(cells), ..Want::default() };
            tables.rebuild(&plan, &want, 27, 0);

            let distance = |y: usize, x: usize| {
                let to = |&cell: &u32| {
                    y.abs_diff(cell as usize / columns).max(x.abs_diff(cell as usize % columns))
                };
                plan.cells().iter().map(to).min().unwrap()
            };
            let is_near =
                |&pixel: &u32| distance(pixel as usize / columns, pixel as usize % columns) <= 1;
            assert_eq!(tables.near, Vec::from_iter((0..grid.pixels() as u32).filter(is_near)));
            let [down, across] = clearance_blocks(grid);
            let clearance = |block: usize| {
                let pixels =
                    (0..128).map(|k| (block / across * 8 + k / 16, block % across * 16 + k % 16));
                pixels.map(|(y, x)| distance(y, x)).min().unwrap().min(FARTHEST) as u32
            };
            assert_eq!(tables.clearances, Vec::from_iter((0..down * across).map(clearance)));
            let mut wanted = plan.rows()[..cells].to_vec();
            wanted.sort();
            assert_eq!(tables.wanted, wanted);
        }
    }
}
