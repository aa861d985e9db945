//! What a user can set.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::device_plan::CoreGrid;

/// Which cores run the command queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dispatch {
    /// A column of worker cores, which leaves 11 x 10 for the network.
    #[default]
    Worker,
    /// Ethernet cores, which leaves 12 x 10 but needs a patched runtime.
    Ethernet,
}

impl Dispatch {
    /// The cores that it leaves on a p150. Firmware before 19.5 may show two more columns, which
    /// only a recipe that was made for them uses.
    pub fn cores(self) -> CoreGrid {
        CoreGrid { columns: if self == Self::Worker { 11 } else { 12 }, rows: 10 }
    }
}

/// How many bf16 terms the convolutions take. Point layers always take two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// One term, but for those of [`Options::two_terms`]. Files and reports call it `default`.
    #[default]
    #[serde(rename = "default", alias = "fast")]
    Fast,
    /// Two terms, for three times the products.
    Precise,
}

/// Settings of the card and of its emulator.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub device_id: u32,
    /// How long a frame may take before the device is reopened. By default a card gets five
    /// seconds, and a simulator a day.
    pub timeout: Option<Duration>,
    pub dispatch: Dispatch,
    pub precision: Precision,
    /// The names of convolutions that take two terms at any precision, beside those that the recipe names.
    pub two_terms: Vec<String>,
    /// The most points that a frame may hold, interpolated ones included.
    pub point_capacity: usize,
    /// A recipe to use in place of a shipped or freshly searched one.
    pub recipe: Option<PathBuf>,
    /// Where to save the kernels' cycle samples.
    pub profile: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            device_id: 0,
            timeout: None,
            dispatch: Dispatch::default(),
            precision: Precision::default(),
            two_terms: Vec::new(),
            point_capacity: 320_000,
            recipe: None,
            profile: None,
        }
    }
}
