//! Ranks a drive's sweeps by how much a person's corrections would be worth.

use std::collections::{BTreeSet, BinaryHeap};

use crate::pose::Vector;
use crate::trajectory::seconds;
use crate::{Doubt, Finished};

/// Takes a drive's sweeps in order, and keeps 16 bytes of each.
#[derive(Debug, Clone, Default)]
pub struct Review {
    /// Each sweep's doubt, and how far along the drive it is.
    sweeps: Vec<(Doubt, f64)>,
    /// The stamp, part and position of the last sweep of the first sensor.
    last: Option<(u16, i64, u32, Option<Vector>)>,
}

impl Review {
    /// A second of standing still brings as much that is new as this many metres of road.
    const METRES_PER_SECOND: f64 = 0.5;
    /// What lies further apart than this many metres has nothing in common.
    const LONGEST_STEP: f64 = 100.0;

    pub fn add<T>(&mut self, finished: &Finished<T>) {
        let Finished { sweep, part, .. } = finished;
        let position = finished.pose.map(|pose| pose.position());
        let mut step = 0.0;
        // Going from one sensor to another is no progress.
        if self.last.is_none_or(|(sensor, ..)| sensor == sweep.sensor) {
            if let Some((_, stamp, last_part, last)) = self.last {
                let metres = position.zip(last).map_or(0.0, |(now, last)| (now - last).norm());
                let waited = seconds(stamp, sweep.stamp).abs() * Self::METRES_PER_SECOND;
                step = if last_part == *part { metres + waited } else { Self::LONGEST_STEP };
            }
            self.last = Some((sweep.sensor, sweep.stamp, *part, position));
        }
        self.push(finished.doubt, step);
    }

    /// Adds a sweep that lies this many metres after the last.
    pub fn push(&mut self, doubt: Doubt, metres: f64) {
        let step = if metres > 0.01 { metres.min(Self::LONGEST_STEP) } else { 0.01 };
        self.sweeps.push((doubt, self.sweeps.last().map_or(0.0, |last| last.1) + step));
    }

    /// Every sweep's index, the most worth correcting first. That is the most doubtful one, and then
    /// whichever has the most doubt times the root of its distance from those already picked. So
    /// any first few are spread over the drive, and lie closer where the doubt is greater.
    pub fn ranking(&self) -> Vec<usize> {
        let length = self.sweeps.last().map_or(0.0, |last| last.1);
        let mut picked = BTreeSet::new();
        let worth = |index: usize, picked: &BTreeSet<usize>| {
            let (doubt, along) = self.sweeps[index];
            let beside = [picked.range(..index).next_back(), picked.range(index..).next()];
            let gaps =
                beside.into_iter().flatten().map(|&pick| (self.sweeps[pick].1 - along).abs());
            let worth = f64::from(doubt.total().max(1e-6)) * gaps.fold(length, f64::min).sqrt();
            // Positive floats sort as their bits do.
            (worth.to_bits(), std::cmp::Reverse(index))
        };
        let mut queue: BinaryHeap<_> = (0..self.sweeps.len()).map(|i| worth(i, &picked)).collect();
        let mut ranking = vec![];
        // A pick only lowers the others' worth, so just the best needs working out again.
        while let Some(stale) = queue.pop() {
            let index = stale.1.0;
            let fresh = worth(index, &picked);
            if fresh == stale {
                picked.insert(index);
                ranking.push(index);
            } else {
                queue.push(fresh);
            }
        }
        ranking
    }
}
