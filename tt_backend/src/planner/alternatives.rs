//! Estimates for the designs and choices that the plan does not use.

use frnet_network::Network;
use serde::Serialize;

use super::cost::constants::CYCLES_PER_MS;
use super::cost::{self, Cost};
use super::placement::fits_l1;
use super::{Planned, Workload};
use crate::Error;
use crate::device_plan::{
    Area, Blocks, Buffer, DevicePlan, FIDELITY, Family, Form, Memory, Op, Ownership, Program,
    RingRow, Rows, TILE, TILE_BYTES, Terms, Tiles,
};
use crate::graph::{Graph, Work};
use crate::lowering::{Choice, Target, default_choices, lower};

/// The whole frame's estimate, with one thing changed.
#[derive(Clone, Debug, Serialize)]
pub struct Alternative {
    pub name: &'static str,
    pub estimated_ms: f64,
    pub fits: bool,
}

pub fn alternatives(
    network: &Network,
    graph: &Graph,
    target: &Target,
    planned: &Planned,
    workload: &Workload,
) -> Result<Vec<Alternative>, Error> {
    let price = |name, graph: &Graph, choices: &[Choice]| {
        let plan = lower(graph, target, choices);
        let estimated_ms = cost::total_ms(&cost::estimate(&plan, workload));
        Alternative { name, estimated_ms, fits: fits_l1(&plan) }
    };
    let changed = |name, change: fn(&mut Choice)| {
        let mut choices = planned.choices.clone();
        choices.iter_mut().for_each(change);
        price(name, graph, &choices)
    };
    let projecting = |name, stride| {
        let other = Graph::projecting_from(network, stride)?.with_two_terms(&graph.two_terms);
        Ok::<_, Error>(price(name, &other, &carried_over(graph, &planned.choices, &other)))
    };
    Ok(vec![
        price("unsearched", graph, &default_choices(graph, target)),
        changed("nothing fused", |choice| choice.fused = false),
        changed("everything fused", |choice| choice.fused = true),
        changed("every plane in DRAM", |choice| choice.resident = false),
        changed("every plane in L1", |choice| choice.resident = true),
        changed("nothing recomputed", |choice| choice.recomputed = false),
        changed("no multicast", |choice| choice.multicast = false),
        projecting("pixel halves a point, at every level", usize::MAX)?,
        projecting("pixel halves a pixel, at every level", 1)?,
        Alternative {
            name: "neck taps before enlarging",
            estimated_ms: taps_before_enlarging(network, graph, &planned.plan, workload),
            fits: true,
        },
    ])
}

/// Choices for `other`: each node takes that of the node of `graph` with its name. A node that
/// `graph` lacks is fused into the program before it.
fn carried_over(graph: &Graph, choices: &[Choice], other: &Graph) -> Vec<Choice> {
    let mut previous = choices[0];
    let choose = |name: &String| {
        previous = match graph.nodes.iter().position(|node| node.name == *name) {
            Some(namesake) => choices[namesake],
            None => Choice { fused: true, resident: false, tiles: usize::MAX, ..previous },
        };
        previous
    };
    other.nodes.iter().map(|node| &node.name).map(choose).collect()
}

/// The neck's nine taps applied to each coarse level at its own resolution, and then enlarged one
/// by one. That takes fewer products of channels, but the resize kernel must widen every tap of
/// every output. The estimate assumes that the sums fit and stay in the accumulator, so it
/// errs in this alternative's favour.
fn taps_before_enlarging(
    network: &Network,
    graph: &Graph,
    plan: &DevicePlan,
    workload: &Workload,
) -> f64 {
    let neck = &network.pixel_neck[0];
    let inputs = network.width().div_ceil(TILE);
    let outputs = neck.outputs.div_ceil(TILE);
    let copies = neck.size.pow(2) * outputs.div_ceil(inputs);

    // One more plane in DRAM stands for a level's image, and for each of its taps.
    let (mut with_plane, plane) = (plan.clone(), plan.buffers.len());
    let (memory, page_bytes) = (Memory::Dram, inputs * TILE_BYTES);
    with_plane.buffers.push(Buffer { memory, page_bytes, ..plan.buffers[plan.features].clone() });
    let [left, right] = [Area::Workspace, Area::Weights].map(|area| Tiles { area, first: 0 });
    let (row, form, rows, width) = (RingRow::default(), Form::Plain, Rows::Own, inputs);
    let product = Op::Product {
        left,
        right,
        depth: inputs,
        width,
        row,
        form,
        fidelity: FIDELITY,
        awaited_terms: 0,
    };
    let terms = Some(Terms { high: plane, low: Some(plane) });
    let store = Op::Pack { activation: None, keep: None, store: terms, rows, width };

    let costs = cost::estimate(plan, workload);
    let mut cycles: f64 = costs.iter().map(|cost| cost.cycles).sum();
    let programs = || plan.programs.iter().zip(&costs);
    for (program, resize) in programs().filter(|(program, _)| program.family == Family::Resize) {
        let Work::Resize(level) = graph.nodes[program.nodes.start].work else { continue };
        let planes: Vec<_> = program.ops.iter().flat_map(Op::writes).collect();
        let reads_level = |op: &Op| op.reads().iter().any(|plane| planes.contains(plane));
        let in_neck = programs().filter(|(other, _)| other.ops.iter().any(reads_level));
        let neck_cycles: f64 = in_neck.map(|(_, Cost { cycles, .. })| cycles).sum();
        cycles -= resize.cycles + neck_cycles * network.width() as f64 / neck.inputs as f64;

        let mut widen = program.ops.clone();
        widen.retain(|op| !matches!(op, Op::Pack { .. }));
        let enlarging = Program { ops: widen.repeat(copies), ..program.clone() };
        let taps = Program {
            blocks: Blocks::Image(graph.extent_of(level)),
            needed: None,
            owners: Ownership { cores: plan.cores.count(), run: 1 },
            warm_up: Vec::new(),
            ops: [vec![Op::Load { plane, rows, to: left }], [product, store].repeat(copies)]
                .concat(),
            ..program.clone()
        };
        let price = |program| Cost::new(&with_plane, program, workload, 1).cycles;
        cycles += price(&taps) + price(&enlarging);
    }
    cycles / CYCLES_PER_MS
}
