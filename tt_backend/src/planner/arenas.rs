//! Turns a plan's buffers into footprints for the allocator, one arena at a time.

use std::ops::Range;

use super::placement::{AddressSpaces, Footprint, Placement, PlacementError};
use crate::device_plan::{
    ALIGNMENT, Buffer, DRAM_ARENA_BYTES, DRAM_BANKS, DevicePlan, L1_ARENA_BYTES, Memory, Ownership,
};

const L1_BYTES: u64 = 1536 * 1024;
/// Firmware, kernel binaries and circular buffers lie below the arena.
const L1_RESERVED: u64 = L1_BYTES - L1_ARENA_BYTES as u64;

/// Where everything lies, with a record for each core and bank.
#[derive(Clone, Debug, PartialEq)]
pub struct Arenas {
    pub l1: Placement,
    pub dram: Placement,
}

impl Arenas {
    /// Places the plan's buffers, and writes their addresses into it.
    pub fn place(plan: &mut DevicePlan) -> Result<Self, PlacementError> {
        let (l1, footprints) = l1_footprints(plan);
        let arenas = Self { l1: Placement::new(l1, footprints)?, dram: place_dram(plan)? };
        let (dram, l1): (Vec<_>, Vec<_>) =
            plan.buffers.iter_mut().partition(|buffer| buffer.memory == Memory::Dram);
        for (buffer, address) in l1.into_iter().zip(&arenas.l1.addresses) {
            buffer.address = address.saturating_sub(L1_RESERVED) as usize;
        }
        for (buffer, &address) in dram.into_iter().zip(&arenas.dram.addresses) {
            buffer.address = address as usize;
        }
        Ok(arenas)
    }
}

pub fn fits_l1(plan: &DevicePlan) -> bool {
    let (memory, footprints) = l1_footprints(plan);
    Placement::fits(&memory, &footprints)
}

fn l1_footprints(plan: &DevicePlan) -> (AddressSpaces, Vec<Footprint>) {
    let memory = AddressSpaces {
        unit: "the L1 of core",
        cores: plan.cores.count(),
        size: L1_BYTES,
        alignment: ALIGNMENT as u64,
        reserved: std::iter::once(0..L1_RESERVED).collect(),
    };
    let buffers = plan.buffers.iter().filter(|buffer| buffer.memory != Memory::Dram);
    (memory, buffers.map(|buffer| footprint(buffer, plan.cores.count())).collect())
}

fn place_dram(plan: &DevicePlan) -> Result<Placement, PlacementError> {
    let memory = AddressSpaces {
        unit: "DRAM bank",
        cores: DRAM_BANKS,
        size: DRAM_ARENA_BYTES as u64,
        alignment: ALIGNMENT as u64,
        reserved: Vec::new(),
    };
    let buffers = plan.buffers.iter().filter(|buffer| buffer.memory == Memory::Dram);
    Placement::new(memory, buffers.map(|buffer| footprint(buffer, DRAM_BANKS)).collect())
}

fn footprint(buffer: &Buffer, cores: usize) -> Footprint {
    let pages = |core: usize| match buffer.memory {
        Memory::Dram => Ownership { cores, run: 1 }.share(core, buffer.pages),
        Memory::Sharded(owners) => owners.share(core, buffer.pages),
        Memory::Scratch { cores } => usize::from(core < cores) * buffer.pages,
    };
    Footprint {
        name: buffer.name.clone(),
        bytes: (0..cores).map(|core| (pages(core) * buffer.page_bytes) as u64).collect(),
        live: buffer.live.clone(),
    }
}

impl Ownership {
    /// A core's runs among the first `blocks` blocks, in the order in which the kernels take them.
    pub(crate) fn runs_of(self, core: usize, blocks: usize) -> impl Iterator<Item = Range<usize>> {
        let firsts = (core * self.run..blocks).step_by(self.cores * self.run);
        firsts.map(move |first| first..blocks.min(first + self.run))
    }

    /// How many of the first `blocks` blocks a core owns.
    pub(super) fn share(self, core: usize, blocks: usize) -> usize {
        let round = self.cores * self.run;
        let last = (blocks % round).saturating_sub(core * self.run).min(self.run);
        if core < self.cores { blocks / round * self.run + last } else { 0 }
    }
}
