//! The facts about a frame that its cost depends on.

use serde::{Deserialize, Serialize};

use crate::device_plan::{Blocks, CROWDED, DevicePlan, Extent, REACHES, TILE, Table};
use crate::frame::Tables;
use crate::occupancy::needed_blocks;

/// A 64-beam sweep after interpolation: its points, and the share of cells that they occupy.
const TYPICAL_POINTS: usize = 145_000;
const TYPICAL_OCCUPANCY: f64 = 0.3;
/// Keeps the typical frame of a small grid from being more crowded than real ones are.
const TYPICAL_CROWDING: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub points: usize,
    pub cells: usize,
    /// The blocks of [`Table::Wanted`], unless that is all the points'.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wanted_blocks: Option<usize>,
    /// By [`Table::index`], the rounds of each block's maximum. The table of points has none.
    rounds: Vec<Vec<u32>>,
    /// In the same order, [`Tables::split_pairs`] of each block.
    #[serde(default)]
    split_pairs: Vec<Vec<u32>>,
    /// By reach, the blocks of [`Table::Needed`]. Where a profile has none, all are needed.
    #[serde(default)]
    needed: Vec<Vec<u32>>,
    /// By shift, [`Tables::pixel_changes`] of each block. Where a profile has none, no pixel repeats.
    #[serde(default)]
    pixel_changes: Vec<Vec<u8>>,
}

impl Workload {
    pub fn new(plan: &DevicePlan, tables: &Tables) -> Self {
        let by_block = |count: fn(&Tables, Table, usize) -> usize| {
            let of_table = |table| {
                (0..tables.blocks(table)).map(|block| count(tables, table, block) as u32).collect()
            };
            let winners = (0..plan.strides).map(|shift| of_table(Table::Winners { shift }));
            [Vec::new(), of_table(Table::Pieces)].into_iter().chain(winners).collect()
        };
        let changes = |shift| {
            let blocks = 0..tables.blocks(Table::Points);
            blocks.map(|block| tables.pixel_changes(block, shift) as u8).collect()
        };
        Self {
            needed: (0..REACHES)
                .map(|reach| tables.listed(Table::Needed { reach }).to_vec())
                .collect(),
            pixel_changes: (0..plan.strides).map(changes).collect(),
            wanted_blocks: Some(tables.blocks(Table::Wanted))
                .filter(|&blocks| blocks < tables.blocks(Table::Points)),
            points: tables.points,
            cells: tables.cells,
            rounds: by_block(Tables::rounds),
            split_pairs: by_block(Tables::split_pairs),
        }
    }

    /// The frame that the search tunes for. It depends on the grid and the capacity alone, and all
    /// its points are wanted.
    pub fn typical(plan: &DevicePlan) -> Self {
        let occupied = |shift: usize| {
            let image = plan.image.at_stride(1 << shift);
            // Sweeps leave whole regions empty, so coarser images fill up slowly.
            let share = (TYPICAL_OCCUPANCY * (1.0 + shift as f64 / 2.0)).min(1.0);
            (((image.height * image.width) as f64 * share).ceil() as usize).min(plan.point_capacity)
        };
        let cells = occupied(0);
        let points =
            (TYPICAL_CROWDING * cells).min(TYPICAL_POINTS.max(cells)).min(plan.point_capacity);
        // The number of points in a cell is taken to be geometric, and tables list the most
        // crowded cells first.
        let extra = points as f64 / cells.max(1) as f64 - 1.0;
        let winners = (0..plan.strides).map(|shift| {
            let blocks = occupied(shift).div_ceil(TILE);
            let rounds = |block| 1.0 - extra * ((block as f64 + 0.5) / blocks as f64).ln();
            (0..blocks).map(|block| (rounds(block).round() as u32).min(CROWDED as u32)).collect()
        });
        let changes = |shift: usize| {
            let in_a_block = (TILE * cells).div_ceil(points << shift);
            vec![TILE.min(in_a_block + 1) as u8; points.div_ceil(TILE)]
        };
        Self {
            wanted_blocks: None,
            split_pairs: Vec::new(),
            needed: typical_needed_blocks(plan.image),
            pixel_changes: (0..plan.strides).map(changes).collect(),
            points,
            cells,
            rounds: [Vec::new(), Vec::new()].into_iter().chain(winners).collect(),
        }
    }

    /// Whether a real frame could have this workload: no table has more blocks or rounds than the frame has points.
    pub fn is_possible(&self) -> bool {
        let work =
            |rounds: &Vec<u32>| rounds.iter().map(|&count| count.max(1) as usize).sum::<usize>();
        self.cells <= self.points
            && self.wanted_blocks <= Some(self.points.div_ceil(TILE))
            && self.rounds.iter().all(|rounds| work(rounds) <= self.points)
            && self.needed.iter().all(|list| list.is_sorted_by(|a, b| a < b))
            && self.pixel_changes.iter().flatten().all(|&count| (1..=TILE).contains(&count.into()))
    }

    /// Whether the blocks that it lists are all in this image.
    pub fn lies_within(&self, image: Extent) -> bool {
        self.needed.iter().flatten().all(|&block| (block as usize) < image.blocks())
    }

    /// The blocks of a [`Table::Needed`], if they are known.
    pub fn listed(&self, table: Table) -> Option<&[u32]> {
        let Table::Needed { reach } = table else { return None };
        self.needed.get(reach).map(Vec::as_slice)
    }

    pub fn pixel_changes(&self, block: usize, shift: usize) -> usize {
        let known = self.pixel_changes.get(shift).and_then(|changes| changes.get(block));
        known.map_or(TILE, |&count| count.into())
    }

    pub fn blocks(&self, blocks: Blocks) -> usize {
        match blocks {
            Blocks::Image(image) => image.blocks(),
            Blocks::Table(Table::Points) => self.points.div_ceil(TILE),
            Blocks::Table(Table::Wanted) => {
                self.wanted_blocks.unwrap_or(self.points.div_ceil(TILE))
            }
            Blocks::Table(table) => self.rounds.get(table.index()).map_or(0, Vec::len),
        }
    }

    /// The rounds of a block's maximum, and its split pairs. Each is zero if there is none.
    pub fn rounds_and_splits(&self, blocks: Blocks, block: usize) -> [usize; 2] {
        let Blocks::Table(table) = blocks else { return [0; 2] };
        let count = |by_table: &Vec<Vec<u32>>| by_table.get(table.index())?.get(block).copied();
        [&self.rounds, &self.split_pairs].map(|counts| count(counts).unwrap_or(0) as usize)
    }
}

/// A sensor's beams crowd around the horizon, and are far apart above and below it. So the middle
/// fifth of the rows have points, and every eighth of the others: [`TYPICAL_OCCUPANCY`] in all.
fn typical_needed_blocks(image: Extent) -> Vec<Vec<u32>> {
    let has_points = |y: &usize| 5 * y / image.height == 2 || y.is_multiple_of(8);
    let pixels_of =
        |y: usize| (0..image.width).step_by(TILE).map(move |x| (y * image.width + x) as u32);
    needed_blocks(image, (0..image.height).filter(has_points).flat_map(pixels_of)).into()
}
