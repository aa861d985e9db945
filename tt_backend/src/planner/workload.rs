//! The facts about a frame that its cost depends on.

use serde::{Deserialize, Serialize};

use crate::device_plan::{Blocks, CROWDED, DevicePlan, TILE, Table};
use crate::frame::Tables;

/// A 64-beam sweep after interpolation: its points, and the share of cells that they occupy.
const TYPICAL_POINTS: usize = 145_000;
const TYPICAL_OCCUPANCY: f64 = 0.3;
/// Keeps the typical frame of a small grid from being more crowded than real ones are.
const TYPICAL_CROWDING: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    #[serde(rename = "points")]
    pub points: usize,
    #[serde(rename = "cells")]
    pub cells: usize,
    /// By [`Table::index`], the rounds of each block's maximum. The table of points has none.
    #[serde(rename = "rounds")]
    rounds: Vec<Vec<u32>>,
}

impl Workload {
    pub fn new(plan: &DevicePlan, tables: &Tables) -> Self {
        let rounds = |table| {
            (0..tables.blocks(table)).map(|block| tables.rounds(table, block) as u32).collect()
        };
        let winners = (0..plan.strides).map(|shift| rounds(Table::Winners { shift }));
        Self {
            points: tables.points(),
            cells: tables.cells(),
            rounds: [Vec::new(), rounds(Table::Pieces)].into_iter().chain(winners).collect(),
        }
    }

    /// The frame that the search tunes for. It depends on the grid and the capacity alone.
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
        Self {
            points,
            cells,
            rounds: [Vec::new(), Vec::new()].into_iter().chain(winners).collect(),
        }
    }

    /// Whether a real frame could have this workload: no table has more blocks or rounds than the frame has points.
    pub fn is_possible(&self) -> bool {
        let work =
            |rounds: &Vec<u32>| rounds.iter().map(|&count| count.max(1) as usize).sum::<usize>();
        self.cells <= self.points && self.rounds.iter().all(|rounds| work(rounds) <= self.points)
    }

    pub fn blocks(&self, blocks: Blocks) -> usize {
        match blocks {
            Blocks::Image(image) => image.blocks(),
            Blocks::Table(Table::Points) => self.points.div_ceil(TILE),
            Blocks::Table(table) => self.rounds.get(table.index()).map_or(0, Vec::len),
        }
    }

    pub fn rounds(&self, blocks: Blocks, block: usize) -> usize {
        let Blocks::Table(table) = blocks else { return 0 };
        self.rounds
            .get(table.index())
            .and_then(|rounds| rounds.get(block))
            .map_or(0, |&rounds| rounds as usize)
    }
}
