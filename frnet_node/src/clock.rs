//! The node's ROS time, for stamps only. Ages and time-outs use the monotonic clock.

use std::sync::{Arc, Mutex};

use r2r::builtin_interfaces::msg::Time;

use crate::lock;

#[derive(Clone)]
pub struct Clock(Arc<Mutex<r2r::Clock>>);

impl Clock {
    pub fn new(node: &mut r2r::Node, use_sim_time: bool) -> r2r::Result<Self> {
        if use_sim_time {
            node.get_time_source().enable_sim_time(node)?;
        }
        Ok(Self(node.get_ros_clock()))
    }

    /// Zero until the first `/clock` message, if time is simulated.
    pub fn now(&self) -> Time {
        r2r::Clock::to_builtin_time(&lock(&self.0).get_now().unwrap_or_default())
    }
}

pub fn milliseconds_between(earlier: &Time, later: &Time) -> f64 {
    let seconds = f64::from(later.sec) - f64::from(earlier.sec);
    seconds * 1e3 + (f64::from(later.nanosec) - f64::from(earlier.nanosec)) / 1e6
}
