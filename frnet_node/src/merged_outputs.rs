//! The thread that publishes `obstacles` and `segmented`.

use std::time::{Duration, Instant};

use anyhow::Result;
use frnet_core::{Cloud, MergedPoints};
use frnet_runtime::Merged;
use r2r::{Node, QosProfile};

use crate::dispatcher::Demand;
use crate::locking::lock;
use crate::native_cloud;
use crate::shared::Shared;
use crate::time::{self, milliseconds};
use crate::topics::CloudTopic;

#[derive(Clone)]
pub struct MergedOutputs {
    obstacles: CloudTopic,
    segmented: CloudTopic,
    /// More clouds than this, published at once, would overwrite each other.
    history: usize,
    max_age: Option<Duration>,
}

impl MergedOutputs {
    pub fn new(node: &mut Node, qos: &QosProfile, max_age: Option<Duration>) -> Result<Self> {
        Ok(Self {
            obstacles: CloudTopic::new(node, "~/output/obstacles", qos)?,
            segmented: CloudTopic::new(node, "~/output/segmented", qos)?,
            history: qos.depth,
            max_age,
        })
    }

    pub fn cloud_topics(&self) -> Vec<CloudTopic> {
        vec![self.obstacles.clone(), self.segmented.clone()]
    }

    pub fn demand(&self) -> Demand {
        Demand {
            obstacles: self.obstacles.subscribers() > 0,
            segmented: self.segmented.subscribers() > 0,
        }
    }

    /// Returns once the dispatcher is closed.
    pub fn run(&self, shared: &Shared) {
        // Reused between frames, to avoid allocating.
        let mut cloud = Cloud::default();
        while let Some(due) = shared.dispatcher.wait_for_merged() {
            let overtaken = due.len().saturating_sub(self.history);
            for (index, merged) in due.iter().enumerate() {
                let outcome = match index < overtaken {
                    true => Err("Dropping merged clouds that cannot be sent fast enough".into()),
                    false => self.publish(shared, merged, &mut cloud),
                };
                let age = shared.dispatcher.age_of(merged);
                let mut status = lock(&shared.merge_status);
                match outcome {
                    Ok(()) => status.published(merged, age, Instant::now()),
                    Err(reason) => status.withheld(&reason, Instant::now()),
                }
            }
        }
    }

    fn publish(&self, shared: &Shared, merged: &Merged, cloud: &mut Cloud) -> Result<(), String> {
        let age = shared.dispatcher.age_of(merged);
        if let Some(max_age) = self.max_age.filter(|max_age| age > *max_age) {
            let limit = milliseconds(max_age);
            return Err(format!("Withholding merged clouds older than max_age_ms ({limit})"));
        }
        let stamp = time::stamp(merged.stamp_ns);
        let frame_id = native_cloud::frame_id(&shared.merge.frame);
        let mut send = |topic: &CloudTopic, write: fn(&MergedPoints, &mut Cloud)| {
            if topic.subscribers() == 0 {
                return Ok(());
            }
            write(&merged.points, cloud);
            native_cloud::publish(&topic.publisher, &stamp, &frame_id, cloud)
                .map_err(|error| format!("Publishing {} failed: {error}", topic.name))
        };
        send(&self.obstacles, MergedPoints::write_obstacles)?;
        send(&self.segmented, MergedPoints::write_segmented)
    }
}
