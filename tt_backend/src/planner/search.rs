//! A bounded, seeded local search over the nodes' choices. Every proposal is lowered and priced,
//! and it is kept only if it is faster and the allocator can place it.

use std::collections::HashMap;

use fastrand::Rng;

use super::Workload;
use super::cost::{Cost, Resource};
use super::placement::fits_l1;
use crate::device_plan::{Blocks, DevicePlan, Memory, Op, Ownership, Program, Table};
use crate::graph::Graph;
use crate::lowering::{Choice, Target, default_choices, lower};

/// To save time, the search prices one core in this many: 9 of 110. A prime above the grid's width
/// spreads them over its rows and columns. The final plan is priced on every core.
const FOLLOW_EVERY: usize = 13;

/// The model leaves out bank conflicts and congestion, which traffic causes. So the search adds this
/// share of DRAM's busy time to a program's, and of two equally fast plans takes the quieter.
const DRAM_PENALTY: f64 = 0.1;

/// How long to search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub proposals: usize,
    pub seed: u64,
}

impl Default for Budget {
    /// Short enough to run whenever a backend opens on shapes that no shipped recipe has.
    fn default() -> Self {
        Self { proposals: 400, seed: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
enum Change {
    /// Runs of this many blocks, on all cores.
    Run(usize),
    /// This many runs a core, on as few cores as keep the longest share as it is.
    Balance(usize),
    Cores(usize),
    /// Take the producer's ownership, and have it leave its output in L1.
    FollowProducer,
    Slots(usize),
    Multicast(bool),
    Resident(bool),
    Fused(bool),
    Tiles(usize),
    /// Recompute so many of the embedding's first layers.
    Recomputed(usize),
    ClearedEarly(bool),
}

/// What helps most networks, tried first on each class of programs in turn.
const OPENING: [Change; 6] = [
    Change::Multicast(true),
    Change::Fused(true),
    Change::Balance(1),
    Change::Recomputed(2),
    Change::Slots(6),
    Change::ClearedEarly(true),
];

/// A program without its buffers' ids, so that equal programs of all plans are priced once.
#[derive(PartialEq, Eq, Hash)]
struct Outline {
    work: (Blocks, Option<Table>, Ownership, bool),
    ops: [Vec<Op>; 2],
    /// The memory, the pages and their size, for each buffer that it uses.
    buffers: Vec<(Memory, usize, usize)>,
}

impl Outline {
    fn new(plan: &DevicePlan, program: &Program) -> Self {
        let mut ids = vec![program.input_slots, program.output_slots];
        ids.extend(program.weights.iter().map(|weights| &weights.dram).chain(&program.clears));
        let mut ops = [program.warm_up.clone(), program.ops.clone()];
        for op in ops.iter_mut().flatten() {
            let mut take = |plane| {
                ids.push(plane);
                0
            };
            match op {
                Op::Load { plane, .. } | Op::Window { plane, .. } => *plane = take(*plane),
                Op::Pack { store: Some(planes), .. } => *planes = planes.map(take),
                Op::Maximum { from, to, .. } => (*from, *to) = (from.map(&mut take), to.map(take)),
                _ => {}
            }
        }
        let buffers = ids.into_iter().map(|id| &plan.buffers[id]);
        let buffers = buffers.map(|each| (each.memory, each.pages, each.page_bytes)).collect();
        let needed = program.needed.map(|needed| needed.table);
        Self { work: (program.blocks, needed, program.owners, program.multicast), ops, buffers }
    }
}

struct Search<'a> {
    graph: &'a Graph,
    target: &'a Target,
    workload: Workload,
    /// The best so far.
    plan: DevicePlan,
}

/// Gives the best choices, and says in words what became of the proposals.
pub fn search(graph: &Graph, target: &Target, budget: Budget) -> (Vec<Choice>, String) {
    let Budget { proposals, seed } = budget;
    let mut best = default_choices(graph, target);
    let plan = lower(graph, target, &best);
    let mut search = Search { graph, target, workload: Workload::typical(&plan), plan };
    let mut prices = HashMap::new();
    let fits = fits_l1(&search.plan);
    let mut least = if fits { search.price(&search.plan, &mut prices) } else { f64::INFINITY };

    let mut classes: Vec<Vec<usize>> = Vec::new();
    for class in search.plan.programs.iter().map(|program| search.class_of(program)) {
        if !classes.contains(&class) {
            classes.push(class);
        }
    }
    let mut opening =
        OPENING.iter().flat_map(|change| classes.iter().map(move |class| (*change, class)));
    let mut rng = Rng::with_seed(seed);
    let [mut kept, mut no_faster, mut too_large] = [0; 3];
    for _ in 0..proposals {
        let mut choices = best.clone();
        match opening.next() {
            Some((change, class)) => search.apply(change, class, &mut choices),
            None => search.propose(&mut rng, &mut choices),
        }
        if choices == best {
            continue;
        }
        let plan = lower(graph, target, &choices);
        let cycles = search.price(&plan, &mut prices);
        if cycles >= least {
            no_faster += 1;
        } else if fits_l1(&plan) {
            kept += 1;
            (best, search.plan, least) = (choices, plan, cycles);
        } else {
            too_large += 1;
        }
    }
    let outcome = format!("{kept} kept, {no_faster} no faster, {too_large} too large for L1");
    (best, format!("a search of {proposals} proposals with seed {seed} ({outcome})"))
}

impl Search<'_> {
    /// In whole cycles, so that rounding in the sum cannot pick the winner.
    fn price(&self, plan: &DevicePlan, known: &mut HashMap<Outline, f64>) -> f64 {
        let price = |program| {
            *known.entry(Outline::new(plan, program)).or_insert_with(|| {
                let cost = Cost::new(plan, program, &self.workload, FOLLOW_EVERY);
                cost.cycles + DRAM_PENALTY * cost.busy[Resource::Dram as usize]
            })
        };
        plan.programs.iter().map(price).sum::<f64>().round()
    }

    /// A class is the nodes of all programs of one family over the same blocks.
    fn class_of(&self, program: &Program) -> Vec<usize> {
        let class = |program: &Program| (program.family, program.blocks);
        nodes_of(self.plan.programs.iter().filter(|other| class(other) == class(program)))
    }

    fn propose(&self, rng: &mut Rng, choices: &mut [Choice]) {
        let programs = &self.plan.programs;
        let index = rng.usize(..programs.len());
        let program = &programs[index];
        // The nodes to change: all over the same blocks, a class, a few programs in a row, one node,
        // or, half of the time, one program.
        let nodes = match rng.u8(..8) {
            0 => nodes_of(programs.iter().filter(|other| other.blocks == program.blocks)),
            1 => self.class_of(program),
            2 => nodes_of(programs[index..].iter().take(rng.usize(2..6))),
            3 => rng.choice(program.nodes.clone()).into_iter().collect(),
            _ => program.nodes.clone().collect(),
        };
        // A gain may need two steps, such as a shallower ring that makes room for a resident plane.
        for _ in 0..rng.usize(1..=2) {
            let change = match rng.u8(..16) {
                0 => Change::Run(1 << rng.u8(..6)),
                1 | 2 => Change::Balance(rng.usize(1..=3)),
                3 => Change::Cores(rng.usize(1..=self.target.cores.count())),
                4 | 5 => Change::FollowProducer,
                6 | 7 => Change::Slots(rng.usize(2..=16)),
                8 => Change::Multicast(rng.bool()),
                9..=11 => Change::Resident(rng.u8(..4) > 0),
                12 => Change::Fused(rng.bool()),
                13 => Change::Recomputed(rng.usize(..=3)),
                14 => Change::ClearedEarly(rng.bool()),
                _ => Change::Tiles(1 << rng.u8(..4)),
            };
            self.apply(change, &nodes, choices);
        }
        // Once L1 is full, one plane can only move in if a neighbour moves out.
        if rng.u8(..4) == 0 {
            let neighbour = rng.usize(
                program.nodes.start.saturating_sub(4)..choices.len().min(program.nodes.end + 4),
            );
            choices[neighbour].resident = false;
        }
    }

    fn apply(&self, change: Change, nodes: &[usize], choices: &mut [Choice]) {
        let programs = &self.plan.programs;
        let all = self.target.cores.count();
        for &node in nodes {
            let Some(program) = programs.iter().find(|program| program.nodes.contains(&node))
            else {
                continue;
            };
            let blocks = self.workload.blocks(program.blocks).max(1);
            let is_image = matches!(program.blocks, Blocks::Image(_));
            let choice = &mut choices[node];
            match change {
                // Only images: a table's length changes with the frame, and a run or a core count
                // fitted to the typical frame would leave cores idle on the others.
                Change::Run(_) | Change::Balance(_) | Change::Cores(_) if !is_image => {}
                Change::Run(run) => (choice.cores, choice.run) = (all, run),
                Change::Balance(runs) => {
                    choice.run = blocks.div_ceil(all * runs);
                    choice.cores = blocks.div_ceil(choice.run * runs);
                }
                Change::Cores(cores) => {
                    (choice.cores, choice.run) = (cores, blocks.div_ceil(cores))
                }
                Change::Slots(slots) => choice.slots = slots,
                Change::Multicast(multicast) => choice.multicast = multicast,
                Change::Resident(resident) => choice.resident = resident,
                Change::Fused(fused) => choice.fused = fused,
                Change::Tiles(tiles) => choice.tiles = tiles,
                // The features are node 0, and the embedding follows them.
                Change::Recomputed(layers) => choice.recomputed = node <= layers,
                Change::ClearedEarly(early) => {
                    choice.cleared_early = early && self.graph.nodes[node].canvas.is_some();
                }
                Change::FollowProducer => {
                    if let Some(producer) = producer(programs, program) {
                        let Choice { cores, run, .. } = choices[producer.nodes.start];
                        (choices[node].cores, choices[node].run) = (cores, run);
                        choices[producer.nodes.end - 1].resident = true;
                    }
                }
            }
        }
    }
}

fn nodes_of<'a>(programs: impl Iterator<Item = &'a Program>) -> Vec<usize> {
    programs.flat_map(|program| program.nodes.clone()).collect()
}

/// The last program over the same blocks that writes something which `consumer` reads.
fn producer<'a>(programs: &'a [Program], consumer: &Program) -> Option<&'a Program> {
    let reads: Vec<_> = consumer.ops.iter().flat_map(|op| op.reads()).collect();
    programs.iter().rfind(|program| {
        program.nodes.end <= consumer.nodes.start
            && program.blocks == consumer.blocks
            && program.ops.iter().flat_map(|op| op.writes()).any(|plane| reads.contains(&plane))
    })
}
