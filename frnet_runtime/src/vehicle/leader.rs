//! Gives merged clouds the stamps of another program's clouds of the same sweeps.
//!
//! Autoware's occupancy grid uses an obstacle cloud only if its stamp is that of the latest
//! concatenated cloud. Both take the earliest of their sweeps' stamps, but not always of the same sensors.

use std::collections::VecDeque;
use std::time::Duration;

use super::cadence::Cadence;
use super::{LeaderFault, Merged};

/// From the first sweep's arrival. Autoware's concatenation waits 200 ms for a dead sensor.
const LONGEST_WAIT: Duration = Duration::from_millis(300);
/// Until the leader has shown its own.
const USUAL_PERIOD_NS: u64 = 100_000_000;
const STAMPS_KEPT: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Leader {
    cadence: Cadence,
    /// Newest first.
    stamps_ns: VecDeque<i64>,
    /// Those that wait for their stamps, oldest first.
    held: VecDeque<Merged>,
}

impl Leader {
    pub fn record(&mut self, stamp_ns: i64, now: Duration) {
        let is_new = self.cadence.record(stamp_ns, now);
        // Otherwise a bag may be playing again.
        self.stamps_ns.truncate(if is_new { STAMPS_KEPT - 1 } else { 0 });
        self.stamps_ns.push_front(stamp_ns);
    }

    pub fn hold(&mut self, merged: impl Iterator<Item = Merged>) {
        self.held.extend(merged);
    }

    /// The next cloud that need wait no longer, with the stamp that it should have. While the leader
    /// is silent, that is its own.
    pub fn release(&mut self, now: Duration) -> Option<(Merged, i64)> {
        let own_ns = self.held.front()?.stamp_ns;
        let Some(&latest_ns) = self.stamps_ns.front().filter(|_| self.cadence.is_running(now))
        else {
            return Some((self.held.pop_front()?, own_ns));
        };
        // As in the merger, well over half a period away is another sweep.
        let reach_ns = self.cadence.period_ns().unwrap_or(USUAL_PERIOD_NS) / 5 * 3;
        let near = self.stamps_ns.iter().copied().filter(|ns| ns.abs_diff(own_ns) <= reach_ns);
        let (stamp_ns, leader_fault) = match near.min_by_key(|ns| ns.abs_diff(own_ns)) {
            Some(stamp_ns) => (stamp_ns, (stamp_ns != latest_ns).then_some(LeaderFault::Late)),
            None if latest_ns < own_ns && now < self.next_deadline()? => return None,
            None => (own_ns, Some(LeaderFault::Unmatched)),
        };
        Some((Merged { leader_fault, ..self.held.pop_front()? }, stamp_ns))
    }

    /// When the oldest cloud stops waiting.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.held.front().map(|merged| merged.first_arrival.saturating_add(LONGEST_WAIT))
    }
}

#[cfg(test)]
mod tests {
    use super::LeaderFault::{Late, Unmatched};
    use super::*;

    const MS: i64 = 1_000_000;

    fn at(ms: u64) -> Duration {
        Duration::from_millis(ms)
    }

    /// It has had these stamps at the time 0, and then holds a cloud of `own_ms`.
    fn leader(stamps_ms: &[i64], own_ms: i64) -> Leader {
        let mut leader = Leader::default();
        stamps_ms.iter().for_each(|ms| leader.record(ms * MS, at(0)));
        leader.hold([Merged { stamp_ns: own_ms * MS, ..Merged::default() }].into_iter());
        leader
    }

    fn release(leader: &mut Leader, now_ms: u64) -> Option<(i64, Option<LeaderFault>)> {
        leader.release(at(now_ms)).map(|(merged, stamp_ns)| (stamp_ns / MS, merged.leader_fault))
    }

    #[test]
    fn a_cloud_takes_the_nearest_stamp_and_is_late_if_that_is_not_the_latest() {
        for (stamps_ms, own_ms, expected) in [
            (&[900, 1000][..], 1015, (1000, None)),
            (&[915, 1015], 1000, (1015, None)),
            (&[900, 1000, 1100], 1015, (1000, Some(Late))),
            (&[800, 900, 1100], 1015, (1015, Some(Unmatched))),
            (&[950, 1000], 960, (950, Some(Late))),
            (&[900, 1000, 1100, 900], 915, (900, None)),
        ] {
            assert_eq!(release(&mut leader(stamps_ms, own_ms), 0), Some(expected), "{stamps_ms:?}");
        }
    }

    #[test]
    fn a_cloud_waits_a_while_for_a_running_leader_and_not_at_all_for_a_silent_one() {
        let mut slow = leader(&[800, 900], 1015);
        assert_eq!((release(&mut slow, 299), slow.next_deadline()), (None, Some(at(300))));
        slow.record(1000 * MS, at(299));
        assert_eq!(release(&mut slow, 299), Some((1000, None)));

        assert_eq!(release(&mut leader(&[800, 900], 1015), 300), Some((1015, Some(Unmatched))));
        assert_eq!(release(&mut leader(&[900, 1000], 1015), 1000), Some((1015, None)));
        assert_eq!(release(&mut leader(&[], 1015), 0), Some((1015, None)));
    }
}
