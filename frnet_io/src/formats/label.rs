//! SemanticKITTI's layout for labels: a little-endian `u32` for each point of the input.

use frnet_core::{Segmentation, Settings};

use crate::error::Result;

pub fn write(frame: &Segmentation, _: &Settings, _title: &str) -> Result<Vec<u8>> {
    Ok(frame.input_classes().into_iter().flat_map(|id| u32::from(id).to_le_bytes()).collect())
}
