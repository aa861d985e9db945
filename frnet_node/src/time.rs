//! Between durations and the milliseconds of parameters and reports, and between kinds of stamps.

use std::time::Duration;

use r2r::builtin_interfaces::msg::Time;

const SECOND_NS: i64 = 1_000_000_000;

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

pub fn nanoseconds(sec: i32, nanosec: u32) -> i64 {
    i64::from(sec) * SECOND_NS + i64::from(nanosec)
}

/// The inverse of [`nanoseconds`].
pub fn stamp(nanoseconds: i64) -> Time {
    let sec = i32::try_from(nanoseconds.div_euclid(SECOND_NS)).unwrap_or(i32::MAX);
    Time { sec, nanosec: nanoseconds.rem_euclid(SECOND_NS) as u32 }
}
