//! Finds how one sensor's sweeps must be shown to the network, and keeps to that.
//!
//! The [`finder`](crate::finder) says what the points show. Here that meets the parameters and the
//! transforms: `sighting` and `anchor` give the sensor's frame, `upright` the tilt and the height,
//! and `finding` all of it for one sweep.

mod anchor;
mod ballot;
mod camera;
mod checks;
mod finding;
mod report;
mod sighting;
mod unplaceable;
mod upright;

use anchor::Anchor;
use ballot::{Ballot, MOST_SWEEPS};
use checks::{Checked, Checks};
use finding::Finding;
pub(crate) use finding::Placed;
pub use report::{Evidence, PlacementReport, PlacementStatus};
use unplaceable::Unplaceable;

use crate::finder::Intensity;
use crate::frames::Wanted;
use crate::{Cloud, Field, Placement, Result, Settings};

/// Checks that must object in a row before a stream settles again.
const MOST_OBJECTIONS: u32 = 10;
/// Sweeps for which a warning stands after the stream has settled again.
const SWEEPS_TO_CLEAR: u32 = 10;

#[derive(Debug, Default)]
pub(crate) struct Estimator {
    /// The frame and the fields of the clouds. Others begin a new stream.
    source: Option<(Option<String>, Vec<Field>)>,
    state: State,
    /// Sweeps that were considered ahead of their turn.
    looked_at: u32,
    /// Why the stream settled again, and for how many more sweeps to say so.
    warning: Option<(String, u32)>,
    /// The report that was last logged.
    said: Option<PlacementReport>,
}

#[derive(Debug)]
enum State {
    /// Each sweep is examined as it comes.
    Open(Ballot),
    Settled {
        finding: Box<Finding>,
        checks: Checks,
        objections: u32,
    },
}

impl Default for State {
    fn default() -> Self {
        Self::Open(Ballot::default())
    }
}

impl State {
    fn settled(finding: &Finding) -> Self {
        Self::Settled { finding: finding.clone().into(), checks: Checks::default(), objections: 0 }
    }
}

impl Estimator {
    /// For a sweep that does not follow the last. The log is spared lines that say nothing new.
    pub fn restart(&mut self) {
        *self = Self { said: self.said.take(), ..Self::default() };
    }

