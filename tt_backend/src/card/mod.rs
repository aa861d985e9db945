//! Runs a device plan through Tenstorrent's runtime, on a card or a simulator.
//!
//! The kernels read a frame's size from its header, so one trace serves every frame. While the card
//! replays it, the host uploads the next frame on a second queue.

pub(crate) mod kernels;
mod lease;
mod script;
mod setup;
mod words;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use half::bf16;
use tt_metal_sys::{self as metal, Machine, Pages, PendingRead};

use crate::answer::Answer;
use crate::backend::Device;
use crate::device_plan::{
    BufferId, CoreGrid, DRAM_BANKS, DevicePlan, RESULT_BYTES, SAMPLE_BYTES, Sample, TILE,
    TILE_BYTES, Table,
};
use crate::frame::{DeviceFrame, Tables};
use crate::graph::Graph;
use crate::planner::{Profile, Workload};
use crate::{Error, Options};
use lease::Lease;
pub use lease::device_settings;

/// A network's frames on the device at once: one that runs, and one that arrives.
pub const DEPTH: usize = 2;
/// Short beside a frame, which is estimated at over 10 ms.
const POLL_PERIOD: Duration = Duration::from_micros(100);

struct FrameOnDevice {
    results: Reading,
    probabilities: Option<Reading>,
    /// Kept only for a profile.
    tables: Option<Tables>,
}

/// Whole pages are read, of which only the first `bytes` are wanted.
struct Reading {
    pages: PendingRead,
    bytes: usize,
}

/// One network, installed on the device.
pub struct Card {
    lease: Lease,
    plan: DevicePlan,
    timeout: Duration,
    profile: Option<PathBuf>,
    in_flight: VecDeque<FrameOnDevice>,
    /// Which half of the upload buffers the newest frame is in.
    half: usize,
    /// Reused between frames' results, to avoid allocating.
    spare: Vec<u8>,
}

/// Unharvested cards and simulators have more columns than the usual p150, for which the recipes
/// are shipped and tested. Only a named recipe that was made for those columns gets them.
fn plan_for_device(
    available: CoreGrid,
    options: &Options,
    plan_for: impl Fn(CoreGrid) -> Result<DevicePlan, Error>,
) -> Result<DevicePlan, Error> {
    let columns = available.columns.min(options.dispatch.cores().columns);
    let usual = CoreGrid { columns, ..available };
    if options.recipe.is_some()
        && usual != available
        && let Ok(plan) = plan_for(available)
    {
        return Ok(plan);
    }
    plan_for(usual)
}

impl Card {
    /// `plan_for` is told which cores to use.
    pub fn open(
        graph: &Graph,
        options: &Options,
        plan_for: impl Fn(CoreGrid) -> Result<DevicePlan, Error>,
    ) -> Result<Self, Error> {
        let lease = Lease::take(options)?;
        let mut plan = plan_for_device(lease.cores, options, plan_for)?;
        lease.with_device(|device| setup::install(device, lease.l1_base, graph, &mut plan))?;
        let (count, machine) = (plan.programs.len(), Machine::current().name());
        let how = if setup::uses_trace() { "captured as a trace" } else { "enqueued one by one" };
        log::info!("{count} programs on {} cores of a {machine}, {how}", plan.cores);
        Ok(Self {
            lease,
            plan,
            timeout: device_settings(options).timeout,
            profile: options.profile.clone(),
            in_flight: VecDeque::new(),
            half: 1,
            spare: Vec::new(),
        })
    }

    fn pages(&self, id: BufferId, bytes: usize) -> Pages {
        setup::pages(&self.plan.buffers[id], bytes)
    }

    /// The bulk goes to the halves that the frame before does not use, while that frame runs. The
    /// header, which points at them, waits its turn.
    fn upload(&self, device: &mut metal::Device, frame: &DeviceFrame) -> Result<(), Error> {
        let mut send_to_half = |id: BufferId, header_pages: usize, bytes: &[u8]| {
            let buffer = &self.plan.buffers[id];
            let first_page = header_pages + self.half * (buffer.pages - header_pages) / 2;
            let mut pages = self.pages(id, bytes.len());
            pages.address += (first_page / DRAM_BANKS * buffer.page_bytes) as u32;
            device.write(pages, bytes, true).map(|()| first_page)
        };
        let features = send_to_half(self.plan.features, 0, bytemuck::cast_slice(&frame.features))?;
        let tables = send_to_half(self.plan.tables, DRAM_BANKS, frame.tables.bytes())?;
        let header = frame.tables.header(features, tables);
        let page = self.pages(self.plan.tables, size_of_val(&header[..]));
        Ok(device.write(page, bytemuck::cast_slice(&header), false)?)
    }

