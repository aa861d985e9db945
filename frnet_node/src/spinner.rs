//! The spin thread: takes clouds, transforms and requests from ROS, and reports on time.

use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use frnet_core::Parameters;
use futures::{FutureExt, StreamExt};
use r2r::Node;
use r2r::qos::ReliabilityPolicy;
use r2r::sensor_msgs::msg::PointCloud2;

use crate::diagnostics::Diagnostics;
use crate::locking::lock;
use crate::native_cloud::InputCloud;
use crate::rcl_hooks;
use crate::sensor::Sensor;
use crate::sequence::Sequences;
use crate::time::duration;
use crate::topics::{self, Input, Task, cloud_qos};

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(50);

/// The task hands the topic's clouds to the sensor.
pub fn subscribe(
    node: &mut Node,
    topic: &str,
    parameters: &Parameters,
    sensor: Arc<Sensor>,
) -> Result<(Input, Task)> {
    let qos = cloud_qos(&parameters.input_reliability, parameters.queue_depth);
    let input = Input {
        topic: topics::resolve(node, topic)?,
        is_reliable: qos.reliability == ReliabilityPolicy::Reliable,
    };
    let mut sequences = Sequences::default();
    let task = node.subscribe_native::<PointCloud2>(topic, qos)?.for_each(move |message| {
        if let Some(origin) = rcl_hooks::origin_of(&message) {
            lock(&sensor.statuses).frames.missed(sequences.missing_before(origin), Instant::now());
        }
        sensor.receive(InputCloud::new(message));
        ready(())
    });
    Ok((input, task.boxed_local()))
}

pub struct Spinner {
    pub tasks: Vec<Task>,
    pub diagnostics: Diagnostics,
    pub report_interval_ms: f64,
}

impl Spinner {
    pub fn spin_while(mut self, node: &mut Node, running: impl Fn() -> bool) {
        let interval = duration(self.report_interval_ms);
        let mut next_report = Instant::now() + interval;
        while running() {
            node.spin_once(next_report.saturating_duration_since(Instant::now()).min(POLL));
            // Drained after every spin, r2r's channels never fill up and discard a new message.
            self.tasks.retain_mut(|task| task.now_or_never().is_none());
            rcl_hooks::forget_origins();
            let now = Instant::now();
            if now >= next_report {
                self.diagnostics.publish(node);
                next_report = (next_report + interval).max(now + interval / 2);
            }
        }
    }
}
