//! One LiDAR: what the spin thread and its inference thread have in common.

use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use frnet_core::Parameters;

use crate::diagnostics::{Loss, QUEUE_REMEDY, Statuses};
use crate::locking::lock;
use crate::native_cloud::InputCloud;
use crate::queue::Queue;
use crate::time;

pub struct Sensor {
    /// Its key under `lidars`. `None` for the one input of a node without that parameter.
    pub name: Option<String>,
    pub queue: Queue<Arrival>,
    pub statuses: Mutex<Statuses>,
    pub max_age: Option<Duration>,
}

pub struct Arrival {
    pub cloud: InputCloud,
    pub time: Instant,
}

impl Sensor {
    pub fn new(name: Option<&str>, parameters: &Parameters) -> Self {
        Self {
            name: name.map(Into::into),
            queue: Queue::new(parameters.queue_depth),
            statuses: Mutex::new(Statuses::new(parameters)),
            max_age: time::limit(parameters.max_age_ms),
        }
    }

    pub fn receive(&self, cloud: InputCloud) {
        let time = Instant::now();
        lock(&self.statuses).frames.received(time);
        if self.queue.push(Arrival { cloud, time }).is_some() {
            let reason = format!(
                "Dropping clouds that arrive faster than they are labelled; {QUEUE_REMEDY}"
            );
            lock(&self.statuses).frames.lost(Loss::Superseded, &reason, time);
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
