//! From a graph and a choice for each of its nodes to a device plan.
//!
//! Choices decide where data lies and which core does what. None changes the order of a sum, so
//! every choice gives the same bits.

mod builder;
mod choices;
mod layers;
mod passes;
mod values;

use crate::device_plan::{
    Blocks, Buffer, BufferId, DRAM_BANKS, DevicePlan, HEADER_BYTES, Memory, PAGE_BYTES,
    RESULT_BYTES, SAMPLE_BYTES, TILE, TILE_BYTES, Table, Terms,
};
use crate::graph::Graph;
use builder::Builder;
pub use choices::{Choice, Target};

/// Plain choices: a program or more for each node, on all cores, with every plane in DRAM.
pub fn default_choices(graph: &Graph, target: &Target) -> Vec<Choice> {
    let cores = target.cores.count();
    let choose = |id: usize| Choice {
        cores,
        run: match graph.nodes[id].blocks {
            Blocks::Image(image) => image.blocks().div_ceil(cores),
            Blocks::Table(_) => 1,
        },
        slots: 4,
        tiles: passes::most_output_tiles(graph, id, target.precision),
        multicast: false,
        resident: false,
        fused: false,
        recomputed: false,
        cleared_early: false,
    };
    (0..graph.nodes.len()).map(choose).collect()
}

/// The device plan, whose buffers have no addresses yet and may not fit.
///
/// # Panics
/// Unless there is a choice for each node.
pub fn lower(graph: &Graph, target: &Target, choices: &[Choice]) -> DevicePlan {
    assert_eq!(choices.len(), graph.nodes.len(), "a choice for each node");
    let mut values = values::of_nodes(graph, target, choices);
    let groups = passes::cut_and_group(graph, target, choices, &mut values);
    passes::mark_recomputed(choices, &groups, &mut values);
    passes::find_terms(graph, target.precision, &groups, &mut values);

    let mut plan = frame_buffers(graph, target, groups.len());
    // The features are the graph's first node, and one tile wide.
    values[0].chunks[0].planes = Some(Terms { high: plan.features, low: None });
    for group in &groups {
        Builder::new(graph, target, choices, &mut values, &mut plan, group).build();
    }
    for (index, program) in plan.programs.iter().enumerate() {
        for op in program.warm_up.iter().chain(&program.ops) {
            for plane in op.reads().into_iter().chain(op.writes()) {
                let live = &mut plan.buffers[plane].live;
                *live = *live.start()..=index.max(*live.end());
            }
        }
    }
    plan
}

/// A device plan of no programs, with the buffers through which the host talks to it.
fn frame_buffers(graph: &Graph, target: &Target, programs: usize) -> DevicePlan {
    let last = programs - 1;
    let mut buffers = Vec::new();
    let mut add = |name: &str, page_bytes, bytes: usize, live| -> BufferId {
        let name = name.to_owned();
        let pages = bytes.div_ceil(page_bytes);
        buffers.push(Buffer { name, memory: Memory::Dram, page_bytes, pages, live, address: 0 });
        buffers.len() - 1
    };
    let most_blocks = |table: Table| table.most_blocks(graph.image, target.point_capacity);
    let blocks = most_blocks(Table::Points);
    let table_bytes = |table: Table| most_blocks(table) * table.block_bytes();
    // Each table starts on a page, so that no block of it lies in two.
    let padded = |table| table_bytes(table).next_multiple_of(PAGE_BYTES);
    let tables = HEADER_BYTES.next_multiple_of(PAGE_BYTES)
        + Table::all(graph.strides).map(padded).sum::<usize>();
    // Frames take a buffer's two halves in turn. Each half has equally many pages in every bank, so
    // that both start in the first bank.
    let halves = |bytes: usize, page_bytes| 2 * bytes.next_multiple_of(DRAM_BANKS * page_bytes);
    let sample_page = target.cores.count() * SAMPLE_BYTES;
    DevicePlan {
        cores: target.cores,
        image: graph.image,
        strides: graph.strides,
        point_capacity: target.point_capacity,
        classes: graph.classes,
        programs: Vec::new(),
        interpolations: Vec::new(),
        features: add("features", TILE_BYTES, halves(blocks * TILE_BYTES, TILE_BYTES), 0..=last),
        tables: add(
            "tables",
            PAGE_BYTES,
            DRAM_BANKS * PAGE_BYTES + halves(tables, PAGE_BYTES),
            0..=last,
        ),
        results: add("results", PAGE_BYTES, blocks * TILE * RESULT_BYTES, last..=last),
        // A block's probabilities are 32 x 32 `f32` values, which is the size of two bf16 tiles.
        probabilities: add("probabilities", PAGE_BYTES, blocks * 2 * TILE_BYTES, last..=last),
        samples: target
            .profiling
            .then(|| add("samples", sample_page, programs * sample_page, 0..=last)),
        buffers,
    }
}
