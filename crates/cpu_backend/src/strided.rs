//! Convolutions of stride 2, as plain products of gathered patches.

use frnet_core::{Grid, Result};
use frnet_network::Conv;
use pulp::Simd;
use rayon::prelude::*;

use crate::buffer::take;
use crate::machine::Machine;
use crate::matrix::{Arithmetic, End, Matrix, ROW_STEP, Start};
use crate::rows;
use crate::simd::{padded, with_simd};

/// Output pixels in a task. At the released width their patches take 216 KiB, and so are still in
/// the second-level cache when they are multiplied.
const TASK_PIXELS: usize = 4 * ROW_STEP;

pub struct Strided {
    matrix: Matrix,
    size: usize,
    /// Of the input, rounded up to whole vectors.
    channels: usize,
}

impl Strided {
    pub fn new(arithmetic: Arithmetic, layer: &Conv) -> Result<Self> {
        let channels = padded(layer.inputs);
        let weight = |_, input: usize, output| {
            let (tap, channel) = (input / channels, input % channels);
            let row = tap * layer.inputs + channel;
            if channel < layer.inputs { layer.weights[row * layer.outputs + output] } else { 0.0 }
        };
        let inputs = layer.size * layer.size * channels;
        let matrix = Matrix::stack(arithmetic, 1, inputs, &layer.bias, weight)?;
        Ok(Self { matrix, size: layer.size, channels })
    }

    /// `grid` is the input's.
    pub fn run(
        &self,
        machine: &mut Machine,
        grid: Grid,
        input: &[f32],
        output: &mut [f32],
        end: End,
    ) -> Result<()> {
        let small = grid.reduced(2);
        let Matrix { arch, inputs, outputs, .. } = self.matrix;
        let tasks = output[..small.pixels() * outputs].par_chunks_mut(TASK_PIXELS * outputs);
        machine.run(tasks.enumerate(), TASK_PIXELS * inputs, |(task, output), scratch| {
            let patches = &mut scratch[..output.len() / outputs * inputs];
            let first = task * TASK_PIXELS;
            let mut centre = [first / small.columns * 2, first % small.columns * 2];
            with_simd!(arch, |simd| for patch in patches.chunks_exact_mut(inputs) {
                self.gather(simd, grid, input, centre, patch);
                centre[1] += 2;
                if centre[1] >= grid.columns {
                    centre = [centre[0] + 2, 0];
                }
            });
            self.matrix.multiply(patches, output, Start::Bias, end);
        })
    }

    /// The grid's sides are even, so a patch can leave it only at the top and on the left.
    #[inline(always)]
    fn gather<S: Simd>(
        &self,
        simd: S,
        grid: Grid,
        input: &[f32],
        [row, column]: [usize; 2],
        mut patch: &mut [f32],
    ) {
        let radius = self.size / 2;
        let outside = radius.saturating_sub(column);
        for down in 0..self.size {
            let line = take(&mut patch, self.size * self.channels);
            let Some(row) = (row + down).checked_sub(radius) else {
                line.fill(0.0);
                continue;
            };
            let (left, line) = line.split_at_mut(outside * self.channels);
            if outside > 0 {
                left.fill(0.0);
            }
            let first = (row * grid.columns + column + outside - radius) * self.channels;
            rows::copy(simd, &input[first..][..line.len()], line);
        }
    }
}
