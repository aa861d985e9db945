//! Builds one program: its buffers, its constants and the room in its workspace.

use std::ops::{Range, RangeInclusive};

use super::passes::{Group, depth};
use super::values::{CHUNK_TILES, Pass, Segment, Value, ValueId};
use super::{Choice, Target};
use crate::Precision;
use crate::device_plan::{
    ALIGNMENT, Activation, Area, Blocks, Buffer, BufferId, Constant, DevicePlan, Family, Memory,
    Needed, OP_BYTES, Op, Ownership, PAGE_BYTES, Program, Rows, SCRIPT_HEADER_BYTES, Staged, TILE,
    TILE_BYTES, Table, Terms, Tiles, rounds_at_once, window_pixels,
};
use crate::graph::{Graph, Source, Work};

/// The writer is seldom what a core waits for, so a deeper ring would only take L1.
const MOST_OUTPUT_SLOTS: usize = 4;

/// Tiles of a value that are in the workspace.
struct Held {
    source: Source,
    tiles: Range<usize>,
    at: Terms<Tiles>,
}

pub struct Builder<'a> {
    pub graph: &'a Graph,
    pub precision: Precision,
    pub values: &'a mut [Value],
    pub device_plan: &'a mut DevicePlan,
    pub warm_up: Vec<Op>,
    pub ops: Vec<Op>,
    choices: &'a [Choice],
    group: &'a Group,
    name: String,
    owners: Ownership,
    constants: Vec<Constant>,
    weights: Option<Staged>,
    workspace: Option<BufferId>,
    /// Which tiles of the workspace are in use.
    taken: Vec<bool>,
    held: Vec<Held>,
    /// Where the last pack keeps each term. A range is emptied once a product has waited for it.
    last_result: Vec<Range<usize>>,
}

impl<'a> Builder<'a> {
    pub fn new(
        graph: &'a Graph,
        target: &Target,
        choices: &'a [Choice],
        values: &'a mut [Value],
        device_plan: &'a mut DevicePlan,
        group: &'a Group,
    ) -> Self {
        let first = &group[0];
        let name_of = |id: ValueId| &values[id].name;
        let name = match &group[1..] {
            [.., last] => format!("{} to {}", name_of(first.node), name_of(last.node)),
            [] if first.whole => name_of(first.node).clone(),
            [] => {
                let Range { start, end } = first.outputs;
                format!("{} [{}..{}]", name_of(first.output), start * TILE, end * TILE)
            }
        };
        Self {
            graph,
            precision: target.precision,
            values,
            device_plan,
            warm_up: Vec::new(),
            ops: Vec::new(),
            choices,
            group,
            name,
            owners: choices[first.node].owners(target.cores),
            constants: Vec::new(),
            weights: None,
            workspace: None,
            taken: Vec::new(),
            held: Vec::new(),
            last_result: Vec::new(),
        }
    }

    /// Appends the program to the device plan.
    pub fn build(mut self) {
        let graph = self.graph;
        let group = self.group;
        let last = group[group.len() - 1].node;
        let clears = self.prepare_canvas();
        for (index, pass) in group.iter().enumerate() {
            match &graph.nodes[pass.node].work {
                Work::Layer(layer) => self.layer(pass, layer),
                &Work::Pieces(source) => self.pieces(pass.node, source),
                &Work::Maximum(source) => self.maximum(pass.node, source),
                &Work::Resize(source) => self.resize(pass.node, source),
                Work::Input => {}
            }
            self.release_unless_read_by(&group[index + 1..]);
        }

        let first = &graph.nodes[group[0].node];
        let choice = self.choices[group[0].node];
        let op_count = clears.len() + self.warm_up.len() + self.ops.len();
        let needed = first.needed.map(|table| self.room_for_share(table));
        let script = self.staged("script", SCRIPT_HEADER_BYTES + op_count * OP_BYTES, 1);
        let [input_slots, output_slots] = self.rings(choice.slots);
        let multicast = choice.multicast && self.weights.is_some();
        let cores = self.owners.cores;
        let in_full_rows = cores - cores % self.device_plan.cores.columns;
        let mut receivers = vec![0..in_full_rows, in_full_rows..cores];
        receivers.retain(|rectangle| multicast && cores > 1 && !rectangle.is_empty());
        let program = Program {
            family: match (&first.work, first.blocks) {
                (Work::Pieces(_) | Work::Maximum(_), _) => Family::SegmentMaximum,
                (Work::Resize(_), _) => Family::Resize,
                (_, Blocks::Image(_)) => Family::Convolution,
                (_, Blocks::Table(_)) => Family::PointChain,
            },
            nodes: group[0].node..last + 1,
            blocks: first.blocks,
            needed,
            owners: self.owners,
            script,
            weights: self.weights,
            multicast,
            receivers,
            input_slots,
            output_slots,
            workspace: self.workspace,
            name: self.name,
            constants: self.constants,
            clears,
            warm_up: self.warm_up,
            ops: self.ops,
        };
        self.device_plan.programs.push(program);
    }

