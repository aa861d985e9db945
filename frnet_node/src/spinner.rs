//! The spin thread: takes clouds, transforms and requests from ROS, and reports on time.

use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use frnet_core::Lidar;
use futures::{FutureExt, StreamExt};
use r2r::qos::ReliabilityPolicy;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::tf2_msgs::msg::TFMessage;
use r2r::{Node, QosProfile};

use crate::diagnostics::Diagnostics;
use crate::merged_outputs::MergedOutputs;
use crate::native_cloud::InputCloud;
use crate::publishers::Publishers;
use crate::shared::Shared;
use crate::throttle::Throttle;
use crate::time::duration;
use crate::topics::{self, Input, Task, cloud_qos};
use crate::{rcl_hooks, transforms};

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(50);

pub fn subscribe_to_transforms(node: &mut Node, shared: &Arc<Shared>) -> r2r::Result<Vec<Task>> {
    let qos = QosProfile::default().keep_last(100);
    let mut tasks = Vec::new();
    for (topic, qos, is_static) in
        [("/tf", qos.clone(), false), ("/tf_static", qos.transient_local(), true)]
    {
        let shared = shared.clone();
        let mut throttle = Throttle::default();
        let task = node.subscribe_native::<TFMessage>(topic, qos)?.for_each(move |message| {
            let learn = |buffer: &mut _| transforms::learn(buffer, &message, is_static);
            for error in shared.vehicle.change_transforms(learn) {
                if throttle.allows(&error.to_string(), Instant::now()) {
                    log::warn!("{topic}: {error}");
                }
            }
            ready(())
        });
        tasks.push(task.boxed_local());
    }
    Ok(tasks)
}

/// `index` is the sensor's place in `shared`.
pub fn subscribe_to_clouds(
    node: &mut Node,
    lidar: &Lidar,
    index: usize,
    shared: &Arc<Shared>,
    merged: &MergedOutputs,
) -> Result<(Input, Task)> {
    let topic = match (&lidar.topic, &lidar.name) {
        (Some(topic), _) => topic.clone(),
        (None, Some(name)) => format!("~/input/{name}/pointcloud"),
        (None, None) => "~/input/pointcloud".into(),
    };
    let qos = cloud_qos(&lidar.parameters.input_reliability, lidar.parameters.queue_depth);
    let input = Input {
        topic: topics::resolve(node, &topic)?,
        is_reliable: qos.reliability == ReliabilityPolicy::Reliable,
    };
    let shared = shared.clone();
    let merged = merged.clone();
    let mut publishers = Publishers::default();
    let task = node.subscribe_native::<PointCloud2>(&topic, qos)?.for_each(move |message| {
        let now = Instant::now();
        let delivery = rcl_hooks::origin_of(&message).map(|origin| publishers.delivered(origin));
        if let Some(missing) = delivery.as_ref().and_then(|delivery| delivery.missing_before) {
            shared.sensors[index].statuses.lock().frames.missed(missing, now);
        }
        let received = now - delivery.map_or(Duration::ZERO, |delivery| delivery.waited);
        shared.receive(index, InputCloud::new(message), received, merged.demand());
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
