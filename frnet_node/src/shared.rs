//! What the node's threads have in common.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use frnet_core::{Lidar, Parameters};
use frnet_runtime::MergeSettings;

use crate::diagnostics::MergeStatus;
use crate::dispatcher::{Demand, Dispatcher};
use crate::locking::lock;
use crate::native_cloud::InputCloud;
use crate::repeats::Repeat;
use crate::sensor::Sensor;
use crate::transforms::SharedTransforms;

pub struct Shared {
    /// Everything else knows a sensor by its place here.
    pub sensors: Vec<Sensor>,
    pub dispatcher: Dispatcher,
    pub transforms: SharedTransforms,
    pub merge: MergeSettings,
    pub merge_status: Mutex<MergeStatus>,
}

impl Shared {
    pub fn new(parameters: &Parameters, lidars: &[Lidar]) -> Self {
        let merge = MergeSettings::new(parameters, lidars.len());
        let depths: Vec<_> = lidars.iter().map(|lidar| lidar.parameters.queue_depth).collect();
        let names = lidars.iter().map(|lidar| lidar.name.as_deref().unwrap_or("input"));
        Self {
            sensors: lidars.iter().map(Sensor::new).collect(),
            dispatcher: Dispatcher::new(&merge, &depths),
            transforms: SharedTransforms::default(),
            merge,
            merge_status: Mutex::new(MergeStatus::new(names)),
        }
    }

    /// `received` is when the middleware was handed the cloud.
    pub fn receive(&self, sensor: usize, cloud: InputCloud, received: Instant, demand: Demand) {
        let cloud = Arc::new(cloud);
        let repeat = lock(&self.sensors[sensor].last_cloud).replace(&cloud, received);
        lock(&self.sensors[sensor].statuses).frames.received(repeat, Instant::now());
        let received = match repeat {
            Some(Repeat::Cloud { first_received }) => first_received,
            _ => received,
        };
        for _ in self.dispatcher.push(sensor, cloud, received, demand) {
            self.sensors[sensor].count_superseded();
        }
    }
}
