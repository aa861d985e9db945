//! The ops of each kind of node.
//!
//! Loads and stores pass through the accumulator, so none comes between a product and its pack.

use std::ops::Range;

use super::builder::Builder;
use super::passes::{Pass, depth};
use crate::device_plan::{
    Constant, Interpolation, Op, Rows, TILE, TILE_BYTES, Terms, Tiles, Values,
};
use crate::graph::{Layer, NodeId, Source, Step};

/// Tiles of a layer's inputs, and the rows of its weights that they meet.
struct Factor {
    left: Terms<Tiles>,
    depth: usize,
    inputs: Vec<Range<usize>>,
    ring: Ring,
}

/// Which row of a ring a product reads. The default is no ring.
#[derive(Clone, Copy, Default)]
struct Ring {
    stride: usize,
    dy: isize,
    pitch: usize,
}

/// The pairs of terms whose products count. Low times low is below the matrix unit's own error.
fn pairs(left: Terms<Tiles>, right: Terms<Tiles>) -> impl Iterator<Item = (Tiles, Tiles)> {
    let crossed = [left.low.zip(Some(right.high)), Some(left.high).zip(right.low)];
    crossed.into_iter().flatten().chain([(left.high, right.high)])
}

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
    ring: Ring,
    form: Form,
) -> Op {
    let Ring { stride, dy, pitch: ring_pitch } = ring;
    let (second_half, transposed) = (form == Form::SecondHalf, form == Form::Transposed);
    Op::Product { left, right, depth, width, second_half, transposed, stride, dy, ring_pitch }
}

