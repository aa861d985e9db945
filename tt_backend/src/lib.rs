//! FRNet on the Tenstorrent Blackhole p150.
//!
//! A network is lowered to a device plan, which is plain data. The card and the emulator both
//! execute that plan, and give the same bits.

mod backend;
mod constants;
pub mod device_plan;
mod emulator;
mod error;
pub mod frame;
pub mod graph;
pub mod lowering;
pub mod matrix_unit;
mod options;
pub mod planner;
mod terms;
#[cfg(test)]
mod tests;

use frnet_core::{Backend, Network};

use backend::{DeviceBackend, Emulated};
use emulator::Emulator;
pub use error::Error;
use graph::Graph;
use lowering::Target;
pub use options::{Dispatch, Options, Precision};

/// Whether this build can drive a card and Tenstorrent's driver shows one.
pub fn card_present() -> bool {
    cfg!(feature = "p150")
        && std::fs::read_dir("/dev/tenstorrent").is_ok_and(|mut cards| cards.next().is_some())
}

/// The backend `p150-emulated`, which needs neither a card nor the SDK.
pub fn open_emulated(network: &Network, options: &Options) -> frnet_core::Result<Box<dyn Backend>> {
    let (graph, target) = (Graph::new(network)?, Target::new(options)?);
    let mut plan = lowering::lower(&graph, &target, &lowering::default_choices(&graph, &target));
    planner::place(&mut plan).map_err(Error::from)?;
    Ok(Box::new(emulated(graph, plan)?))
}

fn emulated(graph: Graph, plan: device_plan::DevicePlan) -> Result<DeviceBackend, Error> {
    let open = move || Ok(Box::new(Emulated::new(Emulator::new(&graph, plan.clone()))) as _);
    DeviceBackend::new("p150-emulated", 1, Box::new(open))
}
