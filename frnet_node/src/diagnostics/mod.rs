//! `/diagnostics`: for each sensor Autoware's status, one for lost and stalled frames, and one for
//! the model.

mod frames;
mod identity;
mod input_log;
mod processing_time;
mod report;

use std::sync::Arc;
use std::time::Instant;

pub use frames::{FrameTimes, Loss, QUEUE_REMEDY};
use frnet_core::Parameters;
use frnet_runtime::Engine;
use r2r::diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus};
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::std_msgs::msg::Header;
use r2r::{Node, Publisher, QosProfile};
pub use report::{Level, Report};

use self::identity::Identity;
use self::input_log::InputLog;
use crate::clock::Clock;
use crate::locking::lock;
use crate::sensor::Sensor;
use crate::time::{duration, limit};
use crate::topics::{Input, subscribers};

const PROCESSING_TIME: &str = "processing_time_status";

/// The state behind a sensor's statuses that change.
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

/// Reports on one sensor.
pub struct SensorMonitor {
    sensor: Arc<Sensor>,
    input: Input,
    outputs: Vec<Publisher<PointCloud2>>,
    model: Report,
    log: InputLog,
}

impl SensorMonitor {
    pub fn new(
        sensor: Arc<Sensor>,
        input: Input,
        outputs: Vec<Publisher<PointCloud2>>,
        model: Report,
    ) -> Self {
        Self { sensor, input, outputs, model, log: InputLog::new(Instant::now()) }
    }

    /// Each task's report. Also logs what is due.
    fn check(&mut self, node: &Node) -> [(&'static str, Report); 3] {
        let mut statuses = lock(&self.sensor.statuses);
        let now = Instant::now();
        let processing_time = statuses.processing_time.report(now);
        let mut frames = statuses.frames.report(now);
        let counts = statuses.frames.input_counts();
        let is_stalled = statuses.frames.is_stalled(now);
        drop(statuses);

        let cause = is_stalled.then(|| self.input.explain_silence(node));
        if let Some(cause) = &cause {
            frames.raise(Level::Warn, cause);
        }
        let subscribers: usize = self.outputs.iter().map(subscribers).sum();
        frames.text("subscribers", &subscribers.to_string());

        let state = if counts.received == 0 { "No input cloud yet" } else { "Input stalled" };
        let stall = cause.map(|cause| format!("{state}. {cause}"));
        if let Some((level, line)) = self.log.stall(stall, now) {
            self.sensor.log(level, line);
        }
        for warning in self.log.losses(counts, now) {
            self.sensor.log(log::Level::Warn, warning);
        }
        [
            (PROCESSING_TIME, processing_time),
            ("frame_status", frames),
            ("model_status", self.model.clone()),
        ]
    }
}

pub struct Diagnostics {
    publisher: Publisher<DiagnosticArray>,
    identity: Identity,
    clock: Clock,
    sensors: Vec<SensorMonitor>,
}

impl Diagnostics {
    pub fn new(
        node: &mut Node,
        use_fqn: bool,
        clock: Clock,
        sensors: Vec<SensorMonitor>,
    ) -> r2r::Result<Self> {
        let publisher =
            node.create_publisher("/diagnostics", QosProfile::default().keep_last(1))?;
        let identity = Identity::new(&node.fully_qualified_name()?, use_fqn);
        let diagnostics = Self { publisher, identity, clock, sensors };
        let starting = |monitor: &SensorMonitor| {
            let report = Report::new(Level::Ok, "Node starting up");
            diagnostics.identity.sign(monitor.sensor.name.as_deref(), PROCESSING_TIME, report)
        };
        diagnostics.send(diagnostics.sensors.iter().map(starting).collect());
        Ok(diagnostics)
    }

    pub fn publish(&mut self, node: &Node) {
        let mut statuses = Vec::new();
        for monitor in &mut self.sensors {
            for (task, report) in monitor.check(node) {
                statuses.push(self.identity.sign(monitor.sensor.name.as_deref(), task, report));
            }
        }
        self.send(statuses);
    }

    fn send(&self, status: Vec<DiagnosticStatus>) {
        let header = Header { stamp: self.clock.now(), frame_id: String::new() };
        if let Err(error) = self.publisher.publish(&DiagnosticArray { header, status }) {
            log::warn!("Could not publish diagnostics: {error}");
        }
    }
}
