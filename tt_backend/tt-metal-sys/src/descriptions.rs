//! Plain descriptions of a device, its memory and its programs.

use std::time::Duration;

pub struct Settings {
    pub id: u32,
    pub ethernet_dispatch: bool,
    pub trace_bytes: u32,
    /// How long the runtime waits on a silent device. The first device's value lasts for the process.
    pub timeout: Duration,
}

/// Pages of DRAM that are dealt to the banks in turn, from the same address in each.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Pages {
    pub address: u32,
    pub page_bytes: u32,
    pub pages: u32,
}

impl Pages {
    pub fn bytes(self) -> usize {
        self.page_bytes as usize * self.pages as usize
    }
}

/// A circular buffer of bf16 pages.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct CircularBuffer {
    pub page_bytes: u32,
    pub pages: u32,
}

/// Three kernels on the first cores of a grid, with one semaphore and an fp32 accumulator.
pub struct Program<'a, const ARGUMENTS: usize> {
    pub reader: &'a str,
    pub compute: &'a str,
    pub writer: &'a str,
    pub fidelity_phases: u32,
    /// Cores in a row of the grid.
    pub columns: u32,
    pub buffers: &'a [CircularBuffer],
    /// The runtime arguments of each core, which its three kernels share.
    pub arguments: &'a [[u32; ARGUMENTS]],
}
