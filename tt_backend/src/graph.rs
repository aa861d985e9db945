//! The network's graph in the p150's terms: nodes that one kind of kernel each computes.

use frnet_core::FEATURES;
use frnet_network::{Conv, Network, graph as shared};

use crate::device_plan::{Blocks, Extent, MOST_STRIDES, Rows, TILE, Table};
use crate::terms::split;
use crate::{Error, Precision};

/// From this stride on, a level's image is multiplied by its share of the point layer's weights
/// before it is sampled: `W [sample(t), p] = sample(Wa t) + Wb p`. At finer strides the image has
/// about as many pixels as a sweep has points, and nothing is saved.
pub const PROJECTED_STRIDE: usize = 4;
/// The kernels hold a pixel's row and column in 16 bits each, and multiply two of them.
const MOST_SIDE: usize = 1 << 16;
/// For the classes that pad a tile, so that softmax gives them nothing.
const PADDING_LOGIT: f32 = -1e30;

/// An index into the graph's nodes, which also names the node's output.
pub type NodeId = usize;

#[derive(Clone, Debug)]
pub struct Graph {
    pub image: Extent,
    pub strides: usize,
    pub classes: usize,
    /// The convolutions that were given two terms at any precision, in the nodes' order.
    pub two_terms: Vec<String>,
    /// Each reads only earlier ones.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub blocks: Blocks,
    pub channels: usize,
    /// If set, its output is an image of this size: zeros, with each row painted at its pixel.
    pub canvas: Option<Extent>,
    /// If set, only the blocks that this table lists are computed.
    pub needed: Option<Table>,
    pub work: Work,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// The features, which the host uploads.
    Input,
    Layer(Layer),
    /// Takes the maximum of each piece of a crowded cell, into spare rows at the end of the source's
    /// planes. The node after it is the `Maximum` that reads those.
    Pieces(NodeId),
    /// For each occupied pixel, the maximum over the points of the cell that wins it.
    Maximum(NodeId),
    /// Enlarges an image to the network's grid.
    Resize(NodeId),
}

/// A convolution of concatenated sources. A linear layer is one of size 1.
#[derive(Clone, Debug)]
pub struct Layer {
    pub conv: Conv,
    pub operands: Operands,
    pub sources: Vec<Source>,
    pub post_ops: Vec<PostOp>,
    /// Whether its outputs are logits, which leave the device as labels.
    pub classifies: bool,
}

/// How many bf16 terms a layer's inputs and weights have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// One, because the host has split them and laid the terms side by side as channels.
    One,
    Two,
    /// One at the precision `fast`, and two at `precise`.
    ByPrecision,
}

