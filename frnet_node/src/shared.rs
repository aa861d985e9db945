//! What the node's threads have in common.

use std::sync::Arc;
use std::time::Instant;

use frnet_core::{Lidar, Parameters};
use frnet_runtime::{Demand, LiveVehicle, MergeSettings, Refusal};
use parking_lot::Mutex;

use crate::native_cloud::InputCloud;
use crate::repeats::Repeat;
use crate::sensor::SensorState;
use crate::status::{Lost, MergeStatus};

pub struct Shared {
    /// Everything else knows a sensor by its place here.
    pub sensors: Vec<SensorState>,
    pub vehicle: LiveVehicle<Arc<InputCloud>>,
    pub merge_status: Mutex<MergeStatus>,
}

impl Shared {
    pub fn new(parameters: &Parameters, lidars: &[Lidar]) -> Self {
        let merge = MergeSettings::new(parameters, lidars.len());
        let depths: Vec<_> = lidars.iter().map(|lidar| lidar.parameters.queue_depth).collect();
        let names = lidars.iter().map(|lidar| lidar.name.as_deref().unwrap_or("input"));
        Self {
            sensors: lidars.iter().map(SensorState::new).collect(),
            vehicle: LiveVehicle::new(merge, &depths),
            merge_status: Mutex::new(MergeStatus::new(names)),
        }
    }

    /// `received` is when the middleware was handed the cloud.
    pub fn receive(&self, sensor: usize, cloud: InputCloud, received: Instant, demand: Demand) {
        let cloud = Arc::new(cloud);
        let repeat = self.sensors[sensor].last_cloud.lock().replace(&cloud, received);
        self.sensors[sensor].statuses.lock().frames.received(repeat, Instant::now());
        let received = match repeat {
            Some(Repeat::Cloud { first_received }) => first_received,
            _ => received,
        };
        for _ in self.vehicle.push(sensor, cloud, received, demand) {
            let Lost { loss, reason } = Refusal::Superseded.into();
            self.sensors[sensor].statuses.lock().frames.lost(loss, &reason, Instant::now());
        }
    }
}
