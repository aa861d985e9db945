//! `/diagnostics`. Each sensor has Autoware's status, and one each for its frames, its model and
//! its pose. The merged clouds have one.

mod fault;
mod frames;
mod identity;
mod input_log;
mod merge;
mod monitors;
mod processing_time;
mod report;

use std::sync::Arc;
use std::time::Instant;

pub use frames::{FrameTimes, Loss, QUEUE_REMEDY};
use frnet_core::Parameters;
pub use merge::MergeStatus;
pub use monitors::{MergeMonitor, SensorMonitor};
use r2r::diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus};
use r2r::std_msgs::msg::Header;
use r2r::{Node, Publisher, QosProfile};
pub use report::{Level, Report};

use self::identity::Identity;
use crate::clock::Clock;
use crate::sensor::Sensor;
use crate::shared::Shared;
use crate::time::{duration, limit};

/// The state behind a sensor's statuses that change.
pub struct Statuses {
    processing_time: processing_time::ProcessingTime,
    pub frames: frames::Frames,
    /// That of the latest result.
    pub pose_warning: Option<String>,
}

impl Statuses {
    pub fn new(parameters: &Parameters) -> Self {
        let max_delay_ms = parameters.max_acceptable_consecutive_delay_ms;
        Self {
            processing_time: processing_time::ProcessingTime::new(
                parameters.max_allowed_processing_time_ms,
                max_delay_ms,
            ),
            frames: frames::Frames::new(
                limit(parameters.input_timeout_ms),
                limit(parameters.max_age_ms),
                duration(max_delay_ms),
                Instant::now(),
            ),
            pose_warning: None,
        }
    }

    pub fn published(&mut self, times: FrameTimes) {
        self.processing_time.record(times.total);
        self.frames.published(times);
    }
}

pub struct Diagnostics {
    publisher: Publisher<DiagnosticArray>,
    shared: Arc<Shared>,
    identity: Identity,
    clock: Clock,
    /// In the order of the sensors.
    sensors: Vec<SensorMonitor>,
    merge: MergeMonitor,
}

impl Diagnostics {
    pub fn new(
        node: &mut Node,
        shared: &Arc<Shared>,
        use_fqn: bool,
        clock: Clock,
        sensors: Vec<SensorMonitor>,
        merge: MergeMonitor,
    ) -> r2r::Result<Self> {
        let publisher =
            node.create_publisher("/diagnostics", QosProfile::default().keep_last(1))?;
        let identity = Identity::new(&node.fully_qualified_name()?, use_fqn);
        let starting = |sensor: &Sensor| {
            let report = Report::new(Level::Ok, "Node starting up");
            identity.sign(sensor.name.as_deref(), monitors::PROCESSING_TIME, report)
        };
        let first = shared.sensors.iter().map(starting).collect();
        let diagnostics =
            Self { publisher, shared: shared.clone(), identity, clock, sensors, merge };
        diagnostics.send(first);
        Ok(diagnostics)
    }

    pub fn publish(&mut self, node: &Node) {
        let mut statuses = Vec::new();
        for (monitor, sensor) in self.sensors.iter_mut().zip(&self.shared.sensors) {
            for (task, report) in monitor.check(sensor, node) {
                statuses.push(self.identity.sign(sensor.name.as_deref(), task, report));
            }
        }
        statuses.push(self.identity.sign(None, "merge_status", self.merge.check(&self.shared)));
        self.send(statuses);
    }

    fn send(&self, status: Vec<DiagnosticStatus>) {
        let header = Header { stamp: self.clock.now(), frame_id: String::new() };
        if let Err(error) = self.publisher.publish(&DiagnosticArray { header, status }) {
            log::warn!("Could not publish diagnostics: {error}");
        }
    }
}
