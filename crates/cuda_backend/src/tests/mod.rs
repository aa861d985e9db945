//! The product's own host code and kernels, on the emulated driver. With FRNET_TEST_GPU set, the tests
//! that need no fault run on this machine's first GPU in its place.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod faults;
mod networks;
mod nodes;
#[cfg(target_arch = "x86_64")]
mod planted;

use std::ffi::{CString, c_char};
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use frnet_core::testing::seeded_plan;
use frnet_core::{Backend, Grid, Output, Plan, Want};
use frnet_network::{Network, seeded_network};
use libloading::Library;

use crate::{Card, CudaBackend, Precision};

const BOTH: [Precision; 2] = [Precision::Fp16, Precision::Fp32];
/// Names another build of the emulator's library.
const PLANTED: &str = "FRNET_PLANTED_EMULATOR";

fn is_on_a_gpu() -> bool {
    std::env::var_os("FRNET_TEST_GPU").is_some()
}

/// Whether there is neither a GPU nor an emulator, which needs x86-64.
fn is_skipped() -> bool {
    let is_skipped = !is_on_a_gpu() && !cfg!(target_arch = "x86_64");
    if is_skipped {
        eprintln!("skipped: the CUDA emulator needs x86-64, and FRNET_TEST_GPU is not set");
    }
    is_skipped
}

/// Gives the folder of the library.
fn build_emulator(planted: Option<&str>) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/cuda/emulator");
    let output = Command::new(script).args(planted).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Adds a card with these traits (see emulator/cards.h), and gives its id.
fn card(traits: &str) -> u32 {
    static EMULATOR: OnceLock<Library> = OnceLock::new();
    if is_on_a_gpu() {
        return 0;
    }
    // Once it is loaded, its name stands for the driver's in this process.
    let emulator = EMULATOR.get_or_init(|| {
        let folder = std::env::var_os(PLANTED).map_or_else(|| build_emulator(None), PathBuf::from);
        // SAFETY: it is our own library.
        unsafe { Library::new(folder.join("libcuda.so")) }.unwrap()
    });
    // SAFETY: emulator/driver.cpp declares it so.
    unsafe {
        let add = emulator.get::<extern "C" fn(*const c_char) -> u32>("emulator_add_card").unwrap();
        add(CString::new(traits).unwrap().as_ptr())
    }
}

#[derive(Clone, Copy)]
struct Options {
    device_id: u32,
    precision: Precision,
    timeout: Duration,
}

impl Options {
    fn open(self, network: &Network) -> frnet_core::Result<CudaBackend> {
        CudaBackend::open(&Card::find(self.device_id)?, network, self.precision, self.timeout)
    }
}

fn options(traits: &str, precision: Precision) -> Options {
    Options { device_id: card(traits), precision, timeout: Duration::from_secs(20) }
}

fn open(network: &Network, traits: &str, precision: Precision) -> CudaBackend {
    let options = options(traits, precision);
    let mut card = Card::find(options.device_id).unwrap();
    // A real card too must run every tile, and Turing's code, which later ones can load.
    let stated = |name: &str| {
        traits.split(' ').find_map(|word| word.strip_prefix(name)?.parse::<u16>().ok())
    };
    card.multiprocessors = stated("processors=").map_or(2, usize::from);
    if let Some(number) = stated("capability=").map(i32::from) {
        card.capability = (number / 10, number % 10);
    }
    CudaBackend::open(&card, network, precision, options.timeout).unwrap()
}

/// Its first workspace takes 640 points.
fn tiny() -> Network {
    seeded_network(Grid::new(4, 32), 8, &[1, 1], 27, 1)
}

fn frame(network: &Network, points: usize) -> Plan {
    seeded_plan(network.grid, points, points.min(60), points as u64)
}

impl CudaBackend {
    fn run(&mut self, plan: &Plan, want: &Want) -> frnet_core::Result<Output> {
        <dyn Backend>::run(self, plan, want)
    }
}
