//! FRNet on the Tenstorrent Blackhole p150.
//!
//! A network is lowered to a device plan, which is plain data. The card and the emulator both
//! execute that plan, and give the same bits.

mod backend;
mod card;
mod constants;
mod device_plan;
mod emulator;
mod error;
mod frame;
mod graph;
mod lowering;
mod matrix_unit;
mod options;
pub mod planner;
mod terms;
#[cfg(test)]
mod tests;

use frnet_core::{Backend, Network};
use tt_metal_sys::Machine;

use backend::{DeviceBackend, Emulated};
use card::Card;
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

/// The backend `p150`, on a card or on the simulator that `TT_METAL_SIMULATOR` names.
pub fn open(network: &Network, options: &Options) -> frnet_core::Result<Box<dyn Backend>> {
    let (graph, target, options) = (Graph::new(network)?, Target::new(options)?, options.clone());
    if Machine::current() == Machine::Mock {
        return Err(Error::Mock.into());
    }
    // A second frame would overwrite the first one's samples.
    let depth = if target.profiling { 1 } else { card::DEPTH };
    let open = move || {
        let recipe = options.recipe.as_deref();
        let plan_for = |cores| Ok(planner::plan(&graph, &Target { cores, ..target }, recipe)?);
        Ok(Box::new(Card::open(&graph, &options, plan_for)?) as _)
    };
    Ok(Box::new(DeviceBackend::new("p150", depth, Box::new(open))?))
}

/// The backend `p150-emulated`, which needs neither a card nor the SDK.
pub fn open_emulated(network: &Network, options: &Options) -> frnet_core::Result<Box<dyn Backend>> {
    let (graph, target) = (Graph::new(network)?, Target::new(options)?);
    let plan = planner::plan(&graph, &target, options.recipe.as_deref()).map_err(Error::from)?;
    Ok(Box::new(emulated(graph, plan)?))
}

fn emulated(graph: Graph, plan: device_plan::DevicePlan) -> Result<DeviceBackend, Error> {
    let open = move || Ok(Box::new(Emulated::new(Emulator::new(&graph, plan.clone()))) as _);
    DeviceBackend::new("p150-emulated", 1, Box::new(open))
}
