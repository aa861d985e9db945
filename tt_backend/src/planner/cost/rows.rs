//! The transfers that bring a block's rows to a core, or take them away.

use std::ops::Range;

use super::constants::*;
use super::machine::{Resource, Route, Transfer};
use super::walk::Walk;
use crate::device_plan::{Blocks, BufferId, Extent, Memory, Rows, TILE};

/// What one command of a zero fill covers.
const ZEROS_BYTES: usize = 512;

impl Walk<'_> {
    /// The program's image, and a block's stripe and row in it.
    pub fn position(&self, block: usize) -> (Extent, usize, usize) {
        match self.program.blocks {
            Blocks::Image(image) => (image, block / image.height, block % image.height),
            Blocks::Table(_) => (Extent::default(), 0, 0),
        }
    }

    pub fn queue_block_rows(&mut self, plane: BufferId, rows: Rows, block: usize) {
        match rows {
            Rows::Own => self.queue_page_rows(plane, block, TILE),
            Rows::Stripe => self.queue_page_rows(plane, self.position(block).1, TILE),
            Rows::Sampled { shift, .. } => {
                self.queue_listed_rows(plane, self.workload.pixel_changes(block, shift), 1)
            }
            Rows::Scattered => self.queue_listed_rows(plane, TILE, 1),
            Rows::Span { source, lower, pixels } => {
                let (image, stripe, y) = self.position(block);
                let y =
                    Rows::aligned_corners(y, source.height, image.height).0 + usize::from(lower);
                let x = Rows::aligned_corners(stripe * TILE, source.width, image.width).0;
                self.queue_pixel_runs(plane, source, y.min(source.height - 1), x..x + pixels);
                self.fill_zero_rows(plane, TILE - pixels);
            }
        }
    }

    /// Consecutive pixels take a command for each stripe that they touch, and none past the edge.
    pub fn queue_pixel_runs(
        &mut self,
        plane: BufferId,
        image: Extent,
        y: usize,
        pixels: Range<usize>,
    ) {
        let end = pixels.end.min(image.width);
        for stripe in pixels.start / TILE..end.div_ceil(TILE) {
            let part = pixels.start.max(stripe * TILE)..end.min((stripe + 1) * TILE);
            self.queue_page_rows(plane, stripe * image.height + y, part.len());
        }
    }

    /// Commands of some consecutive rows each, at places that a table names.
    pub fn queue_listed_rows(&mut self, plane: BufferId, commands: usize, rows: usize) {
        self.queue(
            plane,
            None,
            Transfer::rows(Route::Dram, commands, rows * self.row_bytes(plane)),
        );
    }

    /// Consecutive rows of one page take one command.
    pub fn queue_page_rows(&mut self, plane: BufferId, page: usize, rows: usize) {
        self.queue(plane, Some(page), Transfer::runs(Route::Dram, 1, rows * self.row_bytes(plane)));
    }

    /// Reroutes the transfer if the plane is in L1. A page that is not known counts as another core's.
    fn queue(&mut self, plane: BufferId, page: Option<usize>, mut transfer: Transfer) {
        if let Memory::Sharded(owners) = self.buffers[plane].memory {
            let is_own = page.is_some_and(|page| owners.core_of(page) == self.index);
            transfer.route = if is_own { Route::Local } else { Route::Remote };
            transfer.scalar += SHARD_ADDRESS;
        }
        self.pending.push(transfer);
    }

    /// Zeros are copied from the core's own L1, and are not counted as traffic.
    pub fn fill_zero_rows(&mut self, plane: BufferId, rows: usize) {
        let commands = (rows * self.row_bytes(plane)).div_ceil(ZEROS_BYTES);
        self.core.spend(Resource::Reader, commands as f64 * COMMAND_ISSUE);
    }

    pub fn row_bytes(&self, plane: BufferId) -> usize {
        self.buffers[plane].page_bytes / TILE
    }
}
