//! How a drive went: where its poses came from, and where they failed.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use frnet_core::wording::{option, turn_off};
use frnet_scene::{Break, Finished, Skew};
use serde_json::{Value, json};

/// Further breaks are only counted. A bare tunnel has one at every sweep.
const MOST_BREAKS_KEPT: usize = 100;
const MOST_BREAKS_NAMED: usize = 3;
/// A recording may begin with a scrap of a sweep, whose times fit no unit.
const MOST_UNCLEAR_AT_FIRST: u64 = 2;

#[derive(Clone, Debug, Default)]
pub struct Account {
    /// Where they came from, in words that follow "poses".
    pub poses: String,
    /// Those that have labels.
    pub sweeps: u64,
    /// Those whose points have times, by which the motion within them was removed.
    pub deskewed: u64,
    /// Those that have times, but show that their motion has been removed already.
    pub came_deskewed: u64,
    /// Whether the sweeps have no stamps or repeat them, and so were taken to come at 10 Hz.
    pub assumes_rate: bool,
    /// `None` unless they were asked for.
    pub objects: Option<u32>,
    /// The sweeps that have a pose, by the part of the drive that they are in.
    pub parts: BTreeMap<u32, u64>,
    breaks: u64,
    /// The sweep after each of the first breaks.
    first_breaks: Vec<(String, Break)>,
    mismatches: u64,
    first_without_pose: Option<String>,
    pub(super) first_misfit: Option<String>,
    pub(super) has_clear_times: bool,
    /// How many sweeps have times of no clear unit, and what is wrong with the first.
    unclear_times: Option<(u64, String)>,
}

impl Account {
    pub(super) fn count<T>(&mut self, finished: &Finished<T>, name: &str) {
        self.sweeps += 1;
        self.deskewed += u64::from(finished.skew == Skew::Removed);
        self.came_deskewed += u64::from(finished.skew == Skew::CameRemoved);
        self.assumes_rate |= finished.stamp != finished.sweep.stamp;
        match finished.pose {
            Some(_) => *self.parts.entry(finished.part).or_default() += 1,
            None => drop(self.first_without_pose.get_or_insert_with(|| name.into())),
        }
        if let Some(cause) = finished.after_break {
            self.breaks += 1;
            self.mismatches += u64::from(cause == Break::Mismatch);
            if self.first_breaks.len() < MOST_BREAKS_KEPT {
                self.first_breaks.push((name.into(), cause));
            }
        }
    }

    pub(super) fn count_unclear_times(&mut self, field: String, name: String) {
        let cause = format!("the field {field:?} of {name} does not span 2 to 600 ms in any unit");
        self.unclear_times.get_or_insert((0, cause)).0 += 1;
    }

    /// Fails if the sweeps have times, and none can be used.
    pub(super) fn refuse_unclear_times(&self, is_end: bool) -> Result<()> {
        match &self.unclear_times {
            Some((count, cause))
                if !self.has_clear_times && (is_end || *count > MOST_UNCLEAR_AT_FIRST) =>
            {
                bail!(
                    "{cause}, so the motion within the sweeps cannot be removed; save it in seconds, or \
                 {} to ignore it",
                    turn_off("deskew")
                )
            }
            _ => Ok(()),
        }
    }

    /// Fails if odometry has found most of the `steps` from sweep to sweep to be none.
    pub(super) fn refuse_unrelated(&self, steps: u64) -> Result<()> {
        let first = self.first_breaks.iter().find(|(_, cause)| *cause == Break::Mismatch);
        let Some((first, _)) = first.filter(|_| 2 * self.mismatches > steps) else { return Ok(()) };
        bail!(
            "this is no drive: {} of its first {} sweeps, such as {first}, do not match the one \
             before; give one sensor's consecutive sweeps, or their poses with {}",
            self.mismatches,
            steps + 1,
            option("poses")
        )
    }

    /// The first of those that have the most sweeps.
    pub fn longest_part(&self) -> Option<u32> {
        self.parts.iter().rev().max_by_key(|(_, sweeps)| **sweeps).map(|(part, _)| *part)
    }

    fn without_pose(&self) -> u64 {
        self.sweeps - self.parts.values().sum::<u64>()
    }

    /// In words that follow "lost".
    pub fn losses(&self) -> Vec<String> {
        let mut losses = Vec::new();
        if self.breaks > 0 {
            let named = self.first_breaks.iter().take(MOST_BREAKS_NAMED);
            let named = Vec::from_iter(named.map(|(name, cause)| format!("at {name} {cause}")));
            let more = if self.breaks > named.len() as u64 { "; and more" } else { "" };
            losses.push(format!(
                "the way {} time(s), and joined no vote, track or odometry across ({}{more})",
                self.breaks,
                named.join("; ")
            ));
        }
        if let Some(first) = &self.first_without_pose {
            let count = self.without_pose();
            losses
                .push(format!("the pose of {count} sweep(s), such as {first}, which took no part"));
        }
        let misfit = |name| format!("the fit between the poses and the sweeps, first at {name}");
        losses.extend(self.first_misfit.as_ref().map(misfit));
        let unclear = |(count, cause): &_| format!("the times within {count} sweep(s), as {cause}");
        losses.extend(self.unclear_times.as_ref().map(unclear));
        losses
    }

    /// For the line of the summary.
    pub fn words(&self) -> String {
        let mut words = format!("poses {}", self.poses);
        if self.assumes_rate {
            words += ", at an assumed 10 Hz";
        }
        if self.deskewed > 0 {
            words += &format!("; removed the motion within {} sweep(s)", self.deskewed);
        }
        if self.came_deskewed > 0 {
            words += &format!("; {} sweep(s) came with their motion removed", self.came_deskewed);
        }
        words.extend(self.objects.map(|count| format!("; {count} object(s)")));
        words
    }

    pub fn to_json(&self) -> Value {
        let describe = |(name, cause): &(_, Break)| json!({"at": name, "cause": cause.to_string()});
        json!({
            "poses": self.poses,
            "assumed_10_hz": self.assumes_rate,
            "deskewed": self.deskewed,
            "came_deskewed": self.came_deskewed,
            "without_pose": self.without_pose(),
            "objects": self.objects,
            "breaks": self.breaks,
            "first_breaks": Value::from_iter(self.first_breaks.iter().map(describe)),
        })
    }
}
