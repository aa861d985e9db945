//! The loops of a product: over matrices, panels, tiles of rows, and then words.
//!
//! A narrow layer's tile takes about 200 cycles, so bounds are checked once, when a [`Product`] is
//! made, and the loops use raw pointers.
#![expect(unsafe_code)]

use std::marker::PhantomData;

use pulp::{Arch, Simd};

use super::integer_unit::AnyKernel;
use super::kernel::{Float, Floats, Kernel, Words, cast};
use super::lookahead::Cursor;
use super::{Lookahead, Matrix};
use crate::simd::{Stepper, Vector};

/// As wide as the widest panel.
const NO_START: &[f32] = &[0.0; 64];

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

/// For each of the stack's matrices, `input` holds `rows` rows of `stride` words, and `output` as
/// many rows of the matrix's outputs, apart from them.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    matrix: &'a Matrix,
    input: *const f32,
    output: *mut f32,
    /// From one matrix's input and output to the next's.
    slab_len: usize,
    rows: usize,
    stride: usize,
    /// Words of each input row that are multiplied; at most `stride`.
    depth: usize,
    /// For integers, one for each row of each matrix.
    scales: *const f32,
    start: Start<'a>,
    end: End,
    borrowed: PhantomData<&'a mut [f32]>,
}

/// One matrix's input, and the columns of one panel in everything else.
struct Panel {
    first_column: usize,
    input: *const f32,
    row_scales: *const f32,
    weights: *const f32,
    column_scales: *const f32,
    output: *mut f32,
    outputs: usize,
    bias: *const f32,
    /// Moves through the following panel, and reaches its end as this one is finished.
    next_weights: Cursor,
}

impl<'a> Product<'a> {
    pub fn of_rows(
        matrix: &'a Matrix,
        input: &'a [f32],
        scales: &'a [f32],
        output: &'a mut [f32],
        start: Start<'a>,
        end: End,
    ) -> Self {
        let rows = output.len() / matrix.outputs;
        let stride = input.len() / rows;
        assert!(matrix.count == 1 && (!matrix.is_integer() || scales.len() >= rows));
        if let Start::Gathered { table, rows: listed } = start {
            let last = listed[..rows].iter().copied().fold(0, u32::max);
            assert!((last as usize + 1) * matrix.outputs <= table.len());
        }
        Self {
            matrix,
            input: input.as_ptr(),
            output: output.as_mut_ptr(),
            slab_len: 0,
            rows,
            stride,
            depth: stride.min(matrix.depth),
            scales: scales.as_ptr(),
            start,
            end,
            borrowed: PhantomData,
        }
    }

    pub fn of_slabs(matrix: &'a Matrix, slabs: Slabs<'a>) -> Self {
        let Slabs { values, slab_len, rows, channels, scales } = slabs;
        let stride = matrix.words(channels);
        assert!(rows * stride.max(matrix.outputs) <= slab_len);
        assert!(!matrix.is_integer() || scales.len() >= matrix.count * rows);
        let output = values[..(matrix.count + 1) * slab_len].as_mut_ptr();
        Self {
            matrix,
            input: output.wrapping_add(slab_len),
            output,
            slab_len,
            rows,
            stride,
            depth: stride.min(matrix.depth),
            scales: scales.as_ptr(),
            start: Start::Zero,
            end: End::Plain,
            borrowed: PhantomData,
        }
    }

    pub fn run(self, lookahead: &mut Lookahead) {
        match (self.matrix.integers.map(|unit| unit.kernel), self.matrix.arch) {
            #[cfg(target_arch = "x86_64")]
            (Some(AnyKernel::Avx512Vnni(kernel)), _) => self.run_on(kernel, lookahead),
            #[cfg(target_arch = "x86_64")]
            (Some(AnyKernel::Avx512(kernel)), _) => self.run_on(kernel, lookahead),
            #[cfg(target_arch = "x86_64")]
            (Some(AnyKernel::AvxVnni(kernel)), _) => self.run_on(kernel, lookahead),
            #[cfg(target_arch = "x86_64")]
            (Some(AnyKernel::Avx2(kernel)), _) => self.run_on(kernel, lookahead),
            #[cfg(target_arch = "aarch64")]
            (Some(AnyKernel::Neon(kernel)), _) => self.run_on(kernel, lookahead),
            (Some(AnyKernel::Plain(kernel)), _) => self.run_on(kernel, lookahead),
            #[cfg(target_arch = "x86_64")]
            (None, Arch::V4(simd)) => self.run_on(Float(simd), lookahead),
            #[cfg(target_arch = "x86_64")]
            (None, Arch::V3(simd)) => self.run_on(Float(simd), lookahead),
            #[cfg(target_arch = "aarch64")]
            (None, Arch::Neon(simd)) => self.run_on(Float(simd), lookahead),
            (None, _) => self.run_on(Float(pulp::Scalar::new()), lookahead),
        }
    }

