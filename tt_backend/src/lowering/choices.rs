//! What a graph is lowered for, and what may be chosen for each of its nodes.

use serde::{Deserialize, Serialize};

use crate::device_plan::{CoreGrid, Ownership};
use crate::{Error, Options, Precision};

/// What a device plan is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub cores: CoreGrid,
    pub precision: Precision,
    pub point_capacity: usize,
    pub profiling: bool,
}

impl Target {
    /// For the cores of a p150. A device that is open may report others.
    pub fn new(options: &Options) -> Result<Self, Error> {
        let Options { precision, point_capacity, .. } = *options;
        if !(1..=frnet_core::MAX_POINTS).contains(&point_capacity) {
            return Err(Error::Capacity(point_capacity));
        }
        let cores = options.dispatch.cores();
        let profiling = options.profile.is_some();
        Ok(Self { cores, precision, point_capacity, profiling })
    }
}

/// How one node runs. A node that is fused keeps only its `resident`, `recomputed` and `tiles`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub cores: usize,
    /// Consecutive blocks that one core takes.
    pub run: usize,
    /// Slots in the ring from the reader to the compute kernel, which is how far ahead the reader
    /// may be. Two at least. A slot with two rounds of a maximum counts twice.
    pub slots: usize,
    /// The most tiles of a layer's outputs that one program computes.
    pub tiles: usize,
    /// Whether the weights are read once and multicast.
    pub multicast: bool,
    /// Whether its output stays in the L1 of the cores that made it.
    pub resident: bool,
    /// Whether it joins the program before it, if it can.
    pub fused: bool,
    /// Whether a later program that reads its output computes that again, so that it is not stored.
    /// Only the first layers of the embedding can be, when the next is fused with them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recomputed: bool,
    /// Whether the canvas that it paints is cleared during the convolution before, which leaves DRAM idle.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cleared_early: bool,
}

impl Choice {
    pub(super) fn owners(self, grid: CoreGrid) -> Ownership {
        Ownership { cores: self.cores.clamp(1, grid.count()), run: self.run.max(1) }
    }
}
