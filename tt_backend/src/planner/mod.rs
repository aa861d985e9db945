//! Places, prices and tunes a device plan.

mod arenas;
mod placement;

pub use placement::PlacementError;

use crate::device_plan::DevicePlan;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}; lower the point capacity, or use a smaller network")]
    Placement(#[from] PlacementError),
}

/// Gives every buffer of the plan its address.
pub fn place(plan: &mut DevicePlan) -> Result<(), Error> {
    arenas::Arenas::place(plan)?;
    Ok(())
}
