//! The thread that publishes `obstacles`, `ground` and `segmented`.

use std::time::{Duration, Instant};

use anyhow::Result;
use frnet_core::{Cloud, Parameters};
use frnet_runtime::{Demand, Merged};
use r2r::{Node, QosProfile};

use crate::native_cloud;
use crate::shared::Shared;
use crate::time::{self, milliseconds};
use crate::topics::CloudTopic;

#[derive(Clone)]
pub struct MergedOutputs {
    /// In the order of [`Demand::clouds`].
    pub topics: [CloudTopic; 3],
    /// More clouds than this, published at once, would overwrite each other.
    history: usize,
    /// The lower of the two limits on age, and its parameter.
    max_age: (Duration, &'static str),
}

impl MergedOutputs {
    pub fn new(node: &mut Node, qos: &QosProfile, parameters: &Parameters) -> Result<Self> {
        let max_delay = time::duration(parameters.max_acceptable_consecutive_delay_ms);
        let max_age = match time::limit(parameters.max_age_ms) {
            Some(max_age) if max_age <= max_delay => (max_age, "max_age_ms"),
            _ => (max_delay, "max_acceptable_consecutive_delay_ms"),
        };
        let names = Demand::default().clouds().map(|(name, ..)| format!("~/output/{name}"));
        let [obstacles, ground, segmented] = names.map(|name| CloudTopic::new(node, &name, qos));
        Ok(Self { topics: [obstacles?, ground?, segmented?], history: qos.depth, max_age })
    }

    pub fn demand(&self) -> Demand {
        let [obstacles, ground, segmented] =
            self.topics.each_ref().map(|topic| topic.subscribers() > 0);
        Demand { obstacles, ground, segmented }
    }

    /// Returns once the vehicle is closed.
    pub fn run(&self, shared: &Shared) {
        // Reused between frames, to avoid allocating.
        let mut cloud = Cloud::default();
        while let Some(due) = shared.vehicle.wait_for_merged() {
            let overtaken = due.len().saturating_sub(self.history);
            for (index, merged) in due.iter().enumerate() {
                let outcome = match index < overtaken {
                    true => Err("Dropping merged clouds that cannot be sent fast enough".into()),
                    false => self.publish(shared, merged, &mut cloud),
                };
                let age = shared.vehicle.age_of(merged);
                let mut status = shared.merge_status.lock();
                match outcome {
                    Ok(()) => status.published(merged, age, Instant::now()),
                    Err(reason) => status.withheld(&reason, Instant::now()),
                }
            }
        }
    }

    fn publish(&self, shared: &Shared, merged: &Merged, cloud: &mut Cloud) -> Result<(), String> {
        let (max_age, parameter) = self.max_age;
        if shared.vehicle.age_of(merged) > max_age {
            return Err(format!(
                "Withholding merged clouds older than {parameter} ({}); see each sensor's \
                 age_ms and its machine's clock, or raise it for a slow CPU or a replay",
                milliseconds(max_age)
            ));
        }
        let stamp = time::stamp(merged.stamp_ns);
        let frame_id = native_cloud::frame_id(&shared.vehicle.merge_settings().frame);
        let clouds = self.topics.iter().zip(self.demand().clouds());
        for (topic, (_, write, _)) in clouds.filter(|(_, (.., is_wanted))| *is_wanted) {
            write(&merged.points, cloud);
            native_cloud::publish(&topic.publisher, &stamp, &frame_id, cloud)
                .map_err(|error| format!("Publishing {} failed: {error}", topic.name))?;
        }
        Ok(())
    }
}