    /// The transforms that the next sweep needs, besides those of the parameters.
    pub fn wanted(&self, frame_id: &str, stamp_ns: i64) -> Wanted<'_> {
        let is_known = self.source.as_ref().is_some_and(|(id, _)| id.as_deref() == Some(frame_id));
        match &self.state {
            State::Settled { finding, checks, .. } if is_known => match &finding.anchor {
                Anchor::Fixed(None) | Anchor::Stated => Wanted::Nothing,
                Anchor::Frame(name) => Wanted::Frame(name),
                Anchor::Moving => Wanted::All,
                _ if checks.is_due(stamp_ns) => Wanted::All,
                Anchor::OnVehicle(_) => Wanted::Vehicle,
                _ => Wanted::Nothing,
            },
            _ => Wanted::All,
        }
    }

    /// Why the stream had to settle again, for a while after it did.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_ref().map(|(text, _)| text.as_str())
    }

    /// Lets a sweep vote without labelling it. False once no more are needed.
    pub fn consider(&mut self, cloud: &Cloud, settings: &Settings, placement: &Placement) -> bool {
        if !settings.frames.check_pose {
            return false;
        }
        self.note_source(cloud, placement);
        // A sweep that is refused will be so again in its turn.
        let _ = self.vote(cloud, settings, placement);
        self.looked_at += 1;
        matches!(self.state, State::Open(_)) && self.looked_at < MOST_SWEEPS
    }

    /// Settles on what most of the sweeps so far have shown, even if that is one.
    pub fn conclude(&mut self) {
        if let State::Open(ballot) = &self.state {
            self.state = ballot.majority().map(State::settled).unwrap_or_default();
        }
    }

    pub fn place(
        &mut self,
        cloud: &Cloud,
        settings: &Settings,
        placement: &Placement,
    ) -> Result<Placed> {
        self.try_to_place(cloud, settings, placement).map_err(Unplaceable::into_error)
    }

    fn try_to_place(
        &mut self,
        cloud: &Cloud,
        settings: &Settings,
        placement: &Placement,
    ) -> Result<Placed, Unplaceable> {
        if !settings.frames.check_pose || cloud.point_count() == 0 {
            return Ok(Finding::as_stated(cloud, settings, placement)?.place(settings, placement));
        }
        self.note_source(cloud, placement);
        self.check(cloud, settings, placement);
        let mut placed = match &self.state {
            State::Open(_) => self.vote(cloud, settings, placement)?,
            State::Settled { finding, .. } => {
                self.warning.take_if(|(_, sweeps)| {
                    *sweeps -= 1;
                    *sweeps == 0
                });
                match finding.place_another(settings, placement) {
                    Some(placed) => placed,
                    None => self.follow(cloud, settings, placement)?,
                }
            }
        };
        self.say(&placed.report, settings);
        // One sweep's intensity may be all NaN although the stream's is not.
        if let Some(field) = &placed.intensity.field
            && Intensity::as_given(cloud, Some(field), 1.0)?.field.is_none()
        {
            (placed.intensity, placed.report.intensity_field) = Default::default();
        }
        Ok(placed)
    }

    fn note_source(&mut self, cloud: &Cloud, placement: &Placement) {
        let is_same = |(frame_id, fields): &(_, Vec<_>)| {
            *frame_id == placement.frame_id && *fields == cloud.fields
        };
        if !self.source.as_ref().is_some_and(is_same) && cloud.point_count() > 0 {
            (self.state, self.warning) = Default::default();
            self.source = Some((placement.frame_id.clone(), cloud.fields.clone()));
        }
    }

    fn vote(
        &mut self,
        cloud: &Cloud,
        settings: &Settings,
        placement: &Placement,
    ) -> Result<Placed, Unplaceable> {
        let State::Open(ballot) = &mut self.state else {
            return self.follow(cloud, settings, placement);
        };
        let found = Finding::examine(cloud, settings, placement, ballot.first());
        let found = found.inspect_err(|_| ballot.refusals += 1)?;
        let own = found.place(settings, placement);
        if !found.is_examined {
            return Ok(ballot
                .first()
                .and_then(|first| first.place_another(settings, placement))
                .unwrap_or(own));
        }
        let is_plain = ballot.votes == 0
            && own.report.status == PlacementStatus::Unchanged
            && !found.has_blank_intensity();
        let is_overdue = ballot.votes >= MOST_SWEEPS;
        let (candidate, has_won) = ballot.vote(found.clone(), placement);
        let placed = candidate.place_another(settings, placement);
        let placed =
            placed.unwrap_or_else(|| found.with_intensity_of(candidate).place(settings, placement));
        if has_won || is_plain {
            self.state = State::settled(candidate);
        } else if is_overdue {
            return Err(Unplaceable::Unsteady);
        }
        Ok(placed)
    }

    /// Examines a settled stream's sweep, whose sensor has moved to where no transform says.
    fn follow(
        &mut self,
        cloud: &Cloud,
        settings: &Settings,
        placement: &Placement,
    ) -> Result<Placed, Unplaceable> {
        let State::Settled { finding, .. } = &mut self.state else {
            return self.vote(cloud, settings, placement);
        };
        let found =
            Finding::examine(cloud, settings, placement, Some(finding))?.with_intensity_of(finding);
        let placed = found.place(settings, placement);
        if found.outranks(finding) {
            **finding = found;
        }
        Ok(placed)
    }

    fn check(&mut self, cloud: &Cloud, settings: &Settings, placement: &Placement) {
        let State::Settled { finding, checks, objections } = &mut self.state else { return };
        if finding.anchor == Anchor::Moving {
            return;
        }
        let checked = checks.pass(cloud, settings, placement, finding);
        let Some(Checked { outcome, placement: then, .. }) = checked else { return };
        let cause = match outcome {
            Ok(found) if !found.is_examined => return,
            Ok(found) if finding.agrees_with(&found, &then) => {
                *objections = 0;
                if found.outranks(finding) {
                    **finding = found;
                }
                return;
            }
            Ok(found) => {
                // A ramp tilts the ground for a while, but rings leave no doubt about the origin.
                let has_moved =
                    found.origin_from != Evidence::Assumed && !finding.has_origin_of(&found, &then);
                *objections +=
                    if has_moved || found.outranks(finding) { MOST_OBJECTIONS } else { 1 };
                let cause = format!("its sweeps are now {}", found.place(settings, &then).report);
                Some(cause).filter(|_| !found.outranks(finding))
            }
            Err(cause) => {
                *objections += 1;
                Some(cause.into_error().to_string())
            }
        };
        if *objections < MOST_OBJECTIONS {
            return;
        }
        self.state = State::Open(Ballot::with((**finding).clone()));
        if let Some(cause) = cause {
            let text =
                format!("the placement no longer held, so recent labels may be wrong: {cause}");
            log::warn!("{}{text}", settings.log_prefix());
            (self.warning, self.said) = (Some((text, SWEEPS_TO_CLEAR)), None);
        }
    }

    fn say(&mut self, report: &PlacementReport, settings: &Settings) {
        if !self.said.as_ref().is_some_and(|said| said.is_of_a_kind_with(report)) {
            log::info!("{}placement {report}", settings.log_prefix());
            self.said = Some(report.clone());
        }
    }
}
