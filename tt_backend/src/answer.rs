//! What a device gives back for a frame.
//!
//! A point's result is two words of 26 bits. One is the end of its score's `f32`, whose other bits
//! are the same for every score, or zero if there is no score. The other has the label and the
//! filter's flag, above the entropy. The packer only carries numbers, so each half of a word is the
//! low bits of a bf16 *field* whose exponent is never that of a subnormal or a NaN.

use frnet_core::Label;
use half::bf16;

use crate::device_plan::{RESULT_BYTES, TILE};
use crate::terms::{place_in_tile, widened};

/// Values of the results that a block has.
pub const RESULT_VALUES: usize = TILE * RESULT_BYTES / size_of::<bf16>();
/// Added to a label whose point the filter removes.
pub const FILTERED: usize = TILE;

const FIELD_BITS: u32 = 13;
const FIELD_MARK: u32 = 1 << FIELD_BITS;
/// The first six bits of every number from 2^-7 up to 2.
const SCORE_PREFIX: u32 = 15;
const ENTROPY_BITS: u32 = 20;
/// Adding this to an entropy in nats, which is under 4, leaves it in the sum's last [`ENTROPY_BITS`].
const ENTROPY_OFFSET: f32 = 32.0;

/// Where a block's results hold one of a point's four fields.
pub fn place_of_result(point: usize, field: usize) -> usize {
    place_in_tile(point / 16 * 4 + field, point % 16)
}

/// The fields as the kernels write them.
pub fn result_fields(score: f32, label: usize, nats: f32) -> [bf16; 4] {
    let entropy = (nats + ENTROPY_OFFSET).to_bits() % (1 << ENTROPY_BITS);
    let has_score = score.to_bits() >> (2 * FIELD_BITS) == SCORE_PREFIX;
    let words = [score.to_bits(), (label as u32) << ENTROPY_BITS | entropy];
    let [score, rest] = if has_score { words } else { [0; 2] };
    let field = |bits: u32| bf16::from_bits((bits % FIELD_MARK + FIELD_MARK) as u16);
    [score, score >> FIELD_BITS, rest, rest >> FIELD_BITS].map(field)
}

/// It has the blocks with a wanted point, by the device's rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub results: Vec<bf16>,
    /// For each block, two terms of a tile with a class a row. Empty unless they were asked for.
    pub probabilities: Vec<bf16>,
}

impl Answer {
    /// A row's label, and its entropy from 0 to 1.
    pub fn result(&self, row: usize, classes: usize) -> (Label, f32) {
        let block = &self.results[row / TILE * RESULT_VALUES..];
        let field =
            |field| u32::from(block[place_of_result(row % TILE, field)].to_bits()) % FIELD_MARK;
        let [score, rest] = [0, 2].map(|first| field(first) | field(first + 1) << FIELD_BITS);
        let packed = (rest >> ENTROPY_BITS) as usize;
        let class = packed % FILTERED;
        if score == 0 || class >= classes {
            let class_id = (classes - 1) as u8;
            return (Label { score: Label::NO_SCORE, class_id, keep: true }, 0.0);
        }
        // The reciprocal may be a last bit too large.
        let score = f32::from_bits(SCORE_PREFIX << (2 * FIELD_BITS) | score).min(1.0);
        let offset_nats = f32::from_bits(ENTROPY_OFFSET.to_bits() + rest % (1 << ENTROPY_BITS));
        let entropy = (offset_nats - ENTROPY_OFFSET) / (classes.max(2) as f32).ln();
        (Label { score, class_id: class as u8, keep: packed < FILTERED }, entropy.min(1.0))
    }

    pub fn probability(&self, row: usize, class: usize) -> f32 {
        let high = row / TILE * 2 * TILE * TILE + place_in_tile(class, row % TILE);
        widened(self.probabilities[high]) + widened(self.probabilities[high + TILE * TILE])
    }
}
