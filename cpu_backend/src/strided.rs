//! Convolutions of stride 2, as plain products of gathered patches.

use frnet_core::{Conv, Grid, Linear, Result};
use pulp::Arch;
use rayon::prelude::*;

use crate::machine::Machine;
use crate::matrix::{End, Matrix, ROW_STEP, Start};
use crate::simd::padded;

/// Output pixels in a task. At the released width their patches take 216 KiB, and so are still in
/// the second-level cache when they are multiplied.
const TASK_PIXELS: usize = 4 * ROW_STEP;

pub struct Strided {
    matrix: Matrix,
    size: usize,
    channels: usize,
}

impl Strided {
    pub fn new(arch: Arch, layer: &Conv) -> Result<Self> {
        let Conv { outputs, size, weights, bias, .. } = layer.clone();
        let flat = Linear { inputs: size * size * layer.inputs, outputs, weights, bias };
        Ok(Self { matrix: Matrix::of(arch, &flat)?, size, channels: layer.inputs })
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
        let Matrix { inputs, outputs, .. } = &self.matrix;
        let tasks = output[..small.pixels() * outputs].par_chunks_mut(TASK_PIXELS * outputs);
        machine.run(tasks.enumerate(), TASK_PIXELS * inputs, |(task, output), scratch| {
            let patches = &mut scratch[..output.len() / outputs * inputs];
            for (pixel, patch) in (task * TASK_PIXELS..).zip(patches.chunks_mut(*inputs)) {
                let centre = [pixel / small.columns * 2, pixel % small.columns * 2];
                self.gather(grid, input, centre, patch);
            }
            self.matrix.multiply(patches, output, Start::Bias, end);
        })
    }

    fn gather(&self, grid: Grid, input: &[f32], centre: [usize; 2], patch: &mut [f32]) {
        let mut taps = patch.chunks_mut(self.channels);
        let around = |at: usize| (at..at + self.size).map(|at| at.wrapping_sub(self.size / 2));
        for row in around(centre[0]) {
            for (column, tap) in around(centre[1]).zip(&mut taps) {
                if row < grid.rows && column < grid.columns {
                    let first = (row * grid.columns + column) * padded(self.channels);
                    tap.copy_from_slice(&input[first..][..self.channels]);
                } else {
                    tap.fill(0.0);
                }
            }
        }
    }
}