    fn room_for_share(&mut self, table: Table) -> Needed {
        let most = self.owners.share_of_list(0, self.graph.image.blocks()).len();
        // The copy is widened at both ends to aligned addresses.
        let bytes = (most * table.block_bytes()).next_multiple_of(ALIGNMENT) + ALIGNMENT;
        Needed { table, share: self.scratch("needed blocks", bytes, 1) }
    }

    /// A canvas must be blank before any core paints it, so an earlier program clears it: the one that
    /// completes the node before, or the image before. Gives the planes to clear, if this is that one.
    fn prepare_canvas(&mut self) -> Vec<BufferId> {
        let nodes = &self.graph.nodes;
        let clearer = |painter: usize| {
            let image =
                nodes[..painter].iter().rposition(|node| matches!(node.blocks, Blocks::Image(_)));
            image.filter(|_| self.choices[painter].cleared_early).unwrap_or(painter - 1)
        };
        let last = &self.group[self.group.len() - 1];
        let completes =
            last.output == last.node && last.outputs.end * TILE >= nodes[last.node].channels;
        let painter = (last.node + 1..nodes.len()).find(|&node| nodes[node].canvas.is_some());
        let Some(painter) = painter.filter(|&painter| completes && clearer(painter) == last.node)
        else {
            return Vec::new();
        };
        // The zeros that the writers copy.
        self.allocate(CHUNK_TILES);
        let chunks = 0..self.values[painter].chunks.len();
        chunks.flat_map(|chunk| self.planes(painter, painter, chunk).iter()).collect()
    }

    /// The input ring and the output ring. A slot has room for the most that any op puts in one.
    fn rings(&mut self, chosen_slots: usize) -> [BufferId; 2] {
        let buffers = &self.device_plan.buffers;
        let [mut input_bytes, mut output_bytes, mut rounds] = [0, 0, 1];
        for op in self.warm_up.iter().chain(&self.ops) {
            let (input, output) = match *op {
                Op::Load { plane, .. } => (buffers[plane].page_bytes, 0),
                Op::Window { plane, row, taps, .. } => {
                    (window_pixels(row.stride, taps) * buffers[plane].page_bytes / TILE, 0)
                }
                Op::Pack { store: Some(planes), .. } => (0, buffers[planes.high].page_bytes),
                Op::Maximum { to, .. } => {
                    let plane = &buffers[to.high];
                    rounds = rounds.max(rounds_at_once(plane.width()));
                    (rounds_at_once(plane.width()) * plane.page_bytes, plane.page_bytes)
                }
                // Two tiles of probabilities, and then the results.
                Op::Classify => (0, 3 * TILE_BYTES),
                _ => (0, 0),
            };
            (input_bytes, output_bytes) = (input_bytes.max(input), output_bytes.max(output));
        }
        // A block has one slot of labels, and their program is the one that is shortest of L1.
        let most_outputs = if self.ops.contains(&Op::Classify) { 2 } else { MOST_OUTPUT_SLOTS };
        [
            self.scratch("input slots", input_bytes, (chosen_slots / rounds).max(2)),
            self.scratch("output slots", output_bytes, chosen_slots.clamp(2, most_outputs)),
        ]
    }

    fn buffer(
        &mut self,
        name: String,
        memory: Memory,
        (page_bytes, pages): (usize, usize),
        live: RangeInclusive<usize>,
    ) -> BufferId {
        self.device_plan.buffers.push(Buffer { name, memory, page_bytes, pages, live, address: 0 });
        self.device_plan.buffers.len() - 1
    }

