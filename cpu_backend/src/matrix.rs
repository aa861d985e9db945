//! Packed weights, and the one matrix product that every layer comes down to.

use frnet_core::{Linear, Result};
use pulp::{Arch, Simd};

use crate::buffer::Buffer;
use crate::machine::count_multiply_adds;
use crate::simd::{Vector, padded, prefetch, vectors, vectors_mut, with_simd};

/// Products are fastest on a multiple of this many rows, since the rest go one at a time.
///
/// The inner loop keeps a tile of sums in registers: 12 rows by 1 vector, or 6 rows by 2 or 4.
/// Twelve sums leave four of AVX2's 16 registers for the operands, and are enough independent
/// multiply-adds to hide their latency. With 32 registers there is room for 24 sums.
pub const ROW_STEP: usize = 12;
/// Smaller weights are packed as zero: they change no sum, and subnormal products are slow.
const NEGLIGIBLE: f32 = 1e-25;

/// What a sum starts from.
#[derive(Clone, Copy)]
pub enum Start {
    Zero,
    Bias,
    /// The value already in the output.
    Output,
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

/// One or more matrices of the same shape, each cut into panels of as many columns as the
/// registers hold, and laid out in the order in which they are read.
pub struct Matrix {
    pub arch: Arch,
    pub inputs: usize,
    /// Rounded up to whole vectors, by [`padded`].
    pub outputs: usize,
    /// The bias, then the panels.
    values: Buffer,
}

impl Matrix {
    pub fn of(arch: Arch, layer: &Linear) -> Result<Self> {
        let weight = |_, input, output| layer.weights[input * layer.outputs + output];
        Self::stack(arch, 1, layer.inputs, &layer.bias, weight)
    }

    /// `weight` takes the matrix, input and output; the bias gives the number of outputs.
    pub fn stack(
        arch: Arch,
        count: usize,
        inputs: usize,
        bias: &[f32],
        weight: impl Fn(usize, usize, usize) -> f32,
    ) -> Result<Self> {
        let outputs = padded(bias.len());
        let mut values = Buffer::zeroed(outputs * (1 + count * inputs))?;
        values[..bias.len()].copy_from_slice(bias);
        let mut rest = &mut values[outputs..];
        for matrix in 0..count {
            let mut first = 0;
            while first < outputs {
                let width = with_simd!(arch, |simd| panel_width(simd, outputs - first));
                for input in 0..inputs {
                    let row = crate::buffer::take(&mut rest, width);
                    for (packed, output) in row.iter_mut().zip(first..bias.len()) {
                        let value = weight(matrix, input, output);
                        *packed = if value.abs() < NEGLIGIBLE { 0.0 } else { value };
                    }
                }
                first += width;
            }
        }
        Ok(Self { arch, inputs, outputs, values })
    }

    pub fn bias(&self) -> &[f32] {
        &self.values[..self.outputs]
    }

    /// Multiplies as many rows as `output` holds. Input rows may be longer than the matrix has
    /// inputs, or shorter: missing values count as zero and cost nothing.
    pub fn multiply(&self, input: &[f32], output: &mut [f32], start: Start, end: End) {
        let rows = output.len() / self.outputs;
        let Some(stride) = input.len().checked_div(rows) else { return };
        let product = Product { input, stride, depth: stride.min(self.inputs), rows, start, end };
        count_multiply_adds(rows * product.depth * self.outputs);
        with_simd!(self.arch, |simd| product.run(simd, self, 0, output));
    }

    /// Multiplies the rows in slab `n + 1` by the stack's matrix `n`, into slab `n`.
    pub fn multiply_slabs(&self, slabs: &mut [f32], slab_len: usize, rows: usize, stride: usize) {
        let matrices = slabs.len() / slab_len - 1;
        let depth = stride.min(self.inputs);
        count_multiply_adds(matrices * rows * depth * self.outputs);
        with_simd!(self.arch, |simd| {
            for nth in 0..matrices {
                let (output, input) = slabs[nth * slab_len..].split_at_mut(slab_len);
                let product =
                    Product { input, stride, depth, rows, start: Start::Zero, end: End::Plain };
                product.run(simd, self, nth, output);
            }
        });
    }
}

/// A power of two of vectors, up to the widest tile of sums that the registers hold.
#[inline(always)]
fn panel_width<S: Simd>(_: S, columns_left: usize) -> usize {
    let most = if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
    S::F32_LANES << (columns_left / S::F32_LANES).min(most).ilog2()
}

struct Product<'a> {
    input: &'a [f32],
    /// Values from one input row to the next.
    stride: usize,
    /// Values of each input row that are multiplied.
    depth: usize,
    rows: usize,
    start: Start,
    end: End,
}

