//! The numbers behind a plan's constants.

use half::bf16;

use crate::device_plan::{Constant, Interpolation, Rows, TILE, Values};
use crate::graph::{Graph, Work};
use crate::terms::split;

/// Products that share an exponent. A bias term that is alone in its group loses nothing.
const GROUP: usize = 8;

impl Constant {
    /// Row after row. Fractions are pairs of values that make up `f32` words.
    pub fn matrix(&self, graph: &Graph) -> Vec<bf16> {
        let (rows, columns) = (self.depth * TILE, self.width * TILE);
        let mut matrix = vec![bf16::ZERO; rows * columns];
        let conv = |node: usize| match &graph.nodes[node].work {
            Work::Layer(layer) => &layer.conv,
            _ => unreachable!("only layers have weights"),
        };
        let mut set_row = |row: usize, values: &[f32], term: usize| {
            for (to, &value) in matrix[row * columns..][..columns].iter_mut().zip(values) {
                *to = split(value)[term];
            }
        };
        match self.values {
            Values::Ones => matrix.fill(bf16::ONE),
            Values::Weights { node, ref inputs, first_output, term } => {
                let (conv, mut first_row) = (conv(node), 0);
                for range in inputs {
                    for (row, input) in (first_row..).zip(range.clone()) {
                        let weights = &conv.weights[input * conv.outputs..][..conv.outputs];
                        set_row(row, &weights[first_output..], term);
                    }
                    first_row += range.len().next_multiple_of(TILE);
                }
            }
            Values::Bias { node, first_output } => {
                (0..3)
                    .for_each(|term| set_row(term * GROUP, &conv(node).bias[first_output..], term));
            }
            Values::Transposed(ref values) => {
                let original =
                    Self { values: *values.clone(), depth: self.width, width: self.depth };
                for (index, value) in original.matrix(graph).into_iter().enumerate() {
                    matrix[index % rows * columns + index / rows] = value;
                }
            }
            Values::Fractions { source, target } => {
                for (row, pair) in matrix.chunks_mut(2).take(target).enumerate() {
                    let bits = Rows::aligned_corners(row, source, target).1.to_bits();
                    pair.copy_from_slice(&[bits as u16, (bits >> 16) as u16].map(bf16::from_bits));
                }
            }
        }
        matrix
    }
}

impl Interpolation {
    /// One term's plane: for each target column, the weights of the pixels in its stripe's span.
    pub fn plane(&self, term: usize) -> Vec<bf16> {
        let locate = |x| Rows::aligned_corners(x, self.source_width, self.target_width);
        let mut plane = vec![bf16::ZERO; self.target_width.next_multiple_of(TILE) * TILE];
        for (x, row) in plane.chunks_mut(TILE).take(self.target_width).enumerate() {
            let ((left, fraction), (first, _)) = (locate(x), locate(x / TILE * TILE));
            row[left - first] = split(1.0 - fraction)[term];
            row[left - first + 1] = split(fraction)[term];
        }
        plane
    }
}
