//! A bit-exact model of Blackhole's matrix unit, for bf16 operands and fp32 sums in DST.
//!
//! The unit is not an IEEE multiplier. Each *phase* multiplies one slice of the left operand's
//! mantissa by one slice of the right's. Products are rounded to the largest exponent in their
//! group of 8, and two groups at a time are added to DST. A tile product runs phase by phase, and
//! within a phase the first half of the tile's depth before the second.

mod scalar;
mod vector;

use half::bf16;
use serde::{Deserialize, Serialize};

/// Rows and columns of a tile.
const TILE: usize = 32;
/// Products that share an exponent.
const GROUP: usize = 8;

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

/// The right operand of a product (Metalium's `in1`), taken apart once for many products.
pub struct Weights {
    depth: usize,
    columns: usize,
    /// Row-major over the grid of tiles.
    tiles: Vec<vector::RightTile>,
}

impl Weights {
    /// Takes a row-major `[depth][columns]` matrix, and pads it to whole tiles with zeros.
    ///
    /// # Panics
    /// If the matrix is empty or `values` has another size.
    pub fn new(values: &[bf16], depth: usize, columns: usize) -> Self {
        assert!(
            !values.is_empty() && values.len() == depth * columns,
            "not a {depth} x {columns} matrix"
        );
        let mut tiles = Vec::new();
        for top in (0..depth).step_by(TILE) {
            for left in (0..columns).step_by(TILE) {
                tiles.push(vector::RightTile::new(|k, column| {
                    let (k, column) = (top + k, left + column);
                    if k < depth && column < columns {
                        values[k * columns + column]
                    } else {
                        bf16::ZERO
                    }
                }));
            }
        }
        Self { depth, columns, tiles }
    }

    /// Adds `left` times these weights to `sums`, as `matmul_tiles` does over ascending tiles of
    /// the depth. `sums` is `[rows][columns]`, and row `r` of `left` starts at `r * stride`.
    ///
    /// # Panics
    /// If `sums` is not whole rows, or `left` has fewer.
    pub fn accumulate(&self, fidelity: Fidelity, left: &[bf16], stride: usize, sums: &mut [f32]) {
        assert!(sums.len().is_multiple_of(self.columns), "sums must be rows of {}", self.columns);
        pulp::Arch::new().dispatch(vector::Product { weights: self, fidelity, left, stride, sums });
    }
}

#[cfg(test)]
mod tests;
