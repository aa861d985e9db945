//! `/diagnostics`. Each sensor has Autoware's status, and one each for its frames, its model and
//! its pose. The merged clouds have one.

mod identity;
mod monitors;

use std::sync::Arc;

pub use monitors::{MergeMonitor, SensorMonitor};
use r2r::diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus};
use r2r::std_msgs::msg::Header;
use r2r::{Node, Publisher, QosProfile};

use self::identity::Identity;
use crate::clock::Clock;
use crate::sensor::SensorState;
use crate::shared::Shared;
use crate::status::{Level, Report};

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
        let starting = |sensor: &SensorState| {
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
