//! Runs a device plan through Tenstorrent's runtime, on a card or a simulator.

mod kernels;
mod script;
mod setup;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tt_metal_sys::{self as metal, Machine, Pages, PendingRead};

use crate::backend::Device;
use crate::device_plan::{
    BufferId, CoreGrid, DRAM_BANKS, DevicePlan, RESULT_BYTES, SAMPLE_BYTES, Sample, TILE,
    TILE_BYTES, Table,
};
use crate::frame::{Answer, Frame, Tables};
use crate::graph::Graph;
use crate::{Dispatch, Error, Options, planner};

/// A full-size trace takes about a tenth of this.
const TRACE_BYTES: u32 = 32 << 20;
/// Frames on the device at once: one that runs, and one that arrives.
pub const DEPTH: usize = 2;
const POLL_PERIOD: Duration = Duration::from_micros(100);

enum Reading {
    Queued(PendingRead),
    Done(Vec<u8>),
}

struct InFlight {
    blocks: usize,
    results: Reading,
    probabilities: Option<Reading>,
    /// Kept only for a profile.
    tables: Option<Tables>,
}

pub struct Card {
    device: metal::Device,
    plan: DevicePlan,
    dram_base: usize,
    timeout: Duration,
    profile: Option<PathBuf>,
    in_flight: VecDeque<InFlight>,
    /// Which half of the upload buffers the newest frame is in.
    half: usize,
    /// The last frame's results, for their room.
    spare: Vec<u8>,
}

impl Card {
    /// `plan_for` is told which cores the device has.
    pub fn open(
        graph: &Graph,
        options: &Options,
        plan_for: impl FnOnce(CoreGrid) -> Result<DevicePlan, Error>,
    ) -> Result<Self, Error> {
        let is_card = Machine::current() == Machine::Card;
        let timeout =
            options.timeout.unwrap_or(Duration::from_secs(if is_card { 5 } else { 86_400 }));
        let mut device = metal::Device::open(&metal::Settings {
            id: options.device_id,
            ethernet_dispatch: options.dispatch == Dispatch::Ethernet,
            trace_bytes: TRACE_BYTES,
            timeout,
        })?;
        let (mut columns, rows) = device.grid();
        if Machine::current() == Machine::Simulator {
            // A simulated chip has no harvested columns, and should run the plan that a card would.
            columns = columns.min(options.dispatch.cores().columns);
        }
        let (cores, banks) = (CoreGrid { columns, rows }, device.dram_banks());
        if banks != DRAM_BANKS || !(1..=script::MOST_CORES).contains(&cores.count()) {
            return Err(Error::NotP150 { cores: cores.count(), banks });
        }
        let plan = plan_for(cores)?;
        let dram_base = setup::install(&mut device, graph, &plan)?;
        let how = if setup::uses_trace() { "captured as a trace" } else { "enqueued one by one" };
        let (programs, machine) = (plan.programs.len(), Machine::current().name());
        log::info!("{programs} programs on {columns} x {rows} cores of a {machine}, {how}");
        let (profile, (in_flight, spare)) = (options.profile.clone(), Default::default());
        Ok(Self { device, plan, dram_base, timeout, profile, in_flight, half: 1, spare })
    }

    fn pages(&self, id: BufferId, bytes: usize) -> Pages {
        setup::pages(&self.plan, self.dram_base, id, bytes)
    }

    /// The bulk goes to the halves that the frame before does not use, while that frame runs. The
    /// header, which points at them, waits its turn.
    fn upload(&mut self, frame: &Frame) -> Result<(), Error> {
        if self.in_flight.len() >= DEPTH {
            return Err(Error::Order("finish a frame before starting another"));
        }
        self.half ^= 1;
        let (features, tables) = (self.plan.features, self.plan.tables);
        let mut send = |id: BufferId, skipped: usize, bytes: &[u8]| {
            let buffer = &self.plan.buffers[id];
            let first = skipped + self.half * (buffer.pages - skipped) / 2;
            let mut pages = self.pages(id, bytes.len());
            pages.address += (first / DRAM_BANKS * buffer.page_bytes) as u32;
            self.device.write_ahead(pages, bytes).map(|()| first)
        };
        let features = send(features, 0, bytemuck::cast_slice(&frame.features))?;
        let tables = send(tables, DRAM_BANKS, frame.tables.bytes())?;
        let header = frame.tables.header(features, tables);
        let page = self.pages(self.plan.tables, size_of_val(&header[..]));
        Ok(self.device.write(page, bytemuck::cast_slice(&header))?)
    }

