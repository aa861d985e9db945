//! A picture of a labelled sweep.

use anyhow::{Result, bail};
use frnet_core::{Segmentation, Settings};

pub fn png(_frame: &Segmentation, _settings: &Settings, _title: &str) -> Result<Vec<u8>> {
    bail!("this build cannot draw pictures")
}
