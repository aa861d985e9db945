//! The node's ROS time, for stamps only. Ages and time-outs use the monotonic clock.

use std::future::ready;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use r2r::builtin_interfaces::msg::Time;
use r2r::{Node, QosProfile, rosgraph_msgs};

use crate::topics::Task;

/// Holds the last `/clock` message, if time is simulated.
#[derive(Clone)]
pub struct Clock(Option<Arc<Mutex<Time>>>);

impl Clock {
    /// r2r's own time source is left alone: it vanishes from any build that reuses cached bindings,
    /// as happens when a workspace is built again in an earlier environment.
    pub fn new(node: &mut Node, use_sim_time: bool) -> r2r::Result<(Self, Option<Task>)> {
        if !use_sim_time {
            return Ok((Self(None), None));
        }
        let qos = QosProfile::default().keep_last(1).best_effort();
        let latest = Arc::<Mutex<Time>>::default();
        let clock = Self(Some(latest.clone()));
        let task =
            node.subscribe("/clock", qos)?.for_each(move |tick: rosgraph_msgs::msg::Clock| {
                *latest.lock() = tick.clock;
                ready(())
            });
        Ok((clock, Some(task.boxed_local())))
    }

    /// Zero until the first `/clock` message, if time is simulated.
    pub fn now(&self) -> Time {
        match &self.0 {
            Some(latest) => latest.lock().clone(),
            None => r2r::Clock::to_builtin_time(
                &SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default(),
            ),
        }
    }
}

pub fn milliseconds_between(earlier: &Time, later: &Time) -> f64 {
    let seconds = f64::from(later.sec) - f64::from(earlier.sec);
    seconds * 1e3 + (f64::from(later.nanosec) - f64::from(earlier.nanosec)) / 1e6
}