    /// A buffer in DRAM that is written once, and so must stay live through every program.
    pub fn lasting(&mut self, what: &str, page_bytes: usize, pages: usize) -> BufferId {
        let always = self.device_plan.buffers[self.device_plan.tables].live.clone();
        self.buffer(format!("{}: {what}", self.name), Memory::Dram, (page_bytes, pages), always)
    }

    /// A buffer in the L1 of each of this program's cores, live only while it runs.
    fn scratch(&mut self, what: &str, page_bytes: usize, pages: usize) -> BufferId {
        let memory = Memory::Scratch { cores: self.owners.cores };
        let now = self.device_plan.programs.len();
        self.buffer(format!("{}: {what}", self.name), memory, (page_bytes, pages), now..=now)
    }

    fn staged(&mut self, what: &str, page_bytes: usize, pages: usize) -> Staged {
        let dram = self.lasting(what, page_bytes, pages);
        Staged { dram, l1: self.scratch(what, page_bytes, pages) }
    }

    /// The planes of a chunk of a value that `node` computes. The first call creates them.
    pub fn planes(&mut self, node: usize, id: ValueId, chunk: usize) -> Terms<BufferId> {
        let value = &self.values[id];
        if let Some(planes) = value.chunks[chunk].planes {
            return planes;
        }
        let memory = match self.choices[node] {
            Choice { resident: false, .. } => Memory::Dram,
            // A partial sum.
            _ if id != node => Memory::Dram,
            _ if node <= self.group[self.group.len() - 1].node => Memory::Sharded(self.owners),
            // A later program's canvas, which lies with that program's cores.
            choice => Memory::Sharded(choice.owners(self.device_plan.cores)),
        };
        let tiles = value.chunks[chunk].tiles.clone();
        let name = format!("{} [{}..{}]", value.name, tiles.start * TILE, tiles.end * TILE);
        let size = (tiles.len() * TILE_BYTES, value.pages);
        let now = self.device_plan.programs.len();
        let planes = Terms::from_fn(value.stored_terms, |term| {
            self.buffer(format!("{name} {}", ["high", "low"][term]), memory, size, now..=now)
        });
        self.values[id].chunks[chunk].planes = Some(planes);
        planes
    }

    /// Where a constant lies among the program's weights.
    pub fn constant(&mut self, constant: Constant) -> Tiles {
        let weights = match self.weights {
            Some(weights) => weights,
            None => self.staged("weights", PAGE_BYTES, 0),
        };
        self.weights = Some(weights);
        let index =
            self.constants.iter().position(|other| *other == constant).unwrap_or_else(|| {
                self.constants.push(constant);
                self.constants.len() - 1
            });
        let tiles = |constants: &[Constant]| constants.iter().map(Constant::tiles).sum::<usize>();
        for buffer in [weights.dram, weights.l1] {
            self.device_plan.buffers[buffer].pages =
                (tiles(&self.constants) * TILE_BYTES).div_ceil(PAGE_BYTES);
        }
        Tiles { area: Area::Weights, first: tiles(&self.constants[..index]) }
    }

    /// The first free run of tiles in the workspace. Tiles that must last from block to block are
    /// allocated before any is released.
    pub fn allocate(&mut self, tiles: usize) -> Tiles {
        let buffer = match self.workspace {
            Some(buffer) => buffer,
            None => self.scratch("workspace", TILE_BYTES, 0),
        };
        self.workspace = Some(buffer);
        let is_free = |first: &usize| !self.taken[*first..].iter().take(tiles).any(|&taken| taken);
        let first = (0..self.taken.len()).find(is_free).unwrap_or(self.taken.len());
        self.taken.resize(self.taken.len().max(first + tiles), false);
        self.taken[first..first + tiles].fill(true);
        self.device_plan.buffers[buffer].pages = self.taken.len();
        Tiles { area: Area::Workspace, first }
    }

    /// Allocates workspace for tiles of a value, and keeps it until no later pass reads the value.
    pub fn hold(&mut self, source: Source, tiles: Range<usize>, terms: usize) -> Terms<Tiles> {
        let at = Terms::from_fn(terms, |_| self.allocate(tiles.len()));
        self.held.push(Held { source, tiles, at });
        at
    }

