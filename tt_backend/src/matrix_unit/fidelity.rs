//! The unit's sizes, and its phases.

use serde::{Deserialize, Serialize};

/// Rows and columns of a tile.
pub(super) const TILE: usize = 32;
/// Products that share an exponent.
pub(super) const GROUP: usize = 8;

/// How many of the four mantissa-slice products the unit computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fidelity {
    LoFi,
    HiFi2,
    HiFi3,
    HiFi4,
}

impl Fidelity {
    /// Passes over each pair of tiles.
    pub const fn phases(self) -> usize {
        self as usize + 1
    }
}
