//! The ops of each kind of node.
//!
//! Loads and stores pass through the accumulator, so none comes between a product and its pack.

use std::ops::Range;

use frnet_core::Conv;

use super::builder::Builder;
use super::passes::{Pass, Segment, depth};
use crate::device_plan::{
    Constant, Contents, Interpolation, Op, Rows, TILE, TILE_BYTES, Terms, Tiles,
};
use crate::graph::{Layer, NodeId, PostOp, Source};

/// Tiles of a layer's inputs, and the rows of its weights that they meet.
struct Factor {
    left: Terms<Tiles>,
    depth: usize,
    inputs: Vec<Range<usize>>,
    ring: RingRow,
}

/// Which input row a product reads: for output row `y`, row `y * stride + dy`.
///
/// A convolution keeps its last three input rows in a ring in the workspace. The default is no ring.
#[derive(Clone, Copy, Default)]
struct RingRow {
    stride: usize,
    dy: isize,
    /// Tiles from one row of the ring to the next.
    pitch: usize,
}

/// The pairs of terms whose products count. Low times low is below the matrix unit's own error.
fn pairs(left: Terms<Tiles>, right: Terms<Tiles>) -> impl Iterator<Item = (Tiles, Tiles)> {
    let crossed = [left.low.zip(Some(right.high)), Some(left.high).zip(right.low)];
    crossed.into_iter().flatten().chain([(left.high, right.high)])
}

/// Which variant of [`Op::Product`] to use.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Transposed,
    SecondHalf,
}

fn product(
    (left, right): (Tiles, Tiles),
    depth: usize,
    width: usize,
    ring: RingRow,
    form: Form,
) -> Op {
    let RingRow { stride, dy, pitch: ring_pitch } = ring;
    let second_half = form == Form::SecondHalf;
    let transposed = form == Form::Transposed;
    Op::Product { left, right, depth, width, second_half, transposed, stride, dy, ring_pitch }
}

/// The rows of a convolution's weights that the segments meet at some taps. The weights have
/// `channels` rows for each tap.
fn weight_rows(segments: &[Segment], taps: Range<usize>, channels: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    for tap in taps {
        let first = tap * channels;
        rows.extend(
            segments.iter().map(|segment| first + segment.inputs.start..first + segment.inputs.end),
        );
    }
    rows
}

