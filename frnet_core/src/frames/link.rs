//! One frame's poses in its parent, over time.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use nalgebra::Isometry3;

pub(super) const SECOND_NS: u64 = 1_000_000_000;
/// tf2's default cache. No lookup interpolates across a longer gap.
const HISTORY_NS: u64 = 10 * SECOND_NS;

/// Why a link has no pose at a stamp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Gap {
    /// Every sample is earlier than the stamp, the newest by this much.
    Ended {
        ago_ns: u64,
    },
    /// Every sample is later.
    NotBegun,
    Interrupted,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Sample {
    pub stamp_ns: i64,
    pub parent: Arc<str>,
    pub pose: Isometry3<f64>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Link {
    /// By stamp. It is a tree since stamps may come in any order.
    pub samples: BTreeMap<i64, Sample>,
    pub is_static: bool,
    /// The last sample to come, if it was well before the newest.
    straggler: Option<Sample>,
    /// The number of the insertion that last touched it.
    pub touched: u64,
}

impl Link {
    pub fn newest(&self) -> Option<&Sample> {
        self.samples.values().next_back()
    }

    /// Some publishers never change their stamp. A pose from later in a recording must not win.
    pub fn add_unless_known(&mut self, sample: Sample) {
        self.samples.entry(sample.stamp_ns).or_insert(sample);
    }

    /// Keeps the last 10 s. One sample from well before the newest is a straggler. A second in a row
    /// means that the clock has gone back, as when a simulator is reset, so the old run is forgotten.
    pub fn add_recent(&mut self, sample: Sample) {
        let is_behind =
            |by_ns, newer: &Sample| sample.stamp_ns < newer.stamp_ns.saturating_sub_unsigned(by_ns);
        let is_straggler = self.newest().is_some_and(|newest| is_behind(SECOND_NS, newest));
        let follows = |earlier: &Sample| {
            sample.stamp_ns >= earlier.stamp_ns
                && sample.stamp_ns.abs_diff(earlier.stamp_ns) <= SECOND_NS
        };
        match self.straggler.take().filter(follows) {
            Some(earlier) if is_straggler => self.samples = [(earlier.stamp_ns, earlier)].into(),
            _ => self.straggler = is_straggler.then(|| sample.clone()),
        }
        self.samples.insert(sample.stamp_ns, sample);
        let newest_ns = self.newest().map_or(0, |newest| newest.stamp_ns);
        while let Some(oldest) = self.samples.first_entry()
            && *oldest.key() < newest_ns.saturating_sub_unsigned(HISTORY_NS)
        {
            oldest.remove();
        }
    }

    /// The parent, and the pose in it or why there is none. `None` if there is no sample at all.
    pub fn at(&self, stamp_ns: i64) -> Option<(&str, Result<Isometry3<f64>, Gap>)> {
        if self.is_static || stamp_ns == 0 {
            return self.newest().map(|newest| (&*newest.parent, Ok(newest.pose)));
        }
        let Some((_, before)) = self.samples.range(..=stamp_ns).next_back() else {
            return self.samples.values().next().map(|first| (&*first.parent, Err(Gap::NotBegun)));
        };
        let since = stamp_ns.abs_diff(before.stamp_ns);
        let pose = match self.samples.range((Excluded(stamp_ns), Unbounded)).next() {
            _ if since == 0 => Ok(before.pose),
            None => Err(Gap::Ended { ago_ns: since }),
            Some((_, after)) if after.parent != before.parent || after.pose == before.pose => {
                Ok(before.pose)
            }
            Some((_, after)) => match after.stamp_ns.abs_diff(before.stamp_ns) {
                span if span > HISTORY_NS => Err(Gap::Interrupted),
                span => {
                    let between =
                        before.pose.try_lerp_slerp(&after.pose, since as f64 / span as f64, 1e-12);
                    Ok(between.unwrap_or(before.pose))
                }
            },
        };
        Some((&before.parent, pose))
    }

    /// Drops every second pose, but not the first or the last.
    pub fn thin(&mut self) {
        let last = self.samples.len().saturating_sub(1);
        let samples = std::mem::take(&mut self.samples).into_iter().enumerate();
        let kept = samples.filter(|(index, _)| index % 2 == 0 || *index == last);
        self.samples = kept.map(|(_, sample)| sample).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_out_of_order_moves_only_a_few_samples() {
        const STAMPS: i64 = 1009;
        let places = |link: &Link| {
            BTreeMap::from_iter(link.samples.values().map(|s| (s.stamp_ns, std::ptr::from_ref(s))))
        };
        let mut link = Link::default();
        let mut moved = 0;
        // A prime count makes these a shuffle of all the stamps.
        for stamp_ns in (0..STAMPS).map(|index| index * 389 % STAMPS) {
            let before = places(&link);
            let pose = Isometry3::translation(stamp_ns as f64, 0.0, 0.0);
            link.add_unless_known(Sample { stamp_ns, parent: "map".into(), pose });
            let after = places(&link);
            moved += before.iter().filter(|(stamp, place)| after[stamp] != **place).count();
        }
        assert!(moved < 20 * STAMPS as usize, "{moved}");
        for stamp_ns in 1..STAMPS {
            assert_eq!(link.at(stamp_ns).unwrap().1.unwrap().translation.x, stamp_ns as f64);
        }
    }
}