impl Operands {
    pub fn terms(self, precision: Precision) -> usize {
        match (self, precision) {
            (Self::One, _) | (Self::ByPrecision, Precision::Fast) => 1,
            _ => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub node: NodeId,
    pub rows: Rows,
}

pub type PostOp = shared::PostOp<Source>;

impl Graph {
    pub fn new(network: &Network) -> Result<Self, Error> {
        Self::projecting_from(network, PROJECTED_STRIDE)
    }

    /// The graph with another value of [`PROJECTED_STRIDE`].
    pub fn projecting_from(network: &Network, stride: usize) -> Result<Self, Error> {
        let shared = shared::Graph::new(network)?;
        let image = Extent { height: network.grid.rows, width: network.grid.columns };
        let classes = network.classes();
        let strides = network.stages.len().max(1);
        let limits = [
            ("classes", classes, TILE),
            ("strides", strides, MOST_STRIDES),
            ("rows or columns", image.height.max(image.width), MOST_SIDE),
        ];
        if let Some((what, found, most)) = limits.iter().find(|(_, found, most)| found > most) {
            return Err(Error::Unsupported(format!("takes at most {most} {what}, not {found}")));
        }
        let mut graph = Self { image, strides, classes, two_terms: Vec::new(), nodes: Vec::new() };
        graph.add_all(
            &shared
                .fold_input_norm()
                .compute_only_where_read()
                .skip_unwanted_points()
                .project_before_sampling(stride),
        );
        Ok(graph)
    }

    /// The names of the layers that take one term at the precision `fast`, and could take two.
    pub fn one_term_layers(&self) -> impl Iterator<Item = &str> {
        let could = |node: &&Node| matches!(&node.work, Work::Layer(layer) if layer.operands == Operands::ByPrecision);
        self.nodes.iter().filter(could).map(|node| node.name.as_str())
    }

    /// Gives two terms to those of [`Self::one_term_layers`] that are named.
    pub fn with_two_terms(mut self, names: &[String]) -> Self {
        for Node { name, work, .. } in &mut self.nodes {
            if let Work::Layer(Layer { operands: operands @ Operands::ByPrecision, .. }) = work
                && names.contains(name)
            {
                *operands = Operands::Two;
                self.two_terms.push(name.clone());
            }
        }
        self
    }

    /// What the convolutions multiply, in words.
    pub fn arithmetic(&self, precision: Precision) -> &'static str {
        match precision {
            Precision::Precise => "two bf16 terms",
            Precision::Fast if self.two_terms.is_empty() => "bf16",
            Precision::Fast => "one or two bf16 terms",
        }
    }

    /// The [`Work::Maximum`] that finishes what a [`Work::Pieces`] began.
    pub fn maximum_after(&self, pieces: NodeId) -> NodeId {
        let maximum = pieces + 1;
        assert!(matches!(self.nodes[maximum].work, Work::Maximum(_)));
        maximum
    }

    /// The image that a node gives, or an empty one if its rows are not pixels.
    pub fn extent_of(&self, node: NodeId) -> Extent {
        match self.nodes[node].blocks {
            Blocks::Image(image) => image,
            Blocks::Table(_) => self.nodes[node].canvas.unwrap_or_default(),
        }
    }

    fn add_all(&mut self, shared: &shared::Graph) {
        // Ours for each of the shared graph's nodes. A maximum takes two.
        let mut ids: Vec<NodeId> = Vec::new();
        for (index, node) in shared.nodes.iter().enumerate() {
            let work = match &node.work {
                shared::Work::Features(_) => Work::Input,
                shared::Work::Layer(layer) => {
                    let is_last = index + 1 == shared.nodes.len();
                    Work::Layer(self.layer(shared, &ids, node.rows, layer, is_last))
                }
                &shared::Work::Maximum(source) => {
                    self.nodes.push(Node {
                        name: node.name.replace("maximum", "crowded"),
                        blocks: Blocks::Table(Table::Pieces),
                        channels: node.channels,
                        canvas: None,
                        needed: None,
                        work: Work::Pieces(ids[source]),
                    });
                    Work::Maximum(ids[source])
                }
                &shared::Work::Enlarge(source) => Work::Resize(ids[source]),
                shared::Work::SumTaps(_) => unreachable!("the p150 does not ask for that rewrite"),
            };
            let image = self.image.at_stride(1 << node.rows.shift().unwrap_or(0));
            ids.push(self.nodes.len());
            self.nodes.push(Node {
                name: node.name.clone(),
                blocks: match node.rows {
                    _ if node.needed == shared::Needed::Wanted => Blocks::Table(Table::Wanted),
                    shared::Rows::Points => Blocks::Table(Table::Points),
                    shared::Rows::Pixels { .. } => Blocks::Image(image),
                    shared::Rows::Occupied { shift } => Blocks::Table(Table::Winners { shift }),
                },
                channels: match &work {
                    Work::Input => TILE,
                    Work::Layer(layer) => layer.conv.outputs,
                    _ => node.channels,
                },
                canvas: shared.is_painted(index).then_some(image),
                needed: match node.needed {
                    shared::Needed::Near(reach) => Some(Table::Needed { reach }),
                    _ => None,
                },
                work,
            });
        }
    }

    fn layer(
        &self,
        shared: &shared::Graph,
        ids: &[NodeId],
        rows: shared::Rows,
        shared::Layer { conv, sources, post_ops }: &shared::Layer,
        classifies: bool,
    ) -> Layer {
        let source = |index: usize| match (rows, shared.nodes[index].rows.shift()) {
            (shared::Rows::Points, Some(shift)) => {
                let node = ids[index];
                Source { node, rows: Rows::Sampled { image: self.extent_of(node), shift } }
            }
            _ => Source { node: ids[index], rows: Rows::Own },
        };
        let (conv, operands) = if matches!(self.nodes[ids[sources[0]]].work, Work::Input) {
            (with_split_inputs(conv), Operands::One)
        } else if classifies {
            (with_a_tile_of_classes(conv), Operands::Two)
        } else if (conv.size, conv.stride) == (1, 1) {
            (conv.clone(), Operands::Two)
        } else {
            (conv.clone(), Operands::ByPrecision)
        };
        let sources = sources.iter().copied().map(source).collect();
        let post_ops = post_ops.iter().map(|op| op.map(source)).collect();
        Layer { conv, operands, sources, post_ops, classifies }
    }
}

/// The host lays a point's features out as the terms `[high, low, high]`, and the first layer's
/// weights are `[high, high, low]`. One tile product then does the work of three.
fn with_split_inputs(first: &Conv) -> Conv {
    let term = |k: usize| Vec::from_iter(first.weights.iter().map(|&w| split(w)[k].to_f32()));
    let unused = vec![0.0; (TILE - 3 * FEATURES) * first.outputs];
    Conv { inputs: TILE, weights: [term(0), term(0), term(1), unused].concat(), ..first.clone() }
}

fn with_a_tile_of_classes(last: &Conv) -> Conv {
    let padded = |row: &[f32], padding| -> Vec<f32> {
        row.iter().copied().chain(std::iter::repeat(padding)).take(TILE).collect()
    };
    let weights = last.weights.chunks(last.outputs).flat_map(|row| padded(row, 0.0)).collect();
    Conv { outputs: TILE, weights, bias: padded(&last.bias, PADDING_LOGIT), ..*last }
}
