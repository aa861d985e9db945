//! Places, prices and tunes a device plan.
