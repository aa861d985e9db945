//! FRNet on the Tenstorrent Blackhole p150.
//!
//! A network is lowered to a device plan, which is plain data. The card and the emulator both
//! execute that plan, and their outputs are identical.

mod acceptance;
mod answer;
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
mod occupancy;
mod options;
pub mod planner;
mod row_order;
mod terms;
#[cfg(test)]
mod tests;

use frnet_core::{Backend, Info};
use frnet_network::Network;
use tt_metal_sys::Machine;
pub use tt_metal_sys::{any_card, check_host};

pub use acceptance::Acceptance;
use backend::DeviceBackend;
use card::Card;
use device_plan::DevicePlan;
use emulator::Emulator;
pub use error::Error;
use graph::Graph;
use lowering::Target;
pub use options::{Dispatch, Options, Precision};

/// Whether the backend `p150` would run on the simulator that `TT_METAL_SIMULATOR` names.
pub fn is_simulated() -> bool {
    Machine::current() == Machine::Simulator
}

/// Sets the environment variables that Tenstorrent's runtime needs. That is sound only while no
/// other thread can read them, so **call this before starting any thread**. Otherwise [`open`]
/// sets them itself, and logs a warning if threads run.
pub fn prepare_environment(options: &Options) {
    tt_metal_sys::prepare_environment(&card::device_settings(options));
}

/// The backend `p150`, on a card or on the simulator that `TT_METAL_SIMULATOR` names. The backends
/// of one process share the device, each with a trace of its own.
pub fn open(network: &Network, options: &Options) -> frnet_core::Result<Box<dyn Backend>> {
    let graph = planner::graph(network, options)?;
    let target = Target::new(options)?;
    refuse_mock()?;
    // A second frame would overwrite the first one's samples.
    let depth = if target.profiling { 1 } else { card::DEPTH };
    let info =
        Info::new("p150").with_depth(depth).with_arithmetic(graph.arithmetic(target.precision));
    let options = options.clone();
    let open = move || {
        let recipe = options.recipe.as_deref();
        let plan_for = |cores| planner::plan(&graph, &Target { cores, ..target }, recipe);
        Ok(Box::new(Card::open(&graph, &options, plan_for)?) as _)
    };
    Ok(Box::new(DeviceBackend::new(info, Box::new(open))?))
}

/// The backend `p150-emulated`, which needs neither a card nor the SDK.
pub fn open_emulated(network: &Network, options: &Options) -> frnet_core::Result<Box<dyn Backend>> {
    let graph = planner::graph(network, options)?;
    let target = Target::new(options)?;
    let plan = planner::plan(&graph, &target, options.recipe.as_deref())?;
    Ok(Box::new(emulated(graph, plan, target.precision)?))
}

/// What [`open`] would multiply, in words, and a text that differs whenever its results could.
pub fn arithmetic(network: &Network, options: &Options) -> Result<(&'static str, String), Error> {
    use card::kernels::{COMPUTE, READER, WRITER};
    let graph = planner::graph(network, options)?;
    let code = format!("{:?}{READER}{COMPUTE}{WRITER}", graph.two_terms);
    Ok((graph.arithmetic(options.precision), code))
}

fn refuse_mock() -> Result<(), Error> {
    if Machine::current() == Machine::Mock { Err(Error::Mock) } else { Ok(()) }
}

fn emulated(graph: Graph, plan: DevicePlan, precision: Precision) -> Result<DeviceBackend, Error> {
    let info = Info::new("p150-emulated").with_arithmetic(graph.arithmetic(precision));
    let open = move || Ok(Box::new(Emulator::new(&graph, plan.clone())) as _);
    DeviceBackend::new(info, Box::new(open))
}
