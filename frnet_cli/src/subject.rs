//! The network that `plan` prices, or that `doctor --card` runs.

use std::path::PathBuf;

use anyhow::Result;
use frnet_core::{Parameters, Settings};
use frnet_network::Network;

use crate::options::find_model;

pub struct Subject {
    pub name: String,
    /// The model's, unless it is built in.
    pub file: Option<PathBuf>,
    pub network: Network,
    pub settings: Settings,
}

impl Subject {
    /// The released models' shape with seeded weights, which needs no file.
    pub fn full_size(parameters: &Parameters) -> Result<Self> {
        let settings = parameters.settings()?;
        let network = Network::full_size_stand_in(settings.sensor.frustum);
        Ok(Self { name: "the full-size stand-in".to_owned(), file: None, network, settings })
    }

    pub fn model(parameters: &Parameters) -> Result<Self> {
        let model = find_model(parameters)?;
        let settings = model.settings(parameters)?;
        Ok(Self {
            name: model.name(),
            file: model.path().map(PathBuf::from),
            network: model.network,
            settings,
        })
    }
}