    /// Each shape of tile is a function of its own, which gives it all the registers.
    fn run_on<K: Kernel>(self, kernel: K, lookahead: &mut Lookahead) {
        macro_rules! sweep {
            ($product:expr, $rows:literal x $width:literal) => {
                kernel.vectorize(
                    #[inline(always)]
                    move || $product.sweep::<K, $rows, $width>(kernel, lookahead),
                )
            };
        }
        let lanes = <K::Simd>::F32_LANES;
        assert!(self.matrix.panel_width.is_multiple_of(lanes));
        match (self.matrix.panel_width / lanes, self.stride) {
            (4, _) if const { <K::Simd>::REGISTER_COUNT >= 32 } => sweep!(self, 6 x 4),
            (2, _) => sweep!(self, 6 x 2),
            // With a constant stride, the twelve rows' addresses need no arithmetic, which would
            // otherwise cost more than the products. These are the narrow models'.
            (1, 8) if const { !K::IS_INTEGER } => sweep!(Self { stride: 8, ..self }, 12 x 1),
            (1, 16) if const { !K::IS_INTEGER } => sweep!(Self { stride: 16, ..self }, 12 x 1),
            (1, 32) if const { !K::IS_INTEGER } => sweep!(Self { stride: 32, ..self }, 12 x 1),
            (1, _) if const { <K::Simd>::F32_LANES == 16 } => sweep!(self, 12 x 1),
            _ => unreachable!("no tile is {} columns wide", self.matrix.panel_width),
        }
    }

    #[inline(always)]
    fn sweep<K: Kernel, const ROWS: usize, const WIDTH: usize>(
        self,
        kernel: K,
        lookahead: &mut Lookahead,
    ) {
        let Matrix { outputs, count, depth, .. } = *self.matrix;
        let panel_width = WIDTH * <K::Simd>::F32_LANES;
        let values = self.matrix.values.as_ptr();
        let mut weights = values.wrapping_add(self.matrix.first_panel());
        let step = (size_of::<f32>() * panel_width).div_ceil(self.rows.div_ceil(ROWS).max(1));
        let in_whole_tiles = self.rows - self.rows % ROWS;
        for nth in 0..count {
            let mut first_column = 0;
            while first_column < outputs {
                let following = weights.wrapping_add(depth * panel_width);
                let mut panel = Panel {
                    first_column,
                    input: self.input.wrapping_add(nth * self.slab_len),
                    row_scales: self.scales.wrapping_add(nth * self.rows),
                    weights,
                    column_scales: values.wrapping_add((1 + nth) * outputs + first_column),
                    output: self.output.wrapping_add(nth * self.slab_len + first_column),
                    outputs,
                    bias: values.wrapping_add(first_column),
                    next_weights: Cursor { address: following.addr(), step },
                };
                let mut row = 0;
                // SAFETY: the panel is one of this product's, and each tile's rows are under `rows`.
                unsafe {
                    while row < in_whole_tiles {
                        self.tile::<K, ROWS, WIDTH>(kernel, &mut panel, row, lookahead);
                        row += ROWS;
                    }
                    while row < self.rows {
                        self.tile::<K, 1, WIDTH>(kernel, &mut panel, row, lookahead);
                        row += 1;
                    }
                }
                weights = following;
                first_column += panel_width;
            }
        }
    }

