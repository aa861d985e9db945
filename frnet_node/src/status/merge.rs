//! `merge_status`: whether the merged clouds go out, and which sensors they lack.

use std::time::{Duration, Instant};

use frnet_runtime::{LeaderFault, Merged};
use log::Level;

use super::report::{Fault, Report};
use crate::time::milliseconds;

const LATE: &str = "The merged clouds come more than a period after the concatenated ones, so \
                    Autoware's occupancy grid ignores them; use a faster model or backend";
const UNMATCHED: &str = "No concatenated cloud has a stamp near the merged clouds', so Autoware's \
                         occupancy grid may ignore them; check that both come from the same sensors";

struct Member {
    name: String,
    absence: Fault,
    /// The published clouds that lacked it.
    missing: u64,
}

#[derive(Default)]
pub struct MergeStatus {
    /// By sensor.
    members: Vec<Member>,
    motion: Fault,
    stamps: Fault,
    withholding: Fault,
    lateness: Fault,
    mismatch: Fault,
    published: u64,
    incomplete: u64,
    withheld: u64,
    late: u64,
    age: Duration,
    worst_age: Duration,
}

impl MergeStatus {
    pub fn new<'a>(sensors: impl Iterator<Item = &'a str>) -> Self {
        let member =
            |name: &str| Member { name: name.into(), absence: Fault::default(), missing: 0 };
        Self { members: sensors.map(member).collect(), ..Self::default() }
    }

    pub fn published(&mut self, merged: &Merged, age: Duration, now: Instant) {
        self.published += 1;
        self.incomplete += u64::from(!merged.missing.is_empty());
        self.age = age;
        self.worst_age = self.worst_age.max(age);
        for (sensor, member) in self.members.iter_mut().enumerate() {
            let missing = merged.missing.iter().find(|missing| missing.sensor == sensor);
            member.missing += u64::from(missing.is_some());
            member.absence.update(missing.map(|missing| missing.reason.as_str()), now);
        }
        self.motion.update(merged.missing_motion.as_ref().map(ToString::to_string).as_deref(), now);
        self.stamps.update(merged.repeats_stamp.then_some(Merged::REPEATED_STAMP), now);
        self.withholding.update(None, now);
        let has = |fault| merged.leader_fault == Some(fault);
        self.late += u64::from(has(LeaderFault::Late));
        self.lateness.update(has(LeaderFault::Late).then_some(LATE), now);
        self.mismatch.update(has(LeaderFault::Unmatched).then_some(UNMATCHED), now);
    }

    pub fn withheld(&mut self, reason: &str, now: Instant) {
        self.withheld += 1;
        self.withholding.update(Some(reason), now);
    }

    /// Said at once, since a moment that loses every sensor gives no merged cloud to say it.
    pub fn left_out(&mut self, sensor: usize, reason: &str, now: Instant) {
        self.members[sensor].absence.update(Some(reason), now);
    }

    /// A sentence for each fault.
    pub fn faults(&self, now: Instant) -> Vec<(Level, String)> {
        let lacks_all = self.members.iter().all(|member| member.absence.is_standing);
        let lack = if lacks_all { Level::Error } else { Level::Warn };
        let mut faults = Vec::new();
        let mut say = |level, opening: &str, fault: &Fault| {
            faults.extend(fault.reason(now).map(|reason| (level, format!("{opening}{reason}."))));
        };
        say(Level::Error, "", &self.withholding);
        say(Level::Error, "", &self.lateness);
        say(Level::Warn, "", &self.mismatch);
        for Member { name, absence, .. } in &self.members {
            say(lack, &format!("The merged clouds lack `{name}`: "), absence);
        }
        say(Level::Warn, "The vehicle's motion is not removed: ", &self.motion);
        say(Level::Warn, "The merged clouds may be stale: ", &self.stamps);
        faults
    }

    pub fn report_counts(&self, report: &mut Report) {
        report.text("published", self.published);
        report.text("incomplete", self.incomplete);
        report.text("withheld", self.withheld);
        report.text("late", self.late);
        for member in &self.members {
            report.text(&format!("missing_{}", member.name), member.missing);
        }
        if self.published > 0 {
            report.number("age_ms", milliseconds(self.age));
            report.number("worst_age_ms", milliseconds(self.worst_age));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::report::HOLD;
    use super::*;

    #[test]
    fn lacking_one_sensor_warns_lacking_all_is_an_error_and_a_whole_cloud_ends_both() {
        let start = Instant::now();
        let later = start + 2 * HOLD;
        let mut status = MergeStatus::new(["top", "left"].into_iter());
        status.left_out(1, "no transform", start);
        let warning = "The merged clouds lack `left`: no transform.";
        assert_eq!(status.faults(later), [(Level::Warn, warning.into())]);

        status.left_out(0, "no transform", start);
        assert_eq!(status.faults(later)[1], (Level::Error, warning.into()));

        status.published(&Merged::default(), Duration::ZERO, start);
        assert_eq!(status.faults(start)[1], (Level::Warn, warning.into()));
        assert_eq!(status.faults(later), []);
    }
}
