//! The figures that a report opens with: what was priced, and how fast it should run.

use frnet_network::Network;
use serde::Serialize;

use super::cost::{CalibrationRow, HostTransfers};

#[derive(Clone, Debug, Serialize)]
pub struct PricedModel {
    /// A network has no name of its own, so this is unknown unless the caller gives it.
    pub name: Option<String>,
    pub width: usize,
    pub rows: usize,
    pub columns: usize,
}

impl PricedModel {
    pub fn new(network: &Network) -> Self {
        let grid = network.grid;
        Self { name: None, width: network.width(), rows: grid.rows, columns: grid.columns }
    }
}

/// Each range is `[least, most]`. It scales the replay by the least and the most that a card took,
/// relative to the cost model, for any kind of operation in the calibration.
#[derive(Clone, Debug, Serialize)]
pub struct Speed {
    pub frames_per_second: f64,
    pub frames_per_second_range: [f64; 2],
    pub latency_ms: f64,
    pub latency_ms_range: [f64; 2],
    /// The replay alone.
    pub estimated_ms: f64,
    pub estimated_ms_range: [f64; 2],
    pub host_transfers: HostTransfers,
}

impl Speed {
    pub fn new(replay_ms: f64, host: HostTransfers, calibration: &[CalibrationRow]) -> Self {
        let scaled = || calibration.iter().map(|row| replay_ms * row.ratio());
        let fastest_ms = scaled().fold(replay_ms, f64::min);
        let slowest_ms = scaled().fold(replay_ms, f64::max);
        Self {
            frames_per_second: host.frames_per_second(replay_ms),
            frames_per_second_range: [slowest_ms, fastest_ms].map(|ms| host.frames_per_second(ms)),
            latency_ms: host.latency_ms(replay_ms),
            latency_ms_range: [fastest_ms, slowest_ms].map(|ms| host.latency_ms(ms)),
            estimated_ms: replay_ms,
            estimated_ms_range: [fastest_ms, slowest_ms],
            host_transfers: host,
        }
    }
}
