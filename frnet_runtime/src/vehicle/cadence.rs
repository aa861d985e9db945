//! What one sensor's stamps have been doing.

use std::collections::VecDeque;
use std::time::Duration;

/// Their median is the period, whatever a lost cloud or a burst does to one or two.
const INTERVALS_KEPT: usize = 5;

#[derive(Debug, Clone, Default)]
pub(super) struct Cadence {
    pub(super) latest_ns: Option<i64>,
    /// When a cloud last came with a later stamp than the one before.
    advanced: Option<Duration>,
    intervals_ns: VecDeque<u64>,
}

impl Cadence {
    /// False if the stamp is no later than the one before.
    pub(super) fn record(&mut self, stamp_ns: i64, now: Duration) -> bool {
        let previous = self.latest_ns.replace(stamp_ns);
        if previous.is_some_and(|previous| stamp_ns <= previous) {
            return false;
        }
        self.advanced = Some(now);
        self.intervals_ns.truncate(INTERVALS_KEPT - 1);
        previous.inspect(|previous| self.intervals_ns.push_front(stamp_ns.abs_diff(*previous)));
        true
    }

    pub(super) fn period_ns(&self) -> Option<u64> {
        // Of the middle two, the shorter, since a lost cloud only lengthens an interval.
        frnet_core::median(self.intervals_ns.clone().make_contiguous(), |a, b| b.cmp(a))
    }

    /// Whether its stamps have advanced within the last second.
    pub(super) fn is_running(&self, now: Duration) -> bool {
        self.advanced.is_some_and(|then| now.saturating_sub(then) < Duration::from_secs(1))
    }
}
