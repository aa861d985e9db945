//! The card's working memory for frames up to a capacity, and the graph of launches that uses it.

use std::sync::Arc;

use frnet_network::graph::{Graph, Work};

use crate::arguments::PIECE;
use crate::driver::{DeviceMemory, Gpu, LaunchGraph};
use crate::kernels::{Kernels, Launch};
use crate::lowering::{Addresses, FLAG_WORDS, Lowering};
use crate::places::place_tensors;
use crate::tables::section_sizes;
use crate::weights::LayerWeights;
use crate::{Error, Precision};

/// A network on a card: what stays when the workspace grows.
pub struct Loaded {
    pub gpu: Arc<Gpu>,
    pub graph: Graph,
    pub precision: Precision,
    pub kernels: Kernels,
    pub weights: Vec<Option<LayerWeights>>,
}

pub struct Workspace {
    pub capacity: usize,
    pub launches: Vec<Launch>,
    pub recorded: LaunchGraph,
    /// One for each section of an upload.
    pub sections: Vec<DeviceMemory>,
    pub results: DeviceMemory,
    /// By node, for the test that checks each.
    #[cfg(test)]
    pub tensors: Vec<crate::arguments::Tensor>,
    /// Only the launches name these.
    _buffers: Vec<DeviceMemory>,
}

pub fn result_words(points: usize, has_groups: bool) -> usize {
    FLAG_WORDS + (2 + usize::from(has_groups)) * points
}

impl Workspace {
    pub fn new(loaded: &Loaded, capacity: usize) -> Result<Self, Error> {
        let Loaded { gpu, graph, precision, kernels, weights } = loaded;
        let area = graph.grid.pixels();
        let element = precision.bytes();
        let (tensors, mut buffers) = place_tensors(gpu, graph, capacity, element)?;
        let maxima =
            (0..tensors.len()).filter(|&id| matches!(graph.nodes[id].work, Work::Maximum(_)));
        let widest_maximum = maxima.map(|id| tensors[id].channels as usize).fold(0, usize::max);
        let areas = Vec::from_iter((0..16).map(|shift| (area >> (2 * shift)) as u32));
        let sections =
            section_sizes(graph.grid, capacity).map(|words| DeviceMemory::new(gpu, 4 * words));
        let sections = sections.into_iter().collect::<Result<Vec<_>, _>>()?;
        let results = DeviceMemory::new(gpu, 4 * result_words(capacity, true))?;

        let mut keep = |memory: DeviceMemory| {
            buffers.push(memory);
            buffers[buffers.len() - 1].address()
        };
        let piece_bytes = capacity.div_ceil(PIECE) * widest_maximum * element;
        let at = &Addresses {
            tensors,
            sections: std::array::from_fn(|section| sections[section].address()),
            areas: keep(DeviceMemory::holding(gpu, &areas)?),
            pixels: keep(DeviceMemory::new(gpu, 4 * capacity)?),
            first_rows: keep(DeviceMemory::new(gpu, 4 * (area + 1))?),
            means: keep(DeviceMemory::new(gpu, 16 * area)?),
            pieces: keep(DeviceMemory::new(gpu, piece_bytes)?),
            results: results.address(),
        };
        let multiprocessors = gpu.card.multiprocessors;
        let launches = Lowering { graph, weights, at, capacity, multiprocessors }.launches();
        let calls = launches.iter().map(|launch| kernels.call(launch));
        let recorded = LaunchGraph::new(gpu, &calls.collect::<Result<Vec<_>, _>>()?)?;
        log::debug!(
            "{} MB on the GPU hold up to {capacity} points",
            gpu.allocated_bytes() / 1_000_000
        );
        Ok(Self {
            capacity,
            launches,
            recorded,
            sections,
            results,
            #[cfg(test)]
            tensors: at.tensors.clone(),
            _buffers: buffers,
        })
    }
}
