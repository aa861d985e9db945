//! Counts a frame's arithmetic and traffic, which give the least time that a card could take.

use frnet_core::{Plan, Result, Want};
use frnet_network::Network;
use frnet_network::graph::{Needed, Node, Rows, Work};

use crate::tables::Tables;
use crate::{Precision, rewritten};

/// What one node of the rewritten graph does, with no padding and no empty patch skipped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeWork {
    pub node: String,
    /// In its matrix product.
    pub multiply_adds: usize,
    /// If each value that it reads or writes crossed the bus once.
    pub bytes: usize,
}

/// It needs no card.
pub fn count_work(
    network: &Network,
    plan: &Plan,
    want: &Want,
    precision: Precision,
) -> Result<Vec<NodeWork>> {
    let graph = rewritten(network)?;
    let mut tables = Tables::default();
    tables.rebuild(plan, want, 0, 0);
    let rows = |node: &Node, is_painted: bool| match (node.needed, node.rows) {
        (Needed::Wanted, _) => tables.wanted.len(),
        (Needed::Near(0), _) => plan.cells().len(),
        (Needed::Near(1), _) => tables.near.len(),
        (_, Rows::Points) => plan.points().len(),
        (_, Rows::Occupied { .. }) if !is_painted => plan.cells().len(),
        (_, Rows::Pixels { shift } | Rows::Occupied { shift }) => {
            graph.grid.pixels() >> (2 * shift)
        }
    };
    let stored = |id: usize| rows(&graph.nodes[id], graph.is_painted(id));
    let work = graph.nodes.iter().enumerate().map(|(id, node)| {
        let computed = rows(node, graph.is_painted(id) && node.layer().is_none());
        let weights = node.layer().map_or(0, |layer| layer.conv.weights.len());
        let reads_rows_of_its_own = node.layer().is_some_and(|layer| layer.conv.size == 1);
        let read = node.inputs().into_iter().map(|input| {
            let rows =
                if reads_rows_of_its_own { stored(input).min(computed) } else { stored(input) };
            rows * graph.nodes[input].channels
        });
        let is_stored = !matches!(node.work, Work::Features(_)) && id + 1 < graph.nodes.len();
        let values =
            read.sum::<usize>() + weights + usize::from(is_stored) * stored(id) * node.channels;
        NodeWork {
            node: node.name.clone(),
            multiply_adds: computed * weights,
            bytes: values * precision.bytes(),
        }
    });
    Ok(work.collect())
}