    /// Waits for a read, and overwrites `values` with it. Gives back its buffer.
    fn wait(&self, mut reading: Reading, values: &mut Vec<bf16>) -> Result<Vec<u8>, Error> {
        let clock = Instant::now();
        let bytes = loop {
            match self.lease.with_device(|device| Ok(device.poll(reading.pages)?))? {
                Ok(bytes) => break bytes,
                Err(_) if clock.elapsed() > self.timeout => {
                    return Err(Error::Timeout(self.timeout));
                }
                Err(unfinished) => reading.pages = unfinished,
            }
            std::thread::sleep(POLL_PERIOD);
        };
        values.clear();
        values
            .extend(bytes[..reading.bytes].as_chunks().0.iter().copied().map(bf16::from_le_bytes));
        Ok(bytes)
    }
}

impl Device for Card {
    fn plan(&self) -> &DevicePlan {
        &self.plan
    }

    fn submit(&mut self, frame: &DeviceFrame) -> Result<(), Error> {
        if self.in_flight.len() >= DEPTH {
            return Err(Error::Order("finish a frame before starting another"));
        }
        self.half ^= 1;
        let blocks = frame.tables.blocks(Table::Wanted);
        let spare = std::mem::take(&mut self.spare);
        let queued = self.lease.with_device(|device| {
            self.upload(device, frame)?;
            if setup::uses_trace() { device.replay() } else { device.enqueue_programs() }?;
            let mut read = |id, block_bytes: usize, into| {
                let bytes = blocks * block_bytes;
                device.begin_read(self.pages(id, bytes), into).map(|pages| Reading { pages, bytes })
            };
            let results = read(self.plan.results, TILE * RESULT_BYTES, spare)?;
            let is_wanted = frame.tables.wanted.probabilities;
            let probabilities =
                is_wanted.then(|| read(self.plan.probabilities, 2 * TILE_BYTES, Vec::new()));
            let tables = self.profile.is_some().then(|| frame.tables.clone());
            Ok(FrameOnDevice { results, probabilities: probabilities.transpose()?, tables })
        })?;
        self.in_flight.push_back(queued);
        Ok(())
    }

    fn collect(&mut self, answer: &mut Answer) -> Result<(), Error> {
        let frame = self.in_flight.pop_front().ok_or(Error::Lost)?;
        self.spare = self.wait(frame.results, &mut answer.results)?;
        answer.probabilities.clear();
        if let Some(reading) = frame.probabilities {
            self.wait(reading, &mut answer.probabilities)?;
        }
        if let Some((path, tables)) = self.profile.clone().zip(frame.tables) {
            let (workload, samples) = (Workload::new(&self.plan, &tables), self.samples()?);
            Profile::new(&self.plan, workload, &samples, Machine::current().name()).save(&path)?;
        }
        Ok(())
    }

    fn samples(&mut self) -> Result<Vec<Vec<Sample>>, Error> {
        let Some(id) = self.plan.samples else { return Ok(Vec::new()) };
        let page_bytes = self.plan.buffers[id].page_bytes;
        let pages = self.pages(id, self.plan.programs.len() * page_bytes);
        let bytes = self.lease.with_device(|device| Ok(device.read(pages)?))?;
        let sample = |bytes: &[u8]| bytemuck::pod_read_unaligned(&bytes[..size_of::<Sample>()]);
        Ok(bytes
            .chunks(page_bytes)
            .map(|page| page.chunks(SAMPLE_BYTES).map(sample).collect())
            .collect())
    }

    fn is_open(&self) -> bool {
        self.lease.is_open()
    }

    fn close(&mut self) {
        self.lease.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::Case;

    #[test]
    fn an_unharvested_card_runs_the_usual_plan_unless_a_recipe_is_made_for_it() {
        let case = Case::tiny();
        let columns_used = |available, recipe_columns: Option<usize>| {
            let options =
                Options { recipe: recipe_columns.map(|_| "".into()), ..Options::default() };
            let plan_for = |cores: CoreGrid| match recipe_columns {
                Some(columns) if columns != cores.columns => Err(Error::Order("other cores")),
                _ => Ok(DevicePlan { cores, ..case.plan(&case.plain()) }),
            };
            let available = CoreGrid { columns: available, rows: 10 };
            plan_for_device(available, &options, plan_for).ok().map(|plan| plan.cores.columns)
        };
        assert_eq!(columns_used(13, None), Some(11));
        assert_eq!(columns_used(13, Some(11)), Some(11));
        assert_eq!(columns_used(13, Some(13)), Some(13));
        assert_eq!(columns_used(11, Some(13)), None);
        assert_eq!(columns_used(10, None), Some(10));
    }
}
