//! Packed weights, and the one matrix product that every layer comes down to.
//!
//! A product works on 32-bit *words*. A word is one fp32 value or two 16-bit integers, so both
//! precisions share one layout and one set of loops, and differ in their [`kernel::Kernel`].

mod integer_unit;
mod kernel;
mod lookahead;
#[cfg(target_arch = "aarch64")]
mod neon;
mod product;
pub mod quantise;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::RefCell;

use frnet_core::Result;
use frnet_network::Linear;
pub use integer_unit::IntegerUnit;
pub use lookahead::Lookahead;
use product::Product;
use pulp::{Arch, Simd};

use crate::buffer::Buffer;
use crate::machine::count_multiply_adds;
use crate::simd::{CHANNEL_STEP, padded, with_simd};

/// Products are fastest on a multiple of this many rows, since the rest go one at a time.
///
/// The inner loop keeps a tile of sums in registers: 12 rows by 1 vector, or 6 rows by 2 or 4.
/// Twelve sums leave four of AVX2's 16 registers for the operands, and are enough independent
/// multiply-adds to hide their latency. With 32 registers there is room for 24 sums.
pub const ROW_STEP: usize = 12;
/// Smaller weights are packed as zero: they change no sum, and subnormal products are slow.
const NEGLIGIBLE: f32 = 1e-25;

thread_local! {
    /// The integer form of the rows that this thread is multiplying, and then their scales.
    static QUANTISED: RefCell<Vec<f32>> = RefCell::default();
}

/// The instructions that products are taken with.
#[derive(Clone, Copy, Debug)]
pub struct Arithmetic {
    pub arch: Arch,
    /// For the layers that are large enough to gain from 16-bit integers.
    pub integers: Option<IntegerUnit>,
}

impl Arithmetic {
    pub fn float(arch: Arch) -> Self {
        Self { arch, integers: None }
    }

    pub fn integer(unit: IntegerUnit) -> Self {
        Self { arch: unit.arch(), integers: Some(unit) }
    }

    pub fn name(self) -> &'static str {
        if self.integers.is_some() { "int16" } else { "fp32" }
    }

    /// Quantising a row and scaling its sums costs about as much as halving the products of a
    /// 32 x 32 matrix saves. That also keeps the raw features, which need fp32's range, in fp32.
    fn for_shape(self, inputs: usize, outputs: usize) -> Self {
        let gains = inputs.min(outputs) >= 32 && inputs * outputs >= 2 * 32 * 32;
        if gains { self } else { Self::float(self.arch) }
    }
}

/// What a sum starts from.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Zero,
    Bias,
    /// The value already in the output.
    Output,
    /// For each row, the row of `table` that `rows` names.
    Gathered {
        table: &'a [f32],
        rows: &'a [u32],
    },
}

/// What becomes of a sum.
#[derive(Clone, Copy)]
pub enum End {
    Plain,
    Relu,
    /// ReLU, added to the value already in the output.
    ReluAdded,
    HardSwish,
}

/// The operands of a stack's products, one *slab* for each matrix and one more. Matrix `n` takes
/// the rows in slab `n + 1`, and writes to slab `n`.
pub struct Slabs<'a> {
    pub values: &'a mut [f32],
    pub slab_len: usize,
    pub rows: usize,
    /// Channels in an input row.
    pub channels: usize,
    /// For an integer stack, whose rows come quantised: each matrix's scale for each row.
    pub scales: &'a [f32],
}

/// One or more matrices of the same shape, each cut into panels of as many columns as the
/// registers hold, and laid out in the order in which they are read.
pub struct Matrix {
    pub arch: Arch,
    integers: Option<IntegerUnit>,
    pub inputs: usize,
    /// Rounded up to whole vectors, by [`padded`].
    pub outputs: usize,
    count: usize,
    /// Words in a column.
    depth: usize,
    /// Columns in a panel.
    panel_width: usize,
    /// The bias, each matrix's scale for each column, and then the panels.
    values: Buffer,
}

impl Matrix {
    pub fn of(arithmetic: Arithmetic, layer: &Linear) -> Result<Self> {
        let weight = |_, input, output| layer.weights[input * layer.outputs + output];
        Self::stack(arithmetic, 1, layer.inputs, &layer.bias, weight)
    }

    /// `weight` takes the matrix, input and output; the bias gives the number of outputs.
    pub fn stack(
        arithmetic: Arithmetic,
        count: usize,
        inputs: usize,
        bias: &[f32],
        weight: impl Fn(usize, usize, usize) -> f32,
    ) -> Result<Self> {
        let outputs = padded(bias.len());
        let Arithmetic { arch, integers } = arithmetic.for_shape(inputs, outputs);
        let depth = if integers.is_some() { quantise::words(inputs) } else { inputs };
        let panel_width = with_simd!(arch, |simd| panel_width(simd, outputs));
        let values = Buffer::zeroed(outputs * (1 + count * (1 + depth)))?;
        let mut stack = Self { arch, integers, inputs, outputs, count, depth, panel_width, values };
        stack.values[..bias.len()].copy_from_slice(bias);
        let mut plain = vec![0.0; inputs * outputs];
        for nth in 0..count {
            for (input, row) in plain.chunks_exact_mut(outputs).enumerate() {
                for (output, value) in row[..bias.len()].iter_mut().enumerate() {
                    let exact = weight(nth, input, output);
                    *value = if exact.abs() < NEGLIGIBLE { 0.0 } else { exact };
                }
            }
            stack.pack(nth, &plain);
        }
        Ok(stack)
    }

    /// Packs one matrix, given row by row.
    fn pack(&mut self, nth: usize, plain: &[f32]) {
        let Self { outputs, depth, panel_width, .. } = *self;
        let first_panel = self.first_panel() + nth * depth * outputs;
        let (front, panels) = self.values.split_at_mut(first_panel);
        let words = self.integers.map(|unit| {
            let scales = &mut front[(1 + nth) * outputs..][..outputs];
            quantise::weights(plain, scales, unit)
        });
        for (at, row) in words.as_deref().unwrap_or(plain).chunks_exact(outputs).enumerate() {
            for (panel, part) in row.chunks_exact(panel_width).enumerate() {
                panels[(panel * depth + at) * panel_width..][..panel_width].copy_from_slice(part);
            }
        }
    }

    fn first_panel(&self) -> usize {
        (1 + self.count) * self.outputs
    }

    pub fn bias(&self) -> &[f32] {
        &self.values[..self.outputs]
    }

    pub fn is_integer(&self) -> bool {
        self.integers.is_some()
    }

    /// The words that an input row of this many channels takes.
    pub fn words(&self, channels: usize) -> usize {
        if self.is_integer() { quantise::words(channels) } else { channels }
    }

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

/// The widest tile of sums that the registers hold, and that divides the outputs.
#[inline(always)]
fn panel_width<S: Simd>(_: S, outputs: usize) -> usize {
    let most: usize = if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
    S::F32_LANES << (outputs / S::F32_LANES).trailing_zeros().min(most.ilog2())
}
