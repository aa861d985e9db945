//! Between durations and the milliseconds of parameters and reports.

use std::time::Duration;

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// Saturates, since a limit may be set absurdly high to turn it off.
pub fn duration(milliseconds: f64) -> Duration {
    Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or(Duration::MAX)
}

/// Zero means no limit.
pub fn limit(milliseconds: f64) -> Option<Duration> {
    (milliseconds > 0.0).then(|| duration(milliseconds))
}
