//! The spin thread: takes clouds, transforms and requests from ROS, and reports on time.

use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, Instant};

use frnet_core::Parameters;
use futures::{FutureExt, StreamExt};
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::tf2_msgs::msg::TFMessage;
use r2r::{Node, QosProfile};

use crate::diagnostics::Diagnostics;
use crate::logging::Throttle;
use crate::native_cloud::InputCloud;
use crate::shared::Shared;
use crate::time::duration;
use crate::topics::{Task, cloud_qos};

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(50);

pub fn subscribe(
    node: &mut Node,
    parameters: &Parameters,
    shared: &Arc<Shared>,
) -> r2r::Result<Vec<Task>> {
    let mut tasks = Vec::new();
    if shared.ego_box.is_some() {
        let qos = QosProfile::default().keep_last(100);
        for (topic, qos) in [("/tf", qos.clone()), ("/tf_static", qos.transient_local())] {
            let shared = shared.clone();
            let mut throttle = Throttle::default();
            let task = node.subscribe::<TFMessage>(topic, qos)?.for_each(move |message| {
                if let Some(Err(warning)) = shared.ego_box.as_ref().map(|b| b.learn(&message))
                    && throttle.allows(topic)
                {
                    log::warn!("{warning}");
                }
                ready(())
            });
            tasks.push(task.boxed_local());
        }
    }
    let shared = shared.clone();
    let qos = cloud_qos(&parameters.input_reliability, parameters.queue_depth);
    let clouds = node.subscribe_native::<PointCloud2>("~/input/pointcloud", qos)?;
    let task = clouds.for_each(move |message| {
        shared.receive(InputCloud::new(message));
        ready(())
    });
    tasks.push(task.boxed_local());
    Ok(tasks)
}

pub struct Spinner {
    pub tasks: Vec<Task>,
    pub diagnostics: Diagnostics,
    pub report_interval_ms: f64,
}

impl Spinner {
    pub fn spin_while(mut self, node: &mut Node, shared: &Shared, running: impl Fn() -> bool) {
        let interval = duration(self.report_interval_ms);
        let mut next_report = Instant::now() + interval;
        while running() {
            node.spin_once(next_report.saturating_duration_since(Instant::now()).min(POLL));
            // Drained after every spin, r2r's channels never fill up and discard a new message.
            self.tasks.retain_mut(|task| task.now_or_never().is_none());
            let now = Instant::now();
            if now >= next_report {
                self.diagnostics.publish(&shared.statuses);
                next_report = (next_report + interval).max(now + interval / 2);
            }
        }
    }
}