/// `WIDTH` vectors of columns. The output starts at the panel's first column.
struct Panel<'a, S: Simd, const WIDTH: usize> {
    weights: &'a [S::f32s],
    bias: &'a [S::f32s],
    output: &'a mut [S::f32s],
    output_stride: usize,
    /// The next address to prefetch. It moves `ahead_step` bytes at a time through the following
    /// panel, and reaches its end as this one is finished.
    ahead: *const u8,
    ahead_step: usize,
}

impl Product<'_> {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, matrix: &Matrix, nth: usize, output: &mut [f32]) {
        let panels = &matrix.values[matrix.outputs * (1 + nth * matrix.inputs)..];
        let mut first = 0;
        while first < matrix.outputs {
            let width = panel_width(simd, matrix.outputs - first);
            let (weights, following) =
                panels[first * matrix.inputs..].split_at(width * matrix.inputs);
            macro_rules! sweep {
                ($product:expr, $rows:literal x $width:literal) => {
                    $product.sweep::<S, $rows, $width>(
                        simd,
                        Panel {
                            weights: vectors(simd, weights),
                            bias: vectors(simd, &matrix.bias()[first..]),
                            output: vectors_mut(simd, &mut output[first..]),
                            output_stride: matrix.outputs / S::F32_LANES,
                            ahead: following.as_ptr().cast(),
                            ahead_step: (size_of::<f32>() * width)
                                .div_ceil(self.rows.div_ceil($rows)),
                        },
                    )
                };
            }
            match width / S::F32_LANES {
                4 if S::REGISTER_COUNT >= 32 => sweep!(self, 6 x 4),
                2 => sweep!(self, 6 x 2),
                // With a constant stride, the twelve rows' addresses need no arithmetic, which
                // would otherwise cost more than the products. These are the narrow model's.
                _ if self.stride == 16 => sweep!(Product { stride: 16, ..*self }, 12 x 1),
                _ if self.stride == 32 => sweep!(Product { stride: 32, ..*self }, 12 x 1),
                _ => sweep!(self, 12 x 1),
            }
            first += width;
        }
    }

    #[inline(always)]
    fn sweep<S: Simd, const ROWS: usize, const WIDTH: usize>(
        &self,
        simd: S,
        mut panel: Panel<S, WIDTH>,
    ) {
        for group in 0..self.rows / ROWS {
            self.tile::<S, ROWS, WIDTH>(simd, &mut panel, group * ROWS);
        }
        for row in self.rows - self.rows % ROWS..self.rows {
            self.tile::<S, 1, WIDTH>(simd, &mut panel, row);
        }
    }

    /// Each sum is taken in input order, so a row's result does not depend on its place.
    #[inline(always)]
    #[expect(unsafe_code, clippy::needless_range_loop)]
    fn tile<S: Simd, const ROWS: usize, const WIDTH: usize>(
        &self,
        simd: S,
        panel: &mut Panel<S, WIDTH>,
        first_row: usize,
    ) {
        let stride = self.stride;
        let output_stride = panel.output_stride;
        let input = self.input[first_row * stride..][..ROWS * stride].as_ptr();
        let output = &mut panel.output[first_row * output_stride..];
        let output = output[..(ROWS - 1) * output_stride + WIDTH].as_mut_ptr();
        let mut sums = [[Vector::splat(simd, 0.0); WIDTH]; ROWS];
        macro_rules! each {
            (|$sum:ident, $target:ident, $column:tt| $body:expr) => {
                for row in 0..ROWS {
                    for column in 0..WIDTH {
                        // SAFETY: the slice behind `output` was cut to hold exactly this tile.
                        let $target = unsafe { &mut *output.add(row * output_stride + column) };
                        let ($sum, $column) = (&mut sums[row][column], column);
                        $body;
                    }
                }
            };
        }
        match self.start {
            Start::Zero => {}
            Start::Bias => each!(|sum, _target, column| sum.1 = panel.bias[column]),
            Start::Output => each!(|sum, target, _| sum.1 = *target),
        }
        let mut ahead = panel.ahead;
        for (at, weights) in panel.weights.as_chunks::<WIDTH>().0[..self.depth].iter().enumerate() {
            if WIDTH > 1 {
                prefetch(ahead);
                ahead = ahead.wrapping_add(panel.ahead_step);
            }
            for row in 0..ROWS {
                // SAFETY: `input` holds `ROWS` rows of `stride` values, and `depth <= stride`.
                let value = Vector::splat(simd, unsafe { *input.add(row * stride + at) });
                for column in 0..WIDTH {
                    sums[row][column] =
                        value.mul_add(Vector(simd, weights[column]), sums[row][column]);
                }
            }
        }
        panel.ahead = ahead;
        match self.end {
            End::Plain => each!(|sum, target, _| *target = sum.1),
            End::Relu => each!(|sum, target, _| *target = sum.relu().1),
            End::ReluAdded => {
                each!(|sum, target, _| *target = (sum.relu() + Vector(simd, *target)).1)
            }
            End::HardSwish => each!(|sum, target, _| *target = sum.hard_swish().1),
        }
    }
}
