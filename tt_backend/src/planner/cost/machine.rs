//! One core as a pipeline of reader, compute and writer, and the limits that all cores share.

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};
use serde::Serialize;

use super::constants::*;
use crate::device_plan::{DRAM_BANKS, Sample};
use crate::matrix_unit::Fidelity;

/// What the kernels count as they run, and the model predicts.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Pod, Zeroable)]
pub struct Counts {
    pub blocks: u64,
    pub tile_products: u64,
    pub matrix_phases: u64,
    pub dram_read_bytes: u64,
    pub dram_written_bytes: u64,
    pub l1_read_bytes: u64,
    pub l1_written_bytes: u64,
    pub read_commands: u64,
    pub write_commands: u64,
    pub linked_commands: u64,
}

impl Counts {
    pub fn dram_bytes(&self) -> u64 {
        self.dram_read_bytes + self.dram_written_bytes
    }
}

impl From<&Sample> for Counts {
    fn from(sample: &Sample) -> Self {
        Self {
            blocks: sample.blocks.into(),
            tile_products: sample.tile_products.into(),
            matrix_phases: sample.matrix_phases.into(),
            dram_read_bytes: sample.dram_read_bytes.into(),
            dram_written_bytes: sample.dram_written_bytes.into(),
            l1_read_bytes: sample.l1_read_bytes.into(),
            l1_written_bytes: sample.l1_written_bytes.into(),
            read_commands: sample.read_commands.into(),
            write_commands: sample.write_commands.into(),
            linked_commands: sample.linked_commands.into(),
        }
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        let add = |a: [u64; 10], b: [u64; 10]| std::array::from_fn(|field| a[field] + b[field]);
        bytemuck::cast(counts.map(bytemuck::cast).fold([0; 10], add))
    }
}

/// Something that a program can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Matrix,
    Sfpu,
    /// Packing and unpacking, beyond what the matrix unit hides.
    Pack,
    /// Setting up each op, and handing the accumulator over, on both threads.
    Setup,
    /// The reader's RISC-V core and its transfers.
    Reader,
    Writer,
    /// Starting the program and loading its weights.
    Start,
    /// The banks, which all cores share.
    Dram,
    /// The links between cores.
    Noc,
}

impl Resource {
    pub const ALL: [Self; 9] = {
        use Resource::*;
        [Matrix, Sfpu, Pack, Setup, Reader, Writer, Start, Dram, Noc]
    };

    pub fn name(self) -> &'static str {
        ["matrix", "SFPU", "pack", "set-up", "reader", "writer", "start", "DRAM", "NoC"]
            [self as usize]
    }
}

/// Cycles for each [`Resource`].
pub type Busy = [f64; Resource::ALL.len()];

/// The far end of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Dram,
    Remote,
    Local,
    /// All the program's other cores. It is priced and counted once.
    Multicast,
    /// The same, on the path that the multicast before reserved.
    LinkedMulticast,
}

/// Commands of equal size on one route.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub route: Route,
    pub commands: usize,
    pub bytes_each: usize,
    /// Scalar work for each command, beyond issuing it.
    pub scalar: f64,
}

impl Transfer {
    pub fn runs(route: Route, commands: usize, bytes_each: usize) -> Self {
        Self { route, commands, bytes_each, scalar: 0.0 }
    }

    /// Rows whose addresses come from a table, one by one.
    pub fn rows(route: Route, commands: usize, bytes_each: usize) -> Self {
        Self { route, commands, bytes_each, scalar: ROW_ADDRESS }
    }

    fn bytes(&self) -> u64 {
        (self.commands * self.bytes_each) as u64
    }
}

/// The time of all transfers up to one barrier. Commands are issued while data flows, so only the
/// longer of the two counts, plus one latency.
fn exchange_cycles(transfers: &[Transfer]) -> f64 {
    let mut payload = 0.0;
    let mut issue = 0.0;
    let mut latency = 0.0_f64;
    for transfer in transfers.iter().filter(|transfer| transfer.commands > 0) {
        let bytes = transfer.bytes() as f64;
        let commands = transfer.commands as f64;
        let (own_payload, own_latency) = match transfer.route {
            // Consecutive pages are in different banks, so only a lone one is held to a bank's rate.
            Route::Dram if transfer.commands == 1 => (bytes / BANK_RATE, DRAM_LATENCY),
            Route::Dram => (bytes / LINK_RATE, DRAM_LATENCY),
            Route::Remote => (bytes / LINK_RATE, REMOTE_LATENCY),
            Route::Local => (bytes / LINK_RATE, LOCAL_LATENCY),
            Route::Multicast => (bytes / LINK_RATE + commands * MULTICAST_ISSUE, REMOTE_LATENCY),
            Route::LinkedMulticast => {
                (bytes / LINK_RATE + commands * LINKED_MULTICAST_ISSUE, REMOTE_LATENCY)
            }
        };
        payload += own_payload;
        issue += commands * (COMMAND_ISSUE + transfer.scalar);
        latency = latency.max(own_latency);
    }
    f64::max(payload, issue) + latency
}

