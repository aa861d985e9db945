//! The values that pass from one program to another, and the planes that hold them.

use std::ops::Range;

use super::passes::Group;
use super::{Choice, Target};
use crate::Precision;
use crate::device_plan::{Blocks, BufferId, TILE, Table, Terms};
use crate::graph::{Graph, NodeId, Work};

/// A node's output has the node's id. Partial sums come after those.
pub type ValueId = usize;

/// The widest plane, which is also half of the accumulator.
pub const CHUNK_TILES: usize = 4;

/// Some tiles of a value's channels, with a plane for each term once a program has stored them.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub tiles: Range<usize>,
    pub planes: Option<Terms<BufferId>>,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub name: String,
    pub pages: usize,
    pub chunks: Vec<Chunk>,
    /// The most terms that any reader takes.
    pub terms: usize,
    /// The most terms that another program takes; zero if the value never leaves its own.
    pub stored_terms: usize,
}

pub struct Values(pub Vec<Value>);

/// The tiles that a program may compute at once, in a form that planes can follow.
pub fn usable_tiles(chosen: usize, all: usize) -> usize {
    match chosen.max(1) {
        tiles if tiles >= all => all,
        tiles if tiles >= CHUNK_TILES => tiles / CHUNK_TILES * CHUNK_TILES,
        tiles => 1 << tiles.ilog2(),
    }
}

/// Cuts into powers of two, so that no chunk crosses a multiple of `widest`.
fn chunks(tiles: usize, widest: usize) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    let mut first = 0;
    while first < tiles {
        let width = 1 << (tiles - first).min(widest).min(CHUNK_TILES).ilog2();
        chunks.push(Chunk { tiles: first..first + width, planes: None });
        first += width;
    }
    chunks
}

impl Values {
    pub fn new(graph: &Graph, target: &Target, choices: &[Choice]) -> Self {
        let most_blocks = |table: Table| table.most_blocks(graph.image, target.point_capacity);
        let mut values: Vec<Value> = Vec::new();
        for (node, choice) in graph.nodes.iter().zip(choices) {
            let tiles = node.channels.div_ceil(TILE);
            let chunks = match node.work {
                Work::Input | Work::Layer(_) => chunks(tiles, usable_tiles(choice.tiles, tiles)),
                Work::Maximum(source) | Work::Resize(source) => values[source].chunks.clone(),
                Work::Pieces(source) => {
                    values[source].pages += most_blocks(Table::Pieces);
                    Vec::new()
                }
            };
            let pages = match node.canvas.map_or(node.blocks, Blocks::Image) {
                Blocks::Image(image) => image.blocks(),
                Blocks::Table(table) => most_blocks(table),
            };
            values.push(Value {
                name: node.name.clone(),
                pages,
                chunks,
                terms: 0,
                stored_terms: 0,
            });
        }
        Self(values)
    }

    pub fn add_partial_sum(&mut self, node: NodeId, part: usize) -> ValueId {
        let name = format!("{} sum {}", self.0[node].name, part + 1);
        self.0.push(Value { name, ..self.0[node].clone() });
        self.0.len() - 1
    }

    pub fn set_features(&mut self, plane: BufferId) {
        self.0[0].chunks[0].planes = Some(Terms { high: plane, low: None });
    }

    /// Works back from the labels, since what a maximum reads depends on what is read of it.
    pub fn find_terms(&mut self, graph: &Graph, precision: Precision, groups: &[Group]) {
        for group in groups.iter().rev() {
            for pass in group.iter().rev() {
                for (id, terms) in pass.reads(graph, precision, self) {
                    let value = &mut self.0[id];
                    value.terms = value.terms.max(terms);
                    if group.iter().all(|other| other.output != id) {
                        value.stored_terms = value.stored_terms.max(terms);
                    }
                }
            }
        }
    }

    /// The chunks of a value that hold any of some tiles.
    pub fn covering(&self, id: ValueId, tiles: &Range<usize>) -> Vec<Chunk> {
        let overlaps =
            |chunk: &&Chunk| chunk.tiles.start < tiles.end && tiles.start < chunk.tiles.end;
        self.0[id].chunks.iter().filter(overlaps).cloned().collect()
    }
}

impl Chunk {
    pub fn stored(&self, terms: usize) -> Terms<BufferId> {
        self.planes.expect("a value is stored before another program reads it").limited(terms)
    }
}
