//! Cuts layers that are too large for L1 into passes, groups passes into programs, and finds what
//! each pass reads.

use super::values::{CHUNK_TILES, Pass, Segment, Value, ValueId, usable_tiles};
use super::{Choice, Target};
use crate::Precision;
use crate::device_plan::{Rows, TILE};
use crate::graph::{Graph, Layer, NodeId, PostOp, Source, Work};

/// The tiles of L1 that one pass may fill with weights and rows. The arena holds 709, and the rings'
/// slots and the script take the rest.
const PASS_TILES: usize = 640;
/// For each output tile: its bias, its two terms, and two terms of up to three addends.
const TILES_PER_OUTPUT: usize = 9;

/// The passes of one program.
pub type Group = Vec<Pass>;

impl Layer {
    pub(super) fn is_pointwise(&self) -> bool {
        (self.conv.size, self.conv.stride) == (1, 1)
    }

    /// Whether a pass with this many tiles of inputs and of outputs fits in L1.
    fn fits(&self, precision: Precision, inputs: usize, outputs: usize) -> bool {
        let input_tiles = self.conv.size.pow(2) * self.operands.terms(precision) * inputs;
        let weight_tiles = input_tiles * outputs;
        input_tiles + weight_tiles + TILES_PER_OUTPUT * outputs <= PASS_TILES
    }

    /// The fewest runs of inputs that each fit with a whole chunk of outputs. Cuts change the order of
    /// sums, so they depend on shapes alone.
    fn parts(&self, graph: &Graph, precision: Precision) -> Vec<Vec<Segment>> {
        let mut parts: Vec<Vec<Segment>> = Vec::new();
        let mut first_input = 0;
        let outputs = self.conv.outputs.div_ceil(TILE).clamp(2, CHUNK_TILES);
        for &source in &self.sources {
            let channels = graph.nodes[source.node].channels;
            for first in (0..channels.div_ceil(TILE)).step_by(CHUNK_TILES) {
                let tiles = first..channels.div_ceil(TILE).min(first + CHUNK_TILES);
                let end = first_input + channels.min(tiles.end * TILE);
                let next = Segment { source, inputs: first_input + first * TILE..end, tiles };
                match parts.last_mut() {
                    Some(part) if self.fits(precision, depth(part) + next.tiles.len(), outputs) => {
                        match part.last_mut() {
                            // More of the same source lengthens its segment.
                            Some(last) if first > 0 => {
                                last.tiles.end = next.tiles.end;
                                last.inputs.end = next.inputs.end;
                            }
                            _ => part.push(next),
                        }
                    }
                    _ => parts.push(vec![next]),
                }
            }
            first_input += channels;
        }
        parts
    }
}

/// The tiles of inputs that the segments hold together.
pub fn depth(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.tiles.len()).sum()
}

/// The most tiles of a node's outputs that fit in one program.
pub fn most_output_tiles(graph: &Graph, id: NodeId, precision: Precision) -> usize {
    let all = graph.nodes[id].channels.div_ceil(TILE);
    let Work::Layer(layer) = &graph.nodes[id].work else { return all };
    let inputs = layer.parts(graph, precision).iter().map(|part| depth(part)).max().unwrap_or(0);
    let most = (1..=all).rev().find(|&outputs| layer.fits(precision, inputs, outputs));
    usable_tiles(most.unwrap_or(1), all)
}