impl Builder<'_> {
    pub fn layer(&mut self, pass: &Pass, layer: &Layer) {
        let terms = layer.operands.terms(self.precision);
        let factors = if layer.is_pointwise() {
            self.rows(pass, terms)
        } else {
            self.windows(pass, layer, terms)
        };
        let steps = pass.steps(layer);
        let addend = |step: &Step| match *step {
            Step::Combine(_, source) => Some(self.load(source, &pass.outputs, 2)),
            Step::Activate(_) => None,
        };
        let addends: Vec<_> = steps.iter().map(addend).collect();
        // Logits leave at once. Those of a layer in parts are transposed all along.
        let classifies = layer.classifies && pass.output == pass.node;
        let (output, terms_out) = (pass.output, self.values.0[pass.output].terms);
        let source = Source { node: output, rows: Rows::Own };
        let result = (!classifies).then(|| self.hold(source, pass.outputs.clone(), terms_out));

        for chunk in self.values.covering(output, &pass.outputs) {
            let (offset, width) = (chunk.tiles.start - pass.outputs.start, chunk.tiles.len());
            self.products(pass, &factors, &chunk.tiles, layer.classifies);
            for (step, addend) in steps.iter().zip(&addends) {
                match (*step, addend.map(|terms| terms.map(|at| at.offset(offset)))) {
                    (Step::Combine(combination, _), Some(Terms { high, low: Some(low) })) => {
                        self.ops.push(Op::Combine { combination, high, low, width });
                    }
                    (Step::Activate(activation), _) => {
                        self.ops.push(Op::Activate { activation, width });
                    }
                    (Step::Combine(..), _) => unreachable!("addends are loaded with two terms"),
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

    fn rows(&mut self, pass: &Pass, terms: usize) -> Vec<Factor> {
        let factors = pass.segments.iter().map(|segment| Factor {
            left: self.load(segment.source, &segment.tiles, terms),
            depth: segment.tiles.len(),
            inputs: vec![segment.inputs.clone()],
            ring: Ring::default(),
        });
        factors.collect()
    }

    /// A place in the ring holds one input row, once for each column of the kernel, so a row of
    /// the kernel is one product.
    fn windows(&mut self, pass: &Pass, layer: &Layer, terms: usize) -> Vec<Factor> {
        let (taps, stride, tap_pitch) = (layer.conv.size, layer.conv.stride, depth(&pass.segments));
        let ring_pitch = if taps == 1 { 0 } else { taps * tap_pitch };
        let left = Terms::from_fn(terms, |_| self.allocate(taps * taps * tap_pitch));
        let factor = |row: usize| {
            let dy = row as isize - taps as isize / 2;
            // The block before has left the rows that this one shares with it.
            let ops = if row + stride < taps { &mut self.warm_up } else { &mut self.ops };
            let mut offset = 0;
            for segment in &pass.segments {
                let source = self.graph.extent_of(segment.source.node);
                for chunk in self.values.covering(segment.source.node, &segment.tiles) {
                    for (plane, to) in chunk.stored(terms).iter().zip(left.iter()) {
                        let to = to.offset(offset);
                        ops.push(Op::Window {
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
            let inputs = (row * taps..(row + 1) * taps).flat_map(|tap| {
                let first = tap * layer.conv.inputs;
                pass.segments
                    .iter()
                    .map(move |part| first + part.inputs.start..first + part.inputs.end)
            });
            let ring = Ring { stride, dy, pitch: ring_pitch };
            Factor { left, depth: taps * tap_pitch, inputs: inputs.collect(), ring }
        };
        (0..taps).map(factor).collect()
    }

    /// With `transposed`, the accumulator gets an output a row.
    fn products(
        &mut self,
        pass: &Pass,
        factors: &[Factor],
        tiles: &Range<usize>,
        transposed: bool,
    ) {
        let (node, first_output, width) = (pass.node, tiles.start * TILE, tiles.len());
        let constant = |builder: &mut Self, values, depth| {
            builder.constant(if transposed {
                Constant {
                    values: Values::Transposed(Box::new(values)),
                    depth: width,
                    width: depth,
                }
            } else {
                Constant { values, depth, width }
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
                constant(self, Values::Weights { node, inputs, first_output, term }, depth)
            });
            pairs(left, weights).for_each(|pair| multiply(self, pair, depth, ring));
        }
        if pass.partial_sum.is_none() {
            let ones = self.constant(Constant { values: Values::Ones, depth: 1, width: 1 });
            let bias = constant(self, Values::Bias { node, first_output }, 1);
            multiply(self, (ones, bias), 1, Ring::default());
        }
    }

    pub fn pieces(&mut self, node: NodeId, source: NodeId) {
        let terms = self.values.0[node + 1].terms;
        for chunk in &self.values.0[source].chunks {
            let planes = chunk.stored(terms);
            self.ops.push(Op::Maximum { from: planes, to: planes, rows: Rows::Scattered });
        }
    }

    pub fn maximum(&mut self, node: NodeId, source: NodeId) {
        for chunk in 0..self.values.0[node].chunks.len() {
            let to = self.planes(node, node, chunk);
            let from = self.values.0[source].chunks[chunk].stored(to.count());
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
        self.plan.interpolations.push(Interpolation { planes, source_width, target_width });
        let columns = planes.map(|plane| {
            let to = self.allocate(1);
            self.warm_up.push(Op::Load { plane, rows: Rows::Stripe, to });
            to
        });
        let fractions = self.constant(Constant {
            values: Values::Fractions { source: source.height, target: target.height },
            depth: (target.height * size_of::<f32>()).div_ceil(TILE_BYTES),
            width: 1,
        });

        let pixels = Rows::span(source.width, target.width);
        for chunk in self.values.0[node].chunks.clone() {
            let (tiles, width) = (&chunk.tiles, chunk.tiles.len());
            let spans = [false, true].map(|lower| {
                self.load(
                    Source { node: from, rows: Rows::Span { source, lower, pixels } },
                    tiles,
                    2,
                )
            });
            for (form, span) in [Form::Plain, Form::SecondHalf].into_iter().zip(spans) {
                let widen = |pair| product(pair, 1, width, Ring::default(), form);
                self.ops.extend(pairs(columns, span).map(widen));
            }
            let to = self.hold(
                Source { node, rows: Rows::Own },
                tiles.clone(),
                self.values.0[node].terms,
            );
            self.ops.extend([Op::Blend { fractions, width }, Op::Pack { to, width }]);
            self.store(node, node, tiles, to);
            self.release_unless_read_by(&[]);
        }
    }
}
