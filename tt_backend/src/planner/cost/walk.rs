//! Follows cores through a program, block by block, as the kernels do.

use std::ops::Range;

use super::accumulator::Accumulator;
use super::constants::*;
use super::machine::{Busy, Core, Counts, Phase, Resource, Route, Transfer};
use crate::device_plan::{
    ALIGNMENT, Blocks, Buffer, DevicePlan, HEADER_BYTES, PAGE_BYTES, Program, TILE, Table,
};
use crate::planner::Workload;

/// What one command of a multicast carries.
const MULTICAST_BYTES: usize = 2 * PAGE_BYTES;

/// One program's cost.
#[derive(Clone, Debug)]
pub struct Cost {
    pub cycles: f64,
    pub busy: Busy,
    /// Summed over the cores that were followed.
    pub counts: Counts,
    /// Each of those cores' time, if it never had to wait for DRAM's banks or the NoC's links.
    pub core_cycles: Vec<f64>,
}

impl Cost {
    /// Follows one core in `every`, and takes the others to be like them.
    pub fn new(plan: &DevicePlan, program: &Program, workload: &Workload, every: usize) -> Self {
        let list = program.needed.and_then(|needed| workload.listed(needed.table));
        let buffers = &plan.buffers;
        let walk = |index| {
            let core =
                Core::new(buffers[program.input_slots].pages, buffers[program.output_slots].pages);
            Walk {
                buffers,
                program,
                workload,
                list,
                index,
                core,
                accumulator: Accumulator::default(),
                pending: Vec::new(),
            }
        };
        let followed = || (0..program.owners.cores).step_by(every).map(walk);
        let starts: Vec<Core> = followed().map(Walk::start).collect();
        let cores: Vec<Core> = followed().map(Walk::run).collect();
        let counts: Counts = starts.iter().chain(&cores).map(|core| core.counts).sum();

        // Only core 0 reads multicast weights, so its traffic is not scaled up to all cores.
        let readers =
            if program.receivers.is_empty() { program.owners.cores } else { starts.len() };
        let start = PROGRAM_GAP + Phase::new(&starts, readers as f64 / starts.len() as f64).cycles;
        let blocks = list.map_or(workload.blocks(program.blocks), <[u32]>::len);
        let copies = match counts.blocks {
            // It may still clear a canvas.
            0 => program.owners.cores as f64 / cores.len() as f64,
            followed => blocks as f64 / followed as f64,
        };
        let Phase { cycles, mut busy } = Phase::new(&cores, copies);
        busy[Resource::Start as usize] = start;
        let core_cycles = cores.iter().map(|core| start + core.cycles()).collect();
        Self { cycles: start + cycles, busy, counts, core_cycles }
    }

    pub fn bottleneck(&self) -> Resource {
        let busy = |part: &Resource| self.busy[*part as usize];
        let busiest = |parts: &[Resource]| {
            *parts.iter().max_by(|a, b| busy(a).total_cmp(&busy(b))).unwrap_or(&Resource::Start)
        };
        // Only the matrix unit and the vector unit are sure to work side by side.
        let hidden = busy(&Resource::Matrix).min(busy(&Resource::Sfpu));
        let compute = [Resource::Matrix, Resource::Sfpu, Resource::Pack, Resource::Setup];
        let overall = busiest(&Resource::ALL);
        if compute.iter().map(busy).sum::<f64>() - hidden >= busy(&overall) {
            busiest(&compute)
        } else {
            overall
        }
    }
}

pub struct Walk<'a> {
    pub buffers: &'a [Buffer],
    pub program: &'a Program,
    pub workload: &'a Workload,
    /// The blocks that the program is limited to, if it is.
    list: Option<&'a [u32]>,
    pub index: usize,
    pub core: Core,
    pub accumulator: Accumulator,
    /// The transfers up to the next barrier.
    pub pending: Vec<Transfer>,
}

