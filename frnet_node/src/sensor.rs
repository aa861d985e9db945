//! One LiDAR: its name, its limits and the state of its statuses.

use std::fmt::Display;

use frnet_core::Lidar;
use frnet_runtime::LiveLimits;
use parking_lot::Mutex;

use crate::repeats::LastCloud;
use crate::status::Statuses;
use crate::time;

pub struct SensorState {
    /// Its key under `lidars`. `None` for the one input of a node without that parameter.
    pub name: Option<String>,
    pub statuses: Mutex<Statuses>,
    pub last_cloud: Mutex<LastCloud>,
    pub limits: LiveLimits,
}

impl SensorState {
    pub fn new(Lidar { name, parameters, .. }: &Lidar) -> Self {
        Self {
            name: name.clone(),
            statuses: Mutex::new(Statuses::new(parameters)),
            last_cloud: Mutex::default(),
            limits: LiveLimits {
                max_age: time::limit(parameters.max_age_ms),
                tf_timeout: time::duration(parameters.tf_timeout_ms),
            },
        }
    }

    /// Logs a line, which says which sensor it is about if there are several.
    pub fn log(&self, level: log::Level, text: impl Display) {
        match &self.name {
            Some(name) => log::log!(level, "{name}: {text}"),
            None => log::log!(level, "{text}"),
        }
    }
}