/// Every program's passes, in running order. A pass joins the program before it if its node is chosen
/// to be fused and can be. Adds the partial sums between passes to `values`.
pub fn cut_and_group(
    graph: &Graph,
    target: &Target,
    choices: &[Choice],
    values: &mut Vec<Value>,
) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for (node, choice) in choices.iter().enumerate() {
        let all = graph.nodes[node].channels.div_ceil(TILE);
        let (parts, tiles_per_pass) = match &graph.nodes[node].work {
            Work::Input => continue,
            Work::Layer(layer) => {
                (layer.parts(graph, target.precision), usable_tiles(choice.tiles, all))
            }
            _ => (vec![Vec::new()], all),
        };
        let whole = parts.len() == 1 && tiles_per_pass == all;
        let mut partial_sum = None;
        for (part, segments) in parts.iter().enumerate() {
            let mut output = node;
            if part + 1 < parts.len() {
                output = values.len();
                let name = format!("{} sum {}", values[node].name, part + 1);
                values.push(Value { name, ..values[node].clone() });
            }
            for first in (0..all).step_by(tiles_per_pass) {
                let segments = segments.clone();
                let outputs = first..all.min(first + tiles_per_pass);
                let pass = Pass { node, segments, outputs, partial_sum, output, whole };
                match groups.last_mut() {
                    Some(last) if choice.fused && can_join(graph, last, &pass) => last.push(pass),
                    _ => groups.push(vec![pass]),
                }
            }
            partial_sum = Some(output);
        }
    }
    groups
}

/// A layer can follow others in one program if each of its rows needs only the same row of theirs.
fn can_join(graph: &Graph, group: &Group, pass: &Pass) -> bool {
    let first = &graph.nodes[group[0].node];
    let next = &graph.nodes[pass.node];
    let (Work::Layer(_), Work::Layer(layer)) = (&first.work, &next.work) else { return false };
    let is_ready = |source: Source| {
        source.rows == Rows::Own || group.iter().all(|other| other.output != source.node)
    };
    group[0].whole
        && pass.whole
        && (first.blocks, first.needed) == (next.blocks, next.needed)
        && layer.is_pointwise()
        && layer.sources.iter().copied().chain(pass.addends(layer)).all(is_ready)
}

/// Marks the values that are chosen to be recomputed, and can be: those that the first program
/// makes on the way to its last. They depend on a point's features alone, and only layers read them.
pub fn mark_recomputed(choices: &[Choice], groups: &[Group], values: &mut [Value]) {
    let first_group = &groups[0];
    for pass in &first_group[..first_group.len() - 1] {
        if choices[pass.node].recomputed {
            values[pass.output].recomputed_by = Some(pass.clone());
        }
    }
}

/// Records how many terms of each value are read. It works back from the labels, since a maximum
/// reads as many terms of its source as later passes read of its output.
pub fn find_terms(graph: &Graph, precision: Precision, groups: &[Group], values: &mut [Value]) {
    for group in groups.iter().rev() {
        for pass in group.iter().rev() {
            let mut reads = pass.reads(graph, precision, values);
            while let Some((id, terms)) = reads.pop() {
                if group.iter().any(|other| other.output == id) {
                    values[id].kept_terms = values[id].kept_terms.max(terms);
                } else if let Some(again) = &values[id].recomputed_by {
                    reads.extend(again.reads(graph, precision, values));
                } else {
                    values[id].stored_terms = values[id].stored_terms.max(terms);
                }
            }
        }
    }
}

impl Pass {
    /// What it does after its products.
    pub fn post_ops(&self, layer: &Layer) -> Vec<PostOp> {
        let add = |node| PostOp::Add(Source { node, rows: Rows::Own });
        let own = if self.output == self.node { &layer.post_ops[..] } else { &[] };
        self.partial_sum.map(add).into_iter().chain(own.iter().copied()).collect()
    }

    fn addends(&self, layer: &Layer) -> impl Iterator<Item = Source> {
        self.post_ops(layer).into_iter().filter_map(PostOp::operand)
    }

    /// The values that it reads, and how many terms of each.
    pub fn reads(
        &self,
        graph: &Graph,
        precision: Precision,
        values: &[Value],
    ) -> Vec<(ValueId, usize)> {
        match graph.nodes[self.node].work {
            Work::Input => Vec::new(),
            Work::Layer(ref layer) => {
                let terms = layer.operands.terms(precision);
                let sources = self.segments.iter().map(|segment| (segment.source.node, terms));
                sources.chain(self.addends(layer).map(|source| (source.node, 2))).collect()
            }
            Work::Pieces(source) => {
                vec![(source, values[graph.maximum_after(self.node)].stored_terms)]
            }
            Work::Maximum(source) => vec![(source, values[self.node].stored_terms)],
            Work::Resize(source) => vec![(source, 2)],
        }
    }
}