    /// Each sum is taken in input order, so a row's result does not depend on its place.
    ///
    /// # Safety
    /// The panel must be one of this product's, `WIDTH` vectors wide, and have these rows.
    #[inline(always)]
    #[expect(unsafe_op_in_unsafe_fn, clippy::needless_range_loop)]
    unsafe fn tile<K: Kernel, const ROWS: usize, const WIDTH: usize>(
        &self,
        kernel: K,
        panel: &mut Panel,
        first_row: usize,
        lookahead: &mut Lookahead,
    ) {
        let simd = kernel.simd();
        let outputs = panel.outputs;
        let output = panel.output.add(first_row * outputs);
        let mut sums = [[simd.splat_u32s(0); WIDTH]; ROWS];
        macro_rules! vector {
            ($first:expr, $column:expr) => {
                Vector(simd, (*$first.cast::<Unaligned<Floats<K>>>().add($column)).0)
            };
        }
        // Runs `$body` for each sum, with `$address` as the start of its row, which `$next` gives.
        // The rows are spelt out: one loop that stayed rolled would keep the sums in memory, and
        // storing them after each multiply-add more than halves the speed.
        const { assert!(ROWS <= 12) };
        macro_rules! each {
            ($address:ident = $next:expr, |$row:ident, $column:ident| $body:expr) => {{
                each!(0 1 2 3 4 5 6 7 8 9 10 11: $address = $next, |$row, $column| $body);
            }};
            ($($nth:literal)*: $address:ident = $next:expr, |$row:ident, $column:ident| $body:expr) => {
                $(if const { $nth < ROWS } {
                    let $row: usize = $nth;
                    let $address = $next;
                    for $column in 0..WIDTH {
                        $body;
                    }
                })*
            };
        }
        // Likewise, with the address of the values that the row's sums start from.
        macro_rules! each_start {
            (|$row:ident, $column:ident, $address:ident| $body:expr) => {{
                match self.start {
                    Start::Zero => each!($address = NO_START.as_ptr(), |$row, $column| $body),
                    Start::Bias => each!($address = panel.bias, |$row, $column| $body),
                    Start::Output => {
                        let mut rows = Stepper::new(output, outputs);
                        each!($address = rows.step(), |$row, $column| $body);
                    }
                    Start::Gathered { table, rows } => {
                        let table = table.as_ptr().add(panel.first_column);
                        let listed = rows.as_ptr().add(first_row);
                        let address = |row| table.add(*listed.add(row) as usize * outputs);
                        each!($address = address($row), |$row, $column| $body);
                    }
                }
            }};
        }

        if !K::IS_INTEGER {
            each_start!(|row, column, start| {
                sums[row][column] = cast(vector!(start, column).1)
            });
        }
        let input = panel.input.add(first_row * self.stride).cast::<u32>();
        let weights = panel.weights.cast::<Unaligned<[Words<K>; WIDTH]>>();
        let mut next_weights = panel.next_weights;
        let idle = Cursor { address: input.addr(), step: 0 };
        let mut next_data = lookahead.take(self.depth).unwrap_or(idle);
        for at in 0..self.depth {
            // Narrow weights stay in the cache.
            if WIDTH > 1 {
                next_weights.prefetch();
            }
            next_data.prefetch();
            let weights = (*weights.add(at)).0;
            for row in 0..ROWS {
                let word = simd.splat_u32s(*input.add(row * self.stride + at));
                for column in 0..WIDTH {
                    sums[row][column] =
                        kernel.multiply_add(word, weights[column], sums[row][column]);
                }
            }
        }
        panel.next_weights = next_weights;
        if K::IS_INTEGER {
            let row_scales = panel.row_scales.add(first_row);
            each_start!(|row, column, start| {
                let sum = Vector(simd, kernel.to_floats(sums[row][column]));
                let scaled = sum * vector!(panel.column_scales, column);
                let whole = vector!(start, column).plus(*row_scales.add(row), scaled);
                sums[row][column] = cast(whole.1)
            });
        }

        let mut rows = Stepper::new(output, outputs);
        macro_rules! store {
            (|$sum:ident, $target:ident| $value:expr) => {
                each!(first = rows.step(), |row, column| {
                    let $sum = Vector(simd, cast(sums[row][column]));
                    let $target = first.cast::<Unaligned<Floats<K>>>().add(column);
                    *$target = Unaligned($value.1)
                })
            };
        }
        match self.end {
            End::Plain => store!(|sum, target| sum),
            End::Relu => store!(|sum, target| sum.relu()),
            End::ReluAdded => store!(|sum, target| sum.relu() + vector!(target, 0)),
            End::HardSwish => store!(|sum, target| sum.hard_swish()),
        }
    }
}

/// In place of `read_unaligned` and `write_unaligned`, whose debug checks are as slow as a cast's.
#[repr(C, packed)]
struct Unaligned<T>(T);
