//! The ops of each kind of node.
//!
//! Loads pass through the half that the next result takes, so none comes between a product and its pack.

use std::ops::Range;

use frnet_network::Conv;

use super::builder::Builder;
use super::passes::depth;
use super::values::{Pass, Segment};
use crate::device_plan::{
    ADDING_FIDELITY, Activation, CROSS_FIDELITY, Constant, Contents, FIDELITY, Form, Interpolation,
    Op, RingRow, Rows, TILE, TILE_BYTES, Terms, Tiles,
};
use crate::graph::{Layer, NodeId, PostOp, Source};
use crate::matrix_unit::Fidelity;

/// Tiles of a layer's inputs, and the rows of its weights that they meet.
struct Factor {
    left: Terms<Tiles>,
    depth: usize,
    inputs: Vec<Range<usize>>,
    row: RingRow,
}

/// A product's left and right operands, and how exactly they are multiplied.
type Pair = (Tiles, Tiles, Fidelity);

/// The pairs of terms whose products count. Low times low is below the matrix unit's own error. The
/// low left term comes last, since the packer is the last to have that ready.
fn pairs(left: Terms<Tiles>, right: Terms<Tiles>) -> impl Iterator<Item = Pair> {
    let with_low_right = right.low.map(|low| (left.high, low, CROSS_FIDELITY));
    let with_low_left = left.low.map(|low| (low, right.high, CROSS_FIDELITY));
    with_low_right.into_iter().chain([(left.high, right.high, FIDELITY)]).chain(with_low_left)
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
            vec![self.window_factor(pass, layer, terms)]
        };
        let mut post_ops = pass.post_ops(layer);
        // A last activation shares the pass that splits the result into terms.
        let last_activation = match post_ops.last() {
            Some(&PostOp::Activate(last)) if last != Activation::Sigmoid => Some(last),
            _ => None,
        };
        post_ops.pop_if(|_| last_activation.is_some());
        let addend = |op: &PostOp| op.operand().map(|source| self.load(source, &pass.outputs, 2));
        let addends: Vec<_> = post_ops.iter().map(addend).collect();
        // Finished logits are turned into labels, and never stored. A classifier's partial sums are
        // stored as any others, though transposed like its logits.
        let classifies = layer.classifies && pass.output == pass.node;
        let output = pass.output;
        let kept_terms = self.values[output].kept_terms;
        let source = Source { node: output, rows: Rows::Own };
        let kept = (kept_terms > 0).then(|| self.hold(source, pass.outputs.clone(), kept_terms));

        for chunk in self.values[output].covering(&pass.outputs) {
            let offset = chunk.tiles.start - pass.outputs.start;
            let width = chunk.tiles.len();
            self.products(pass, &factors, &chunk.tiles, layer.classifies);
            for (post_op, addend) in post_ops.iter().zip(&addends) {
                match (*post_op, addend.map(|terms| terms.map(|at| at.offset(offset)))) {
                    (PostOp::Add(_), Some(addend)) => self.add(addend, width),
                    (PostOp::Multiply(_), Some(Terms { high, low: Some(low) })) => {
                        self.ops.push(Op::Scale { high, low, width });
                    }
                    (PostOp::Activate(activation), _) => {
                        self.ops.push(Op::Activate { activation, width });
                    }
                    _ => unreachable!("addends are loaded with two terms"),
                }
            }
            if classifies {
                self.ops.push(Op::Classify);
            } else {
                let keep = kept.map(|terms| terms.map(|at| at.offset(offset)));
                self.pack((pass.node, output), &chunk.tiles, last_activation, keep);
            }
        }
    }

    /// Adds a value to the accumulator as a product with the identity. That is as exact as the vector
    /// unit's sum, since each value is alone in its group of eight, and several times as fast.
    fn add(&mut self, addend: Terms<Tiles>, width: usize) {
        let identity = self.constant(Constant { contents: Contents::Identity, depth: 1, width: 1 });
        for term in addend.low.into_iter().chain([addend.high]) {
            self.tile_product((identity, term, ADDING_FIDELITY), width, Form::Plain);
        }
    }

    /// One tile times a row of `width` tiles.
    fn tile_product(&mut self, pair: Pair, width: usize, form: Form) {
        self.product(pair, [1, width], RingRow::default(), form);
    }

    fn product(
        &mut self,
        (left, right, fidelity): Pair,
        [depth, width]: [usize; 2],
        row: RingRow,
        form: Form,
    ) {
        let awaited_terms =
            self.awaited_terms(left, depth).max(self.awaited_terms(right, depth * width));
        self.ops.push(Op::Product {
            left,
            right,
            depth,
            width,
            row,
            form,
            fidelity,
            awaited_terms,
        });
    }

    fn pointwise_factors(&mut self, pass: &Pass, terms: usize) -> Vec<Factor> {
        if let Some(left) = self.load_end_to_end(&pass.segments, terms) {
            let inputs = pass.segments.iter().map(|segment| segment.inputs.clone()).collect();
            return vec![Factor {
                left,
                depth: depth(&pass.segments),
                inputs,
                row: RingRow::default(),
            }];
        }
        let factors = pass.segments.iter().map(|segment| Factor {
            left: self.load(segment.source, &segment.tiles, terms),
            depth: segment.tiles.len(),
            inputs: vec![segment.inputs.clone()],
            row: RingRow::default(),
        });
        factors.collect()
    }

    /// A row of the ring holds one input row, once for each column of the kernel and shifted to
    /// match. Those copies lie end to end, so the whole kernel is a single product.
    fn window_factor(&mut self, pass: &Pass, layer: &Layer, terms: usize) -> Factor {
        let Conv { size, stride, inputs: channels, .. } = layer.conv;
        let row_tiles = size * depth(&pass.segments);
        let left = Terms::from_fn(terms, |_| self.allocate(size * row_tiles));
        let top = RingRow {
            stride,
            dy: -(size as isize / 2),
            pitch: if size == 1 { 0 } else { row_tiles },
        };
        for kernel_row in 0..size {
            let row = RingRow { dy: top.dy + kernel_row as isize, ..top };
            let loads = self.window_loads(&pass.segments, size, row, left);
            // Blocks go down the image, so the block before has already loaded the upper rows.
            // Only a block with none before it has to load those, in its warm-up.
            let is_shared_with_block_before = kernel_row + stride < size;
            if is_shared_with_block_before {
                self.warm_up.extend(loads);
            } else {
                self.ops.extend(loads);
            }
        }
        let inputs = weight_rows(&pass.segments, 0..size * size, channels);
        Factor { left, depth: size * row_tiles, inputs, row: top }
    }

    /// The ops that fill one row of the ring at `ring_start`, for a kernel `taps` columns wide.
    fn window_loads(
        &self,
        segments: &[Segment],
        taps: usize,
        row: RingRow,
        ring_start: Terms<Tiles>,
    ) -> Vec<Op> {
        let tap_pitch = depth(segments);
        let mut loads = Vec::new();
        let mut offset = 0;
        for segment in segments {
            let source = self.graph.extent_of(segment.source.node);
            for chunk in self.values[segment.source.node].covering(&segment.tiles) {
                let planes = chunk.stored(ring_start.count());
                for (plane, start) in planes.iter().zip(ring_start.iter()) {
                    let to = start.offset(offset);
                    loads.push(Op::Window { plane, source, row, taps, to, tap_pitch });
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
            let plain = Constant { contents, depth, width };
            builder.constant(if transposed { plain.transposed() } else { plain })
        };
        let mut steps = Vec::new();
        for &Factor { left, depth, ref inputs, row } in factors {
            let weights = Terms::from_fn(left.count(), |term| {
                let inputs = inputs.clone();
                constant(self, Contents::Weights { node, inputs, first_output, term }, depth)
            });
            steps.extend(pairs(left, weights).map(|pair| (pair, depth, row)).enumerate());
        }
        // Pair by pair, so that the order of the sum is the same whether or not the inputs are one factor.
        steps.sort_by_key(|&(pair, _)| pair);
        let mut steps = Vec::from_iter(steps.into_iter().map(|(_, step)| step));
        if pass.partial_sum.is_none() {
            let ones = self.constant(Constant { contents: Contents::Ones, depth: 1, width: 1 });
            let bias = constant(self, Contents::Bias { node, first_output }, 1);
            // Transposed, the bias is the left operand, whose last bit needs the third phase.
            let fidelity = if transposed { FIDELITY } else { ADDING_FIDELITY };
            steps.push(((ones, bias, fidelity), 1, RingRow::default()));
        }
        for ((rows, weights, fidelity), depth, row) in steps {
            let (left, right, form) = if transposed {
                (weights, rows, Form::Transposed)
            } else {
                (rows, weights, Form::Plain)
            };
            self.product((left, right, fidelity), [depth, width], row, form);
        }
    }

    /// The pieces' maxima go to spare rows of the planes that they are read from.
    pub fn pieces(&mut self, node: NodeId, source: NodeId) {
        let terms = self.values[self.graph.maximum_after(node)].stored_terms;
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
                let rows = Rows::Span { source, lower, pixels };
                self.load(Source { node: from, rows }, tiles, 2)
            });
            for (form, span) in [Form::Plain, Form::OtherHalf].into_iter().zip(spans) {
                pairs(columns, span).for_each(|pair| self.tile_product(pair, width, form));
            }
            self.ops.push(Op::Blend { fractions, width });
            self.pack((node, node), tiles, None, None);
            self.release_unless_read_by(&[]);
        }
    }
}
