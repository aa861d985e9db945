//! Places, prices and tunes a device plan.

pub mod placement;