    /// Where tiles of a value are in the workspace, after loading or recomputing them if need be.
    pub fn load(&mut self, source: Source, tiles: &Range<usize>, terms: usize) -> Terms<Tiles> {
        let has_them = |held: &&Held| {
            held.source == source
                && held.at.count() >= terms
                && held.tiles.start <= tiles.start
                && tiles.end <= held.tiles.end
        };
        if let Some(held) = self.held.iter().find(has_them) {
            return held.at.limited(terms).map(|at| at.offset(tiles.start - held.tiles.start));
        }
        if let Some(pass) = self.values[source.node].recomputed_by.clone()
            && let Work::Layer(layer) = &self.graph.nodes[pass.node].work
        {
            self.layer(&pass, layer);
            return self.load(source, tiles, terms);
        }
        let chunks = self.values[source.node].covering(tiles);
        let first = chunks[0].tiles.start;
        let at = self.hold(source, first..chunks[chunks.len() - 1].tiles.end, terms);
        self.load_chunks(source, tiles, at);
        at.map(|at| at.offset(tiles.start - first))
    }

    /// Loads the segments so that one product can take them all, unless one is not simply stored.
    pub fn load_end_to_end(&mut self, segments: &[Segment], terms: usize) -> Option<Terms<Tiles>> {
        let is_elsewhere = |Segment { source, .. }: &Segment| {
            self.values[source.node].recomputed_by.is_some()
                || self.held.iter().any(|held| held.source == *source)
        };
        if segments.iter().any(is_elsewhere) {
            return None;
        }
        let start = Terms::from_fn(terms, |_| self.allocate(depth(segments)));
        let mut at = start;
        for Segment { source, tiles, .. } in segments {
            self.held.push(Held { source: *source, tiles: tiles.clone(), at });
            self.load_chunks(*source, tiles, at);
            at = at.map(|at| at.offset(tiles.len()));
        }
        Some(start)
    }

    /// Loads the chunks that hold any of some tiles, from `at` on.
    fn load_chunks(&mut self, source: Source, tiles: &Range<usize>, mut at: Terms<Tiles>) {
        for chunk in self.values[source.node].covering(tiles) {
            for (plane, to) in chunk.stored(at.count()).iter().zip(at.iter()) {
                self.ops.push(Op::Load { plane, rows: source.rows, to });
            }
            at = at.map(|at| at.offset(chunk.tiles.len()));
        }
    }

    /// Ends a chunk of a value that `node` computes: it goes to `keep`, and to its planes if another
    /// program reads it.
    pub fn pack(
        &mut self,
        (node, id): (usize, ValueId),
        tiles: &Range<usize>,
        activation: Option<Activation>,
        keep: Option<Terms<Tiles>>,
    ) {
        let value = &self.values[id];
        let chunk = value.chunks.iter().position(|chunk| chunk.tiles == *tiles);
        let chunk = chunk.expect("a value is computed chunk by chunk");
        let store = (value.stored_terms > 0).then(|| self.planes(node, id, chunk));
        let rows = self.rows_written(node, id);
        self.ops.push(Op::Pack { activation, keep, store, rows, width: tiles.len() });
        let kept = keep.into_iter().flat_map(Terms::iter);
        self.last_result = kept.map(|at| at.first..at.first + tiles.len()).collect();
    }

    /// The terms of the last result that a product must wait for, if it reads these tiles.
    pub fn awaited_terms(&mut self, at: Tiles, tiles: usize) -> usize {
        let overlaps = |kept: &Range<usize>| {
            at.area == Area::Workspace && kept.start < at.first + tiles && at.first < kept.end
        };
        let terms = self.last_result.iter().rposition(overlaps).map_or(0, |term| term + 1);
        self.last_result[..terms].fill(0..0);
        terms
    }

    pub fn rows_written(&self, node: usize, id: ValueId) -> Rows {
        let paints = id == node && self.graph.nodes[node].canvas.is_some();
        if paints { Rows::Scattered } else { Rows::Own }
    }

    /// Frees the workspace of every value that none of the `later` passes reads.
    pub fn release_unless_read_by(&mut self, later: &[Pass]) {
        let reads =
            later.iter().flat_map(|pass| pass.reads(self.graph, self.precision, self.values));
        let wanted: Vec<ValueId> = reads.map(|(id, _)| id).collect();
        for held in self.held.extract_if(.., |held| !wanted.contains(&held.source.node)) {
            for at in held.at.iter() {
                self.taken[at.first..][..held.tiles.len()].fill(false);
            }
        }
    }
}