    /// Only the pages in use are read. Without a queue, the programs have already run.
    fn read(&mut self, id: BufferId, bytes: usize) -> Result<Reading, Error> {
        let pages = self.pages(id, bytes);
        Ok(if setup::uses_trace() {
            Reading::Queued(self.device.begin_read(pages, std::mem::take(&mut self.spare))?)
        } else {
            Reading::Done(self.device.read(pages)?)
        })
    }

    fn wait(&mut self, mut reading: Reading) -> Result<Vec<u8>, Error> {
        let clock = Instant::now();
        loop {
            reading = match reading {
                Reading::Done(bytes) => return Ok(bytes),
                Reading::Queued(read) => match self.device.poll(read)? {
                    Ok(bytes) => Reading::Done(bytes),
                    Err(_) if clock.elapsed() > self.timeout => {
                        return Err(Error::Timeout(self.timeout));
                    }
                    Err(read) => {
                        std::thread::sleep(POLL_PERIOD);
                        Reading::Queued(read)
                    }
                },
            };
        }
    }

    /// The last frame's samples, by program and core. Empty unless the plan takes them.
    pub fn samples(&mut self) -> Result<Vec<Vec<Sample>>, Error> {
        let Some(id) = self.plan.samples else { return Ok(Vec::new()) };
        let page_bytes = self.plan.buffers[id].page_bytes;
        let bytes = self.device.read(self.pages(id, self.plan.programs.len() * page_bytes))?;
        let sample = |bytes: &[u8]| bytemuck::pod_read_unaligned(&bytes[..size_of::<Sample>()]);
        Ok(bytes
            .chunks(page_bytes)
            .map(|page| page.chunks(SAMPLE_BYTES).map(sample).collect())
            .collect())
    }
}

impl Device for Card {
    fn plan(&self) -> &DevicePlan {
        &self.plan
    }

    fn submit(&mut self, frame: &Frame) -> Result<(), Error> {
        self.upload(frame)?;
        if setup::uses_trace() {
            self.device.replay()?
        } else {
            self.device.enqueue_programs()?
        }
        let blocks = frame.tables.blocks(Table::Points);
        let results = self.read(self.plan.results, blocks * TILE * RESULT_BYTES)?;
        let wanted = frame.tables.request().probabilities;
        let probabilities = wanted
            .then(|| self.read(self.plan.probabilities, blocks * 2 * TILE_BYTES))
            .transpose()?;
        let tables = self.profile.is_some().then(|| frame.tables.clone());
        self.in_flight.push_back(InFlight { blocks, results, probabilities, tables });
        Ok(())
    }

    fn collect(&mut self, answer: &mut Answer) -> Result<(), Error> {
        let frame = self.in_flight.pop_front().ok_or(Error::Lost)?;
        let refill = |values: &mut Vec<half::bf16>, bytes: &[u8]| {
            values.clear();
            values.extend(bytes.as_chunks().0.iter().map(|&pair| half::bf16::from_le_bytes(pair)));
        };
        self.spare = self.wait(frame.results)?;
        refill(&mut answer.results, &self.spare[..frame.blocks * TILE * RESULT_BYTES]);
        answer.probabilities.clear();
        if let Some(reading) = frame.probabilities {
            refill(
                &mut answer.probabilities,
                &self.wait(reading)?[..frame.blocks * 2 * TILE_BYTES],
            );
        }
        if let Some((path, tables)) = self.profile.clone().zip(frame.tables) {
            let (samples, machine) = (self.samples()?, Machine::current().name());
            planner::save_profile(&path, &self.plan, &tables, &samples, machine)?;
        }
        Ok(())
    }
}