impl Builder<'_> {
    pub fn layer(&mut self, pass: &Pass, layer: &Layer) {
        let terms = layer.operands.terms(self.precision);
        let factors = if layer.is_pointwise() {
            self.pointwise_factors(pass, terms)
        } else {
            self.window_factors(pass, layer, terms)
        };
        let post_ops = pass.post_ops(layer);
        let addend = |post_op: &PostOp| match *post_op {
            PostOp::Combine(_, source) => Some(self.load(source, &pass.outputs, 2)),
            PostOp::Activate(_) => None,
        };
        let addends: Vec<_> = post_ops.iter().map(addend).collect();
        // Finished logits are turned into labels, and never stored. A classifier's partial sums are
        // stored as any others, though transposed like its logits.
        let classifies = layer.classifies && pass.output == pass.node;
        let output = pass.output;
        let terms_out = self.values[pass.output].terms;
        let source = Source { node: output, rows: Rows::Own };
        let result = (!classifies).then(|| self.hold(source, pass.outputs.clone(), terms_out));

        for chunk in self.values.covering(output, &pass.outputs) {
            let offset = chunk.tiles.start - pass.outputs.start;
            let width = chunk.tiles.len();
            self.products(pass, &factors, &chunk.tiles, layer.classifies);
            for (post_op, addend) in post_ops.iter().zip(&addends) {
                match (*post_op, addend.map(|terms| terms.map(|at| at.offset(offset)))) {
                    (PostOp::Combine(combination, _), Some(Terms { high, low: Some(low) })) => {
                        self.ops.push(Op::Combine { combination, high, low, width });
                    }
                    (PostOp::Activate(activation), _) => {
                        self.ops.push(Op::Activate { activation, width });
                    }
                    (PostOp::Combine(..), _) => unreachable!("addends are loaded with two terms"),
                }
            }
            self.ops.push(result.map_or(Op::Classify, |result| Op::Pack {
                to: result.map(|at| at.offset(offset)),
                width,
            }));
        }
        if let Some(result) = result {
            self.store(pass.node, output, &pass.outputs, result);
        }
    }

    fn pointwise_factors(&mut self, pass: &Pass, terms: usize) -> Vec<Factor> {
        let factors = pass.segments.iter().map(|segment| Factor {
            left: self.load(segment.source, &segment.tiles, terms),
            depth: segment.tiles.len(),
            inputs: vec![segment.inputs.clone()],
            ring: RingRow::default(),
        });
        factors.collect()
    }

    /// One factor for each row of the kernel.
    ///
    /// A row of the ring holds one input row, once for each column of the kernel and shifted to
    /// match. Those copies lie end to end, so a whole row of the kernel is a single product.
    fn window_factors(&mut self, pass: &Pass, layer: &Layer, terms: usize) -> Vec<Factor> {
        let Conv { size, stride, inputs: channels, .. } = layer.conv;
        let row_tiles = size * depth(&pass.segments);
        let left = Terms::from_fn(terms, |_| self.allocate(size * row_tiles));
        let mut factors = Vec::new();
        for kernel_row in 0..size {
            let dy = kernel_row as isize - size as isize / 2;
            let ring = RingRow { stride, dy, pitch: if size == 1 { 0 } else { row_tiles } };
            let loads = self.window_loads(&pass.segments, size, ring, left);
            // Blocks go down the image, so the block before has already loaded the upper rows.
            // Only a block with none before it has to load those, in its warm-up.
            let is_shared_with_block_before = kernel_row + stride < size;
            if is_shared_with_block_before {
                self.warm_up.extend(loads);
            } else {
                self.ops.extend(loads);
            }
            let taps = kernel_row * size..(kernel_row + 1) * size;
            let inputs = weight_rows(&pass.segments, taps, channels);
            factors.push(Factor { left, depth: row_tiles, inputs, ring });
        }
        factors
    }

    /// The ops that fill one row of the ring at `ring_start`, for a kernel `taps` columns wide.
    fn window_loads(
        &self,
        segments: &[Segment],
        taps: usize,
        row: RingRow,
        ring_start: Terms<Tiles>,
    ) -> Vec<Op> {
        let RingRow { stride, dy, pitch: ring_pitch } = row;
        let tap_pitch = depth(segments);
        let mut loads = Vec::new();
        let mut offset = 0;
        for segment in segments {
            let source = self.graph.extent_of(segment.source.node);
            for chunk in self.values.covering(segment.source.node, &segment.tiles) {
                let planes = chunk.stored(ring_start.count());
                for (plane, start) in planes.iter().zip(ring_start.iter()) {
                    let to = start.offset(offset);
                    loads.push(Op::Window {
                        plane,
                        source,
                        stride,
                        dy,
                        taps,
                        to,
                        tap_pitch,
                        ring_pitch,
                    });
                }
                offset += chunk.tiles.len();
            }
        }
        loads
    }

    /// Sums the factors' products, and the bias, for some tiles of outputs. With `transposed`, each
    /// row of the accumulator is one output channel and not one point.
    fn products(
        &mut self,
        pass: &Pass,
        factors: &[Factor],
        tiles: &Range<usize>,
        transposed: bool,
    ) {
        let node = pass.node;
        let first_output = tiles.start * TILE;
        let width = tiles.len();
        let constant = |builder: &mut Self, contents, depth| {
            builder.constant(if transposed {
                Constant {
                    contents: Contents::Transposed(Box::new(contents)),
                    depth: width,
                    width: depth,
                }
            } else {
                Constant { contents, depth, width }
            })
        };
        let multiply = |builder: &mut Self, (rows, weights), depth, ring| {
            builder.ops.push(if transposed {
                product((weights, rows), depth, width, ring, Form::Transposed)
            } else {
                product((rows, weights), depth, width, ring, Form::Plain)
            });
        };
        for &Factor { left, depth, ref inputs, ring } in factors {
            let weights = Terms::from_fn(left.count(), |term| {
                let inputs = inputs.clone();
                constant(self, Contents::Weights { node, inputs, first_output, term }, depth)
            });
            pairs(left, weights).for_each(|pair| multiply(self, pair, depth, ring));
        }
        if pass.partial_sum.is_none() {
            let ones = self.constant(Constant { contents: Contents::Ones, depth: 1, width: 1 });
            let bias = constant(self, Contents::Bias { node, first_output }, 1);
            multiply(self, (ones, bias), 1, RingRow::default());
        }
    }

    /// The pieces' maxima go to spare rows of the planes that they are read from.
    pub fn pieces(&mut self, node: NodeId, source: NodeId) {
        let terms = self.values[self.graph.maximum_after(node)].terms;
        for chunk in &self.values[source].chunks {
            let planes = chunk.stored(terms);
            self.ops.push(Op::Maximum { from: planes, to: planes, rows: Rows::Scattered });
        }
    }

    pub fn maximum(&mut self, node: NodeId, source: NodeId) {
        for chunk in 0..self.values[node].chunks.len() {
            let to = self.planes(node, node, chunk);
            let from = self.values[source].chunks[chunk].stored(to.count());
            self.ops.push(Op::Maximum { from, to, rows: self.rows_written(node, node) });
        }
    }

    /// The matrix unit widens the source rows above and below, and the vector unit blends them.
    pub fn resize(&mut self, node: NodeId, from: NodeId) {
        let (source, target) = (self.graph.extent_of(from), self.graph.extent_of(node));
        let planes = Terms::from_fn(2, |term| {
            self.lasting(["high columns", "low columns"][term], TILE_BYTES, target.stripes())
        });
        let (source_width, target_width) = (source.width, target.width);
        self.device_plan.interpolations.push(Interpolation { planes, source_width, target_width });
        let columns = planes.map(|plane| {
            let to = self.allocate(1);
            self.warm_up.push(Op::Load { plane, rows: Rows::Stripe, to });
            to
        });
        let fractions = self.constant(Constant {
            contents: Contents::Fractions { source: source.height, target: target.height },
            depth: (target.height * size_of::<f32>()).div_ceil(TILE_BYTES),
            width: 1,
        });

        let pixels = Rows::span(source.width, target.width);
        for chunk in self.values[node].chunks.clone() {
            let tiles = &chunk.tiles;
            let width = chunk.tiles.len();
            let spans = [false, true].map(|lower| {
                self.load(
                    Source { node: from, rows: Rows::Span { source, lower, pixels } },
                    tiles,
                    2,
                )
            });
            for (form, span) in [Form::Plain, Form::SecondHalf].into_iter().zip(spans) {
                let widen = |pair| product(pair, 1, width, RingRow::default(), form);
                self.ops.extend(pairs(columns, span).map(widen));
            }
            let to =
                self.hold(Source { node, rows: Rows::Own }, tiles.clone(), self.values[node].terms);
            self.ops.extend([Op::Blend { fractions, width }, Op::Pack { to, width }]);
            self.store(node, node, tiles, to);
            self.release_unless_read_by(&[]);
        }
    }
}
