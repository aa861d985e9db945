//! The cost model: how long each program keeps each core, and what it waits for.
//!
//! It is an estimate of work, not a bound: bank conflicts, congestion and instruction fetches are
//! left out. [`CALIBRATION`] says how far off that leaves it on operations that a card has run.

mod accumulator;
mod calibration;
pub mod constants;
mod host;
mod machine;
mod rows;
#[cfg(test)]
mod tests;
mod threads;
mod walk;

pub use calibration::{CALIBRATION, CalibrationRow};
pub use host::{HostTransfers, Speed};
pub use machine::{Counts, Resource};
pub use walk::Cost;

use super::Workload;
use crate::device_plan::DevicePlan;

/// The cost of each of a plan's programs, following every core.
pub fn estimate(plan: &DevicePlan, workload: &Workload) -> Vec<Cost> {
    plan.programs.iter().map(|program| Cost::new(plan, program, workload, 1)).collect()
}

pub fn total_ms(costs: &[Cost]) -> f64 {
    costs.iter().map(|cost| cost.cycles).sum::<f64>() / constants::CYCLES_PER_MS
}
