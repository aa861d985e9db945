//! The state behind the node's statuses, which its threads keep up to date.

mod fault;
mod frames;
mod input_log;
mod loss;
mod merge;
mod processing_time;
mod report;

use std::time::Instant;

pub use frames::FrameTimes;
use frnet_core::Parameters;
pub use input_log::InputLog;
pub use loss::{Loss, Lost};
pub use merge::MergeStatus;
pub use report::{Level, Report};

use crate::time::{duration, limit};

/// One sensor's.
pub struct Statuses {
    pub processing_time: processing_time::ProcessingTime,
    pub frames: frames::FrameStatus,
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
            frames: frames::FrameStatus::new(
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
