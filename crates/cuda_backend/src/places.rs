//! Where each node's tensor lies. The sources of one layer lie side by side in one table, and tables
//! that are never alive together share a buffer.

use frnet_network::graph::{Graph, NodeId, Work};

use crate::arguments::padded;

/// The kernels' offsets have 32 bits, and a sign.
pub const MOST_VALUES: usize = i32::MAX as usize;

/// A node's columns in a buffer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub buffer: usize,
    pub first_channel: usize,
    pub pitch: usize,
}

pub struct Places {
    /// By node. The features and the logits never reach memory, and theirs mean nothing.
    pub of_node: Vec<Place>,
    /// Each buffer's number of values.
    pub buffers: Vec<usize>,
}

struct Table {
    members: Vec<NodeId>,
    pitch: usize,
    /// The last node to read it.
    end: NodeId,
}

/// Each group of a node's channels is padded by itself. A convolution's taps are nine.
pub fn channel_groups(graph: &Graph, node: NodeId) -> usize {
    if graph.readers(node).any(|reader| matches!(reader.work, Work::SumTaps(_))) { 9 } else { 1 }
}

pub fn padded_channels(graph: &Graph, node: NodeId) -> usize {
    let groups = channel_groups(graph, node);
    groups * padded(graph.nodes[node].channels / groups)
}

/// The rows of a node's tensor, when a frame may have this many points.
pub fn rows_of(graph: &Graph, node: NodeId, capacity: usize) -> usize {
    graph.nodes[node].rows.shift().map_or(capacity, |shift| graph.grid.pixels() >> (2 * shift))
}

/// The most points that keep every table within [`MOST_VALUES`]. `None` if an image is beyond it.
pub fn most_points(graph: &Graph) -> Option<usize> {
    let mut widest = graph.nodes.last()?.channels;
    for Table { members, pitch, .. } in tables(graph) {
        match rows_of(graph, members[0], 0) {
            0 => widest = widest.max(pitch),
            pixels if pixels * pitch > MOST_VALUES => return None,
            _ => {}
        }
    }
    Some(MOST_VALUES / widest)
}

/// In the order in which they are first written.
fn tables(graph: &Graph) -> Vec<Table> {
    let layers = || graph.nodes.iter().filter_map(|node| node.layer());
    let mut tables: Vec<Table> = vec![];
    for node in 1..graph.nodes.len() - 1 {
        if tables.iter().any(|table| table.members.contains(&node)) {
            continue;
        }
        let joined =
            layers().find(|layer| layer.sources.len() > 1 && layer.sources.contains(&node));
        let members = joined.map_or(vec![node], |layer| layer.sources.clone());
        let reads =
            |reader: &NodeId| graph.nodes[*reader].inputs().iter().any(|id| members.contains(id));
        let end = (node..graph.nodes.len()).rfind(reads).unwrap_or(node);
        let pitch = members.iter().map(|&member| padded_channels(graph, member)).sum();
        tables.push(Table { members, pitch, end });
    }
    tables
}

impl Places {
    pub fn new(graph: &Graph, capacity: usize) -> Self {
        let mut tables = Vec::from_iter(tables(graph).into_iter().map(|table| {
            let start = table.members.iter().copied().min().unwrap_or_default();
            (rows_of(graph, start, capacity) * table.pitch, start..=table.end, table)
        }));
        // Largest first, so that a buffer is never too small for a later table.
        tables.sort_by_key(|(values, ..)| std::cmp::Reverse(*values));

        let mut places =
            Self { of_node: vec![Place::default(); graph.nodes.len()], buffers: vec![] };
        let mut lives: Vec<Vec<std::ops::RangeInclusive<NodeId>>> = vec![];
        for (values, life, Table { members, pitch, .. }) in tables {
            let is_apart = |other: &std::ops::RangeInclusive<_>| {
                other.end() < life.start() || life.end() < other.start()
            };
            let buffer =
                lives.iter().rposition(|taken| taken.iter().all(is_apart)).unwrap_or_else(|| {
                    places.buffers.push(values);
                    places.buffers.len() - 1
                });
            lives.resize(places.buffers.len(), vec![]);
            lives[buffer].push(life);
            let mut first_channel = 0;
            for member in members {
                places.of_node[member] = Place { buffer, first_channel, pitch };
                first_channel += padded_channels(graph, member);
            }
        }
        places
    }
}