impl Walk<'_> {
    /// Loads the script, the frame's header, the core's share of the needed blocks and the weights.
    fn start(self) -> Core {
        let Self { buffers, program, index, mut core, .. } = self;
        let from_dram = |commands, bytes| [Transfer::runs(Route::Dram, commands, bytes)];
        core.read(Resource::Reader, &from_dram(1, buffers[program.script.dram].page_bytes));
        if matches!(program.blocks, Blocks::Table(_)) || program.needed.is_some() {
            core.read(Resource::Reader, &from_dram(1, HEADER_BYTES));
        }
        if let Some((needed, list)) = program.needed.zip(self.list) {
            let share = program.owners.share_of_list(index, list.len());
            core.read(Resource::Reader, &fetch_of_share(needed.table, share));
        }
        if let Some(weights) =
            program.weights.filter(|_| program.receivers.is_empty() || index == 0)
        {
            let pages = buffers[weights.dram].pages;
            let by_writer = if program.receivers.is_empty() { 0 } else { pages / 2 };
            core.writer = core.reader;
            core.read(Resource::Writer, &from_dram(by_writer, PAGE_BYTES));
            core.read(Resource::Reader, &from_dram(pages - by_writer, PAGE_BYTES));
            core.reader = core.reader.max(core.writer);
            let first = (pages * PAGE_BYTES).min(MULTICAST_BYTES);
            let rest = pages * PAGE_BYTES - first;
            let last = rest % MULTICAST_BYTES;
            let multicasts = [
                (Route::Multicast, 1, first),
                (Route::LinkedMulticast, rest / MULTICAST_BYTES, MULTICAST_BYTES),
                (Route::LinkedMulticast, usize::from(last > 0), last),
            ];
            let multicasts =
                multicasts.map(|(route, count, bytes)| Transfer::runs(route, count, bytes));
            // Each rectangle ends in a barrier, and so does the signal to it, which is not counted as traffic.
            for _ in &program.receivers {
                core.write(Resource::Reader, &multicasts);
                core.spend(Resource::Reader, MULTICAST_ISSUE + REMOTE_LATENCY);
            }
        }
        core
    }

    fn run(mut self) -> Core {
        let Program { clears, owners, blocks, .. } = self.program;
        let pages = clears.first().map_or(0, |&plane| self.buffers[plane].pages);
        let mut to_clear = (self.index..pages).step_by(owners.cores);
        for run in owners.runs_among(self.index, self.workload.blocks(*blocks), self.list) {
            for block in run.clone() {
                self.clear(to_clear.next());
                self.run_block(block, block == run.start);
            }
        }
        self.finish(0);
        self.clear(to_clear);
        self.core
    }

    fn clear(&mut self, pages: impl IntoIterator<Item = usize>) {
        for page in pages {
            self.program.clears.iter().for_each(|&plane| self.queue_page_rows(plane, page, TILE));
        }
        self.core.write(Resource::Writer, &self.pending);
        self.pending.clear();
    }

    fn run_block(&mut self, block: usize, starts_run: bool) {
        let program = self.program;
        self.core.counts.blocks += 1;
        match program.blocks {
            Blocks::Table(table) => {
                let entries = [Transfer::runs(Route::Dram, 1, table.block_bytes())];
                self.core.read(Resource::Reader, &entries);
                if !matches!(table, Table::Points | Table::Wanted) {
                    self.core.read(Resource::Writer, &entries);
                }
            }
            Blocks::Image(image) if starts_run || block.is_multiple_of(image.height) => {
                program.warm_up.iter().for_each(|op| self.run_op(op, block));
            }
            Blocks::Image(_) => {}
        }
        program.ops.iter().for_each(|op| self.run_op(op, block));
    }
}

/// Entries of a list are fetched between aligned addresses, with a command for each page.
fn fetch_of_share(table: Table, share: Range<usize>) -> Vec<Transfer> {
    if share.is_empty() {
        return Vec::new();
    }
    let start = share.start * table.block_bytes() / ALIGNMENT * ALIGNMENT;
    let end = (share.end * table.block_bytes()).next_multiple_of(ALIGNMENT);
    let in_page = |page: usize| end.min((page + 1) * PAGE_BYTES) - start.max(page * PAGE_BYTES);
    let pages = start / PAGE_BYTES..end.div_ceil(PAGE_BYTES);
    pages.map(|page| Transfer::runs(Route::Dram, 1, in_page(page))).collect()
}
