//! Packed weights, and the one matrix product that every layer comes down to.
//!
//! A product works on 32-bit *words*. A word is one fp32 value or two 16-bit integers, so both
//! precisions share one layout and one set of loops, and differ in their [`kernel::Kernel`].

mod integer_unit;
mod kernel;
mod lookahead;
#[cfg(target_arch = "aarch64")]
mod neon;
mod packed;
mod product;
pub mod quantise;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::RefCell;

pub use integer_unit::IntegerUnit;
pub use lookahead::Lookahead;
pub use packed::{Arithmetic, Matrix};
use product::Product;
pub use product::{End, Slabs, Start};

use crate::machine::count_multiply_adds;
use crate::simd::CHANNEL_STEP;

/// Products are fastest on a multiple of this many rows, since the rest go one at a time.
///
/// The inner loop keeps a tile of sums in registers: 12 rows by 1 vector, or 6 rows by 2 or 4.
/// Twelve sums leave four of AVX2's 16 registers for the operands, and are enough independent
/// multiply-adds to hide their latency. With 32 registers there is room for 24 sums.
pub const ROW_STEP: usize = 12;

thread_local! {
    /// The integer form of the rows that this thread is multiplying, and then their scales.
    static QUANTISED: RefCell<Vec<f32>> = RefCell::default();
}

impl Matrix {
    /// Multiplies as many rows as `output` holds. Input rows may be longer than the matrix has
    /// inputs, or shorter: missing values count as zero and cost nothing.
    pub fn multiply(&self, input: &[f32], output: &mut [f32], start: Start, end: End) {
        self.multiply_fetching(input, output, start, end, &mut Lookahead::default());
    }

    /// As [`Matrix::multiply`], and meanwhile fetches what `lookahead` lists.
    pub fn multiply_fetching(
        &self,
        input: &[f32],
        output: &mut [f32],
        start: Start,
        end: End,
        lookahead: &mut Lookahead,
    ) {
        let rows = output.len() / self.outputs;
        let Some(channels) = input.len().checked_div(rows) else { return };
        count_multiply_adds(rows * channels.min(self.inputs) * self.outputs);
        if !self.is_integer() {
            return Product::of_rows(self, input, &[], output, start, end).run(lookahead);
        }
        let stride = quantise::words(channels);
        QUANTISED.with_borrow_mut(|room| {
            room.resize(room.len().max(rows * (stride + 1) + CHANNEL_STEP), 0.0);
            let to_cache_line = room.as_ptr().align_offset(64).min(CHANNEL_STEP);
            let (words, scales) = room[to_cache_line..].split_at_mut(rows * stride);
            let source = quantise::Rows { values: input, channels, stride: channels, count: rows };
            let target = quantise::Target { words, stride, scales, scale_stride: 1 };
            quantise::rows(self.arch, source, target);
            Product::of_rows(self, words, scales, output, start, end).run(lookahead);
        });
    }

    /// Takes every product of a stack, and meanwhile fetches what `lookahead` lists.
    pub fn multiply_slabs(&self, slabs: Slabs, lookahead: &mut Lookahead) {
        let depth = slabs.channels.min(self.inputs);
        count_multiply_adds(self.count * slabs.rows * depth * self.outputs);
        Product::of_slabs(self, slabs).run(lookahead);
    }
}
