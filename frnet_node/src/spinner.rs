//! The spin thread: takes clouds, transforms and requests from ROS, and reports on time.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::FutureExt;
use r2r::builtin_interfaces::msg::Time;
use r2r::qos::ReliabilityPolicy;
use r2r::{NativeMsg, Node, QosProfile, WrappedTypesupport, rosgraph_msgs};

use crate::merged_outputs::MergedOutputs;
use crate::native_cloud::{InputCloud, learn_transforms};
use crate::publishers::{Delivery, Publishers};
use crate::rcl_hooks;
use crate::shared::Shared;
use crate::throttle::Throttle;
use crate::time::Clock;
use crate::topics::{self, Input, Task, cloud_qos, subscribe};

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(50);

pub fn subscribe_to_clock<'a>(node: &mut Node, clock: &'a Clock) -> r2r::Result<Option<Task<'a>>> {
    let Some(latest) = &clock.simulated else { return Ok(None) };
    let set = |tick: NativeMsg<rosgraph_msgs::msg::Clock>| {
        *latest.lock() = Time::from_native(&tick.clock)
    };
    subscribe(node, "/clock", QosProfile::default().keep_last(1).best_effort(), set).map(Some)
}

pub fn subscribe_to_transforms<'a>(
    node: &mut Node,
    shared: &'a Shared,
) -> r2r::Result<Vec<Task<'a>>> {
    let qos = QosProfile::default().keep_last(100);
    let topics = [("/tf", qos.clone(), false), ("/tf_static", qos.transient_local(), true)];
    let tasks = topics.map(|(topic, qos, is_static)| {
        let mut throttle = Throttle::default();
        subscribe(node, topic, qos, move |message| {
            let learn = |buffer: &mut _| learn_transforms(buffer, &message, is_static);
            for error in shared.vehicle.change_transforms(learn) {
                if throttle.allows(&error.to_string(), Instant::now()) {
                    log::warn!("{topic}: {error}");
                }
            }
        })
    });
    tasks.into_iter().collect()
}

/// Only the stamps are read. Best effort matches every publisher.
pub fn subscribe_to_concatenated<'a>(node: &mut Node, shared: &'a Shared) -> r2r::Result<Task<'a>> {
    let follow = |message| shared.vehicle.follow(InputCloud::new(message).stamp_ns());
    subscribe(node, topics::CONCATENATED, QosProfile::sensor_data(), follow)
}

/// `index` is the sensor's place in `shared`.
pub fn subscribe_to_clouds<'a>(
    node: &mut Node,
    index: usize,
    shared: &'a Shared,
    merged: &'a MergedOutputs,
) -> Result<(Input, Task<'a>)> {
    let lidar = &shared.sensors[index].lidar;
    let topic = match (&lidar.topic, &lidar.name) {
        (Some(topic), _) => topic.clone(),
        (None, Some(name)) => format!("~/input/{name}/pointcloud"),
        (None, None) => "~/input/pointcloud".into(),
    };
    let qos = cloud_qos(&lidar.parameters.input_reliability, lidar.parameters.queue_depth);
    let is_reliable = qos.reliability == ReliabilityPolicy::Reliable;
    let input = Input { topic: topics::resolve(node, &topic)?, is_reliable };
    let mut publishers = Publishers::default();
    let task = subscribe(node, &topic, qos, move |message| {
        let now = Instant::now();
        let delivery = rcl_hooks::origin_of(&message).map(|origin| publishers.delivered(origin));
        let Delivery { missing_before, waited } = delivery.unwrap_or_default();
        if let Some(missing) = missing_before {
            shared.sensors[index].frames.lock().missed(missing, now);
        }
        shared.receive(index, InputCloud::new(message), now - waited, merged.demand());
    })?;
    Ok((input, task))
}

/// Runs the tasks while `is_running`, and calls `report` at each `interval`.
pub fn spin(
    node: &mut Node,
    mut tasks: Vec<Task>,
    is_running: impl Fn() -> bool,
    interval: Duration,
    mut report: impl FnMut(&Node),
) {
    let mut next_report = Instant::now() + interval;
    while is_running() {
        node.spin_once(next_report.saturating_duration_since(Instant::now()).min(POLL));
        // Drained after every spin, r2r's channels never fill up and discard a new message.
        tasks.retain_mut(|task| task.now_or_never().is_none());
        rcl_hooks::forget_origins();
        let now = Instant::now();
        if now >= next_report {
            report(node);
            next_report = (next_report + interval).max(now + interval / 2);
        }
    }
}