/// Follows one core through a program, in the order of its ops. Each of the three kernels has its
/// own clock, and waits only for the slots that it shares with its neighbour. The compute kernel has
/// two: one for its unpack and math threads, and one for its pack thread.
#[derive(Clone, Debug, Default)]
pub struct Core {
    pub reader: f64,
    pub compute: f64,
    pub packer: f64,
    pub writer: f64,
    /// When each slot of a ring comes free, oldest first.
    inputs: VecDeque<f64>,
    outputs: VecDeque<f64>,
    busy: Busy,
    pub counts: Counts,
    /// Its use of what all cores share, beyond what the kernels count.
    dram_requests: u64,
    remote_read_bytes: u64,
    remote_written_bytes: u64,
}

impl Core {
    pub fn new(input_slots: usize, output_slots: usize) -> Self {
        let [inputs, outputs] = [input_slots, output_slots].map(|slots| vec![0.0; slots].into());
        Self { inputs, outputs, ..Self::default() }
    }

    /// Advances the clock of the kernel that uses `resource`: the reader, the writer or the math thread.
    pub fn spend(&mut self, resource: Resource, cycles: f64) {
        self.busy[resource as usize] += cycles;
        *match resource {
            Resource::Reader => &mut self.reader,
            Resource::Writer => &mut self.writer,
            _ => &mut self.compute,
        } += cycles;
    }

    /// Advances the pack thread's clock.
    pub fn spend_packing(&mut self, resource: Resource, cycles: f64) {
        self.busy[resource as usize] += cycles;
        self.packer += cycles;
    }

    /// `depth` steps, each of one left tile by `width` right tiles.
    pub fn multiply(&mut self, fidelity: Fidelity, depth: usize, width: usize) {
        self.counts.tile_products += (depth * width) as u64;
        self.counts.matrix_phases += (depth * width * fidelity.phases()) as u64;
        let math = width as f64 * fidelity.phases() as f64 * MATRIX_PHASE / MATRIX_USE;
        let unpack = (1 + width) as f64 * UNPACK_TILE;
        self.spend(Resource::Matrix, depth as f64 * math);
        self.spend(Resource::Pack, depth as f64 * (unpack - math).max(0.0));
    }

    /// `reader` is the kernel that waits for the data, as the writer reads tables too.
    pub fn read(&mut self, reader: Resource, transfers: &[Transfer]) {
        for transfer in transfers {
            self.counts.read_commands += transfer.commands as u64;
            if transfer.route == Route::Dram {
                self.counts.dram_read_bytes += transfer.bytes();
                self.dram_requests += transfer.commands as u64;
            } else {
                self.counts.l1_read_bytes += transfer.bytes();
            }
            if transfer.route == Route::Remote {
                self.remote_read_bytes += transfer.bytes();
            }
        }
        self.spend(reader, exchange_cycles(transfers));
    }

    pub fn write(&mut self, writer: Resource, transfers: &[Transfer]) {
        for transfer in transfers {
            self.counts.write_commands += transfer.commands as u64;
            if transfer.route == Route::LinkedMulticast {
                self.counts.linked_commands += transfer.commands as u64;
            }
            if transfer.route == Route::Dram {
                self.counts.dram_written_bytes += transfer.bytes();
            } else {
                self.counts.l1_written_bytes += transfer.bytes();
            }
            if transfer.route == Route::Remote {
                self.remote_written_bytes += transfer.bytes();
            }
        }
        self.spend(writer, exchange_cycles(transfers));
    }

