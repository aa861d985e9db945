//! The one path of a vehicle's sweeps: placed, labelled in order, and merged.
//!
//! Each sensor has a `lane`, which decides all that happens to a sweep, and the lanes meet in one
//! `junction`. [`Vehicle`] drives them on its caller's thread and clock. [`LiveVehicle`] gives each
//! a thread, for sweeps that come whether or not there is time for them.

mod backlog;
mod cadence;
mod contribution;
mod event;
mod junction;
mod lane;
mod leader;
mod live;
mod merger;
#[cfg(test)]
mod path_tests;
mod places;
mod recorded;
mod setup;
#[cfg(test)]
mod tests;

pub use backlog::{Backlog, Turn};
pub use contribution::{
    Contribution, LeaderFault, MergePlacement, MergeSettings, Merged, MissingSensor,
};
pub use event::{AsSweep, Event, Labelled, Notice, Refusal, Refused};
pub use junction::{Demand, MergedWriter};
pub use live::{LiveHost, LiveLimits, LiveSensor, LiveVehicle};
pub use merger::{MergeTicket, Merger};
pub use places::place_sweep;
pub use recorded::Vehicle;
pub use setup::{SensorSetup, VehicleSensor, open_vehicle};
