//! One LiDAR: its name, its limits and the state of its statuses.

use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use frnet_core::Lidar;

use crate::diagnostics::{Loss, QUEUE_REMEDY, Statuses};
use crate::locking::lock;
use crate::repeats::LastCloud;
use crate::time;

pub struct Sensor {
    /// Its key under `lidars`. `None` for the one input of a node without that parameter.
    pub name: Option<String>,
    pub statuses: Mutex<Statuses>,
    pub last_cloud: Mutex<LastCloud>,
    pub max_age: Option<Duration>,
    pub tf_timeout: Duration,
}

impl Sensor {
    pub fn new(Lidar { name, parameters, .. }: &Lidar) -> Self {
        Self {
            name: name.clone(),
            statuses: Mutex::new(Statuses::new(parameters)),
            last_cloud: Mutex::default(),
            max_age: time::limit(parameters.max_age_ms),
            tf_timeout: time::duration(parameters.tf_timeout_ms),
        }
    }

    pub fn count_superseded(&self) {
        let reason =
            format!("Dropping clouds that arrive faster than they are labelled; {QUEUE_REMEDY}");
        lock(&self.statuses).frames.lost(Loss::Superseded, &reason, Instant::now());
    }

    /// Logs a line, which says which sensor it is about if there are several.
    pub fn log(&self, level: log::Level, text: impl Display) {
        match &self.name {
            Some(name) => log::log!(level, "{name}: {text}"),
            None => log::log!(level, "{text}"),
        }
    }
}