    /// The reader fills a slot, waiting for each step's transfers before it starts the next's. The
    /// compute kernel takes `unpack` cycles to empty it.
    pub fn receive_input(&mut self, steps: &[&[Transfer]], unpack: f64) {
        self.reader = self.reader.max(self.inputs.pop_front().unwrap_or(0.0));
        steps.iter().for_each(|transfers| self.read(Resource::Reader, transfers));
        self.compute = self.compute.max(self.reader);
        self.spend(Resource::Pack, unpack);
        self.inputs.push_back(self.compute);
    }

    /// The compute kernel kept the last `slots` input slots until now.
    pub fn release_inputs_now(&mut self, slots: usize) {
        self.inputs.iter_mut().rev().take(slots).for_each(|free| *free = self.compute);
    }

    /// The pack thread takes `pack` cycles to fill a slot, and the writer empties it.
    pub fn send_output(&mut self, pack: f64, transfers: &[Transfer]) {
        self.packer = self.packer.max(self.outputs.pop_front().unwrap_or(0.0));
        self.spend_packing(Resource::Pack, pack);
        self.writer = self.writer.max(self.packer);
        self.write(Resource::Writer, transfers);
        self.outputs.push_back(self.writer);
    }

    pub fn cycles(&self) -> f64 {
        self.reader.max(self.compute).max(self.packer).max(self.writer)
    }
}

/// Cores that work at the same time.
#[derive(Clone, Debug, Default)]
pub struct Phase {
    /// The slowest core's time, or a shared resource's if that is longer.
    pub cycles: f64,
    /// The slowest core's use of its own resources, and all cores' use of the shared ones.
    pub busy: Busy,
}

impl Phase {
    /// `cores` may be a sample: the shared resources carry their traffic `copies` times.
    pub fn new(cores: &[Core], copies: f64) -> Self {
        let Some(slowest) = cores.iter().max_by(|a, b| a.cycles().total_cmp(&b.cycles())) else {
            return Self::default();
        };
        let total = |part: fn(&Core) -> u64| copies * cores.iter().map(part).sum::<u64>() as f64;
        let dram = (total(|core| core.counts.dram_bytes()) / DRAM_RATE)
            .max(total(|core| core.counts.dram_written_bytes) / DRAM_WRITE_RATE)
            .max(total(|core| core.dram_requests) * BANK_REQUEST / DRAM_BANKS as f64);
        // Reads and writes travel on separate NoCs.
        let noc = (total(|core| core.remote_read_bytes) / FABRIC_READ_RATE)
            .max(total(|core| core.remote_written_bytes) / FABRIC_WRITE_RATE);
        let mut busy = slowest.busy;
        busy[Resource::Dram as usize] = dram;
        busy[Resource::Noc as usize] = noc;
        Self { cycles: slowest.cycles().max(dram).max(noc), busy }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exchange_costs_the_larger_of_payload_and_issue() {
        let contiguous = exchange_cycles(&[Transfer::runs(Route::Remote, 1, 8192)]);
        let scattered = exchange_cycles(&[Transfer::rows(Route::Remote, 32, 256)]);
        assert_eq!(contiguous, 8192.0 / LINK_RATE + REMOTE_LATENCY);
        assert_eq!(scattered, 32.0 * (COMMAND_ISSUE + ROW_ADDRESS) + REMOTE_LATENCY);
        assert!(contiguous < scattered);
    }

    #[test]
    fn a_deeper_ring_hides_the_reader() {
        let read = [Transfer::runs(Route::Dram, 1, 8192)];
        let run = |slots| {
            let mut core = Core::new(slots, 2);
            for _ in 0..10 {
                (0..4).for_each(|_| core.receive_input(&[&read], 0.0));
                core.spend(Resource::Matrix, 10_000.0);
            }
            core.cycles()
        };
        let slot = exchange_cycles(&read);
        assert!((run(4) - (100_000.0 + 4.0 * slot)).abs() < 1e-6);
        assert!((run(2) - (100_000.0 + (4.0 + 9.0 * 2.0) * slot)).abs() < 1e-6);
    }

    #[test]
    fn many_cores_wait_for_the_banks() {
        let mut core = Core::new(2, 2);
        core.read(Resource::Reader, &[Transfer::runs(Route::Dram, 100, 8192)]);
        assert_eq!(Phase::new(&[core.clone()], 1.0).cycles, core.cycles());
        assert_eq!(Phase::new(&[core], 110.0).cycles, 110.0 * 819_200.0 / DRAM_RATE);
    }
}
