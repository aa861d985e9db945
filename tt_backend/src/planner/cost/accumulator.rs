//! The state of the accumulator, which the math thread and the pack thread share in quarters.

use std::ops::Range;

use crate::device_plan::Op;

/// Some quarters of the accumulator.
pub type Part = Range<usize>;

#[derive(Default)]
pub struct Accumulator {
    /// When the pack thread gave each quarter back.
    pub free: [f64; 4],
    /// Whether the result in the making has the second half.
    pub is_flipped: bool,
    /// Which quarter of a half was the last that tiles passed through.
    pub turn: usize,
    /// What the units are set up to tilize, or zero after a product.
    pub tilize_pitch: usize,
    pub has_begun: bool,
    pub holds_other: bool,
    /// Whether the packer has written tiles that the unpacker has not waited for.
    pub is_unsettled: bool,
    /// The op that is to finish the result in the other half, its block, and when it was complete.
    pub waiting: Option<(Op, usize, f64)>,
}

impl Accumulator {
    /// The result's half, and the other.
    pub fn halves(&self) -> [Part; 2] {
        if self.is_flipped { [2..4, 0..2] } else { [0..2, 2..4] }
    }

    pub fn next_quarter(&mut self, half: &Part) -> Part {
        self.turn ^= 1;
        half.start + self.turn..half.start + self.turn + 1
    }
}
