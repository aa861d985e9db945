//! What a drive is asked for, and what bounds its memory.

use crate::MapOptions;

/// The most sweeps that wait at each stage, however their stamps run.
pub(super) const MOST_WAITING: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Options {
    /// Labels each point from the whole drive. Without it, labels are trusted as they come.
    pub vote: bool,
    /// Gives instances and objects.
    pub objects: bool,
    pub map: Option<MapOptions>,
    /// The sensor whose given poses are compared with its sweeps.
    pub checked_sensor: Option<u16>,
}
