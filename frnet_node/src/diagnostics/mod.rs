//! `/diagnostics`: Autoware's status, one for lost and stalled frames, and one for the model.

mod frames;
mod processing_time;
mod report;

use std::sync::Mutex;
use std::time::Instant;

pub use frames::{FrameTimes, Loss};
use frnet_core::Parameters;
use frnet_runtime::Engine;
use r2r::diagnostic_msgs::msg::DiagnosticArray;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::std_msgs::msg::Header;
use r2r::{Node, Publisher, QosProfile};
pub use report::{Level, Report};

use crate::clock::Clock;
use crate::locking::lock;
use crate::time::{duration, limit};
use crate::topics::subscribers;

const TASKS: [&str; 3] = ["processing_time_status", "frame_status", "model_status"];

/// The state behind the statuses that change.
pub struct Statuses {
    processing_time: processing_time::ProcessingTime,
    pub frames: frames::Frames,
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
        }
    }

    pub fn published(&mut self, times: FrameTimes) {
        self.processing_time.record(times.total);
        self.frames.published(times);
    }
}

pub fn model_report(model: &str, is_demo: bool, engine: &Engine) -> Report {
    let mut report = Report::new(Level::Ok, "OK");
    if is_demo {
        report.raise(
            Level::Warn,
            "Running the demo model, which has seen only generated scenes. Do not drive on its labels.",
        );
    }
    if let Some(reason) = engine.fallback_reason() {
        report.raise(Level::Warn, &format!("Fell back: {reason}."));
    }
    report.text("model", model);
    report.text("backend", engine.backend_name());
    report
}

pub struct Diagnostics {
    publisher: Publisher<DiagnosticArray>,
    node_name: String,
    clock: Clock,
    model: Report,
    outputs: Vec<Publisher<PointCloud2>>,
}

impl Diagnostics {
    pub fn new(
        node: &mut Node,
        clock: Clock,
        model: Report,
        outputs: Vec<Publisher<PointCloud2>>,
    ) -> r2r::Result<Self> {
        let publisher =
            node.create_publisher("/diagnostics", QosProfile::default().keep_last(1))?;
        let diagnostics = Self { publisher, node_name: node.name()?, clock, model, outputs };
        diagnostics.send([Report::new(Level::Ok, "Node starting up")]);
        Ok(diagnostics)
    }

    pub fn publish(&self, statuses: &Mutex<Statuses>) {
        let (processing_time, mut frames) = {
            let mut statuses = lock(statuses);
            let now = Instant::now();
            (statuses.processing_time.report(now), statuses.frames.report(now))
        };
        frames
            .text("subscribers", &self.outputs.iter().map(subscribers).sum::<usize>().to_string());
        self.send([processing_time, frames, self.model.clone()]);
    }

    fn send(&self, reports: impl IntoIterator<Item = Report>) {
        let named = reports.into_iter().zip(TASKS);
        let message = DiagnosticArray {
            header: Header { stamp: self.clock.now(), frame_id: String::new() },
            status: named.map(|(report, task)| report.into_status(&self.node_name, task)).collect(),
        };
        if let Err(error) = self.publisher.publish(&message) {
            log::warn!("Could not publish diagnostics: {error}");
        }
    }
}
