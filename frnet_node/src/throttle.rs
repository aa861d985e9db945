//! Keeps a fault that comes with every cloud from flooding the log.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Each message is let through once in this time.
const PERIOD: Duration = Duration::from_secs(5);
/// And no more than this many, for messages that differ every time.
const MAX_MESSAGES: usize = 8;

/// The messages that were let through in the last [`PERIOD`], oldest first.
#[derive(Default)]
pub struct Throttle(VecDeque<(Instant, String)>);

impl Throttle {
    pub fn allows(&mut self, message: &str, now: Instant) -> bool {
        self.0.retain(|(time, _)| now - *time < PERIOD);
        let allowed = self.0.len() < MAX_MESSAGES && self.0.iter().all(|(_, old)| old != message);
        if allowed {
            self.0.push_back((now, message.into()));
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many lines ten seconds of clouds at 10 Hz give, with this many different messages.
    fn lines(different: u32) -> usize {
        let start = Instant::now();
        let mut throttle = Throttle::default();
        let allowed = |tick: &u32| {
            let now = start + *tick * Duration::from_millis(100);
            throttle.allows(&(tick % different).to_string(), now)
        };
        (0..100).filter(allowed).count()
    }

    #[test]
    fn neither_alternating_nor_ever_new_messages_flood() {
        assert_eq!([1, 2, 100].map(lines), [2, 4, 16]);
    }
}
