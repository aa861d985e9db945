//! Turns the threads' state into reports, and logs the faults that no single cloud shows.

use std::time::Instant;

use frnet_runtime::VehicleSensor;
use r2r::Node;

use crate::sensor::SensorState;
use crate::shared::Shared;
use crate::status::{InputLog, Level, Report};
use crate::throttle::Throttle;
use crate::topics::{CloudTopic, Input};

pub const PROCESSING_TIME: &str = "processing_time_status";

pub struct SensorMonitor {
    pub input: Input,
    outputs: Vec<CloudTopic>,
    model: Report,
    log: InputLog,
    repetitions: Throttle,
}

impl SensorMonitor {
    pub fn new(sensor: &VehicleSensor, input: Input, outputs: Vec<CloudTopic>) -> Self {
        Self {
            input,
            outputs,
            model: model_report(sensor),
            log: InputLog::new(Instant::now()),
            repetitions: Throttle::default(),
        }
    }

    /// Each task's report.
    pub(super) fn check(
        &mut self,
        sensor: &SensorState,
        node: &Node,
    ) -> [(&'static str, Report); 4] {
        let mut statuses = sensor.statuses.lock();
        let now = Instant::now();
        let processing_time = statuses.processing_time.report(now);
        let mut frames = statuses.frames.report(now);
        let pose = match &statuses.pose_warning {
            Some(warning) => Report::new(Level::Warn, warning),
            None => Report::new(Level::Ok, "OK"),
        };
        let counts = statuses.frames.input_counts();
        let is_stalled = statuses.frames.is_stalled(now);
        let repetition = statuses.frames.repetition(now).filter(|_| !is_stalled);
        drop(statuses);

        let cause = is_stalled.then(|| self.input.explain_silence(node));
        if let Some(cause) = &cause {
            frames.raise(Level::Warn, cause);
        }
        frames.text("subscribers", &subscribers(&self.outputs).to_string());

        let state = if counts.received == 0 { "No input cloud yet" } else { "Input stalled" };
        let stall = cause.map(|cause| format!("{state}. {cause}"));
        if let Some((level, line)) = self.log.stall(stall, now) {
            sensor.log(level, line);
        }
        if let Some((level, line)) = repetition
            && self.repetitions.allows(&line, now)
        {
            sensor.log(level.in_log(), line);
        }
        for warning in self.log.losses(counts, now) {
            sensor.log(log::Level::Warn, warning);
        }
        [
            (PROCESSING_TIME, processing_time),
            ("frame_status", frames),
            ("model_status", self.model.clone()),
            ("pose_status", pose),
        ]
    }
}

fn model_report(VehicleSensor { model, stream, .. }: &VehicleSensor) -> Report {
    let mut report = Report::new(Level::Ok, "OK");
    if model.is_demo() {
        report.raise(
            Level::Warn,
            "Running the demo model, which has seen only generated scenes. Do not drive on its labels.",
        );
    }
    if let Some(reason) = stream.engine().fallback_reason() {
        report.raise(Level::Warn, &format!("Fell back: {reason}."));
    }
    report.text("model", &model.name());
    report.text("backend", stream.engine().backend_name());
    report
}

pub struct MergeMonitor {
    outputs: Vec<CloudTopic>,
    throttle: Throttle,
}

impl MergeMonitor {
    pub fn new(outputs: Vec<CloudTopic>) -> Self {
        Self { outputs, throttle: Throttle::default() }
    }

    pub(super) fn check(&mut self, shared: &Shared) -> Report {
        let subscribers = subscribers(&self.outputs);
        let mut report = Report::new(Level::Ok, "OK");
        let is_silent =
            |sensor: &SensorState| sensor.statuses.lock().frames.is_stalled(Instant::now());
        if subscribers > 0 && shared.sensors.iter().all(is_silent) {
            report.raise(Level::Error, "Every sensor is silent, so no merged cloud goes out.");
        }
        let status = shared.merge_status.lock();
        let now = Instant::now();
        // With no subscriber nothing is merged, so nothing could end an old fault.
        let faults = if subscribers > 0 { status.faults(now) } else { Vec::new() };
        status.report_counts(&mut report);
        drop(status);

        for (level, sentence) in faults {
            report.raise(level, &sentence);
            if self.throttle.allows(&sentence, now) {
                log::log!(level.in_log(), "{sentence}");
            }
        }
        report.text("subscribers", &subscribers.to_string());
        report
    }
}

fn subscribers(topics: &[CloudTopic]) -> usize {
    topics.iter().map(CloudTopic::subscribers).sum()
}
