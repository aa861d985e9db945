//! What crosses PCIe for each frame, and how fast a plan should run with that.

use serde::Serialize;

use super::CALIBRATION;
use super::constants::{READ_BACK_BYTES_PER_MS, UPLOAD_BYTES_PER_MS};
use crate::device_plan::{Blocks, DevicePlan, PAGE_BYTES, RESULT_BYTES, TILE, TILE_BYTES, Table};
use crate::planner::Workload;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct HostTransfers {
    pub upload_bytes: usize,
    pub upload_ms: f64,
    pub read_back_bytes: usize,
    pub read_back_ms: f64,
}

impl HostTransfers {
    pub fn new(plan: &DevicePlan, workload: &Workload) -> Self {
        let blocks = |table| match table {
            Table::Needed { .. } => {
                workload.listed(table).map_or(plan.image.blocks(), <[u32]>::len)
            }
            _ => workload.blocks(Blocks::Table(table)),
        };
        let in_pages =
            |table, block_bytes: usize| (blocks(table) * block_bytes).next_multiple_of(PAGE_BYTES);
        let features = blocks(Table::Points) * TILE_BYTES;
        let tables: usize =
            Table::all(plan.strides).map(|table| in_pages(table, table.block_bytes())).sum();
        // The header's page goes with the tables, and again when the frame's turn comes.
        let upload_bytes = features + tables + 2 * PAGE_BYTES;
        let read_back_bytes = in_pages(Table::Wanted, TILE * RESULT_BYTES);
        Self {
            upload_bytes,
            upload_ms: upload_bytes as f64 / UPLOAD_BYTES_PER_MS,
            read_back_bytes,
            read_back_ms: read_back_bytes as f64 / READ_BACK_BYTES_PER_MS,
        }
    }
}

/// Each range is `[least, most]`. It scales the replay by the least and the most that a card took,
/// relative to the cost model, for any kind of operation in the calibration.
#[derive(Clone, Debug, Serialize)]
pub struct Speed {
    pub frames_per_second: f64,
    pub frames_per_second_range: [f64; 2],
    /// From the start of a frame's upload until its labels are on the host.
    pub latency_ms: f64,
    pub latency_ms_range: [f64; 2],
    /// The replay alone.
    pub estimated_ms: f64,
    pub estimated_ms_range: [f64; 2],
    pub host_transfers: HostTransfers,
}

impl Speed {
    pub fn new(replay_ms: f64, host: HostTransfers) -> Self {
        let latency_ms = |replay_ms| host.upload_ms + replay_ms + host.read_back_ms;
        // A frame is uploaded on a second queue while the one before runs. Reading back shares the
        // replay's queue.
        let rate = |replay_ms: f64| 1000.0 / host.upload_ms.max(replay_ms + host.read_back_ms);
        let scaled = CALIBRATION.map(|row| replay_ms * row.ratio());
        let [least, most] = [f64::min, f64::max].map(|end| scaled.into_iter().fold(replay_ms, end));
        Self {
            frames_per_second: rate(replay_ms),
            frames_per_second_range: [most, least].map(rate),
            latency_ms: latency_ms(replay_ms),
            latency_ms_range: [least, most].map(latency_ms),
            estimated_ms: replay_ms,
            estimated_ms_range: [least, most],
            host_transfers: host,
        }
    }
}
