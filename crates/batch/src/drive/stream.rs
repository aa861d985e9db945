//! The stream that every drive passes through, whether its sweeps are on disk or in memory.

use anyhow::{Result, bail, ensure};
use frnet_core::wording::{option, option_with, turn_off};
use frnet_core::{Error, Settings, Transforms};
use frnet_runtime::AsSweep;
use frnet_scene::{
    Finished, Kind, Kinds, Location, Map, MapOptions, Options, Pose, Review, TileStore,
};
use serde_json::Value;

use super::account::Account;
use super::poses::{Locator, Query};
use super::rows::review_row;
use super::sweep::{Arrival, Driven, Labels, WorldWatch, add_times, sweep_of};

/// The steps from sweep to sweep that decide whether they are a drive at all.
pub const TELLING_STEPS: u64 = 10;
/// In nanoseconds, between sweeps that have no stamps.
const ASSUMED_PERIOD: i64 = 100_000_000;

/// What a drive is to give.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    /// Whether the sweeps get the voted labels.
    pub vote: bool,
    /// Whether objects and the map take the labels as they come, in place of the voted ones.
    pub trusts_labels: bool,
    /// Whether the sweeps get their points' instance ids.
    pub instances: bool,
    pub objects: bool,
    pub review: bool,
    pub deskew: bool,
    pub map: Option<MapOptions>,
    /// Taken from every position in the world.
    pub offset: [f64; 3],
}

/// What is left when a drive ends.
pub struct DriveEnd {
    pub account: Account,
    pub map: Option<Map>,
    /// Rows of [`REVIEW_COLUMNS`](super::REVIEW_COLUMNS), the most worth correcting first.
    pub review: Vec<Vec<Value>>,
}

struct Held<T> {
    arrival: Arrival<T>,
    /// As they came, if the vote is not to change them.
    own_classes: Option<Vec<u8>>,
    /// From the sweep's frame in the arithmetic to the cloud's.
    shift: Pose,
}

/// Takes labelled sweeps in order, and gives them back about two seconds of the drive later.
pub struct Drive<T> {
    scene: frnet_scene::Drive<Held<T>>,
    /// By sensor.
    watches: Vec<WorldWatch>,
    locator: Locator,
    /// The name of the sweep at which the poses last failed a trial.
    last_misfit: String,
    lead_sweeps: u64,
    ledger: Ledger,
}

/// All that a finished sweep goes through.
struct Ledger {
    /// By sensor.
    settings: Vec<Settings>,
    wanted: Wanted,
    kinds: Kinds,
    account: Account,
    review: Review,
    reviewed: Vec<Vec<Value>>,
}

impl<T: AsSweep> Drive<T> {
    /// `settings` has each sensor's, and at least one. `store` takes the tiles of a map.
    pub fn new(
        settings: Vec<Settings>,
        locator: Locator,
        wanted: Wanted,
        store: Option<Box<dyn TileStore>>,
    ) -> Result<Self> {
        let classes = &settings[0].classes;
        ensure!(
            settings.iter().all(|other| other.classes.names() == classes.names()),
            "the sensors' models have different classes, which cannot vote together; choose one \
             sensor with {}",
            option("topic")
        );
        ensure!(
            !(wanted.vote || wanted.instances)
                || settings.iter().all(|it| !it.publish_interpolated),
            "interpolated points were never measured, so a drive gives them no vote and no id; {}",
            turn_off("publish_interpolated").replace("--no-publish-", "--no-")
        );
        let mut kinds = Kinds::from_names(classes.names());
        kinds.set(classes.no_label(), Kind::Unlabelled);
        let objects = wanted.objects || wanted.instances;
        let checked_sensor =
            settings[locator.lead].frames.check_pose.then_some(locator.lead as u16);
        let options =
            Options { vote: !wanted.trusts_labels, objects, map: wanted.map, checked_sensor };
        let (account, review, reviewed) = Default::default();
        Ok(Self {
            scene: frnet_scene::Drive::new(kinds.clone(), options, store)?,
            watches: vec![WorldWatch::default(); settings.len()],
            locator,
            last_misfit: String::new(),
            lead_sweeps: 0,
            ledger: Ledger { settings, wanted, kinds, account, review, reviewed },
        })
    }

    /// A sweep's `own` stamp, or else the one that is assumed after `turn` others.
    pub fn stamp(&mut self, own: Option<i64>, turn: u64) -> i64 {
        self.ledger.account.assumes_rate |= own.is_none();
        own.unwrap_or(turn as i64 * ASSUMED_PERIOD)
    }

    /// Takes the next sweep of any sensor, and gives those that are now finished, in order.
    pub fn push(
        &mut self,
        mut arrival: Arrival<T>,
        transforms: &dyn Transforms,
    ) -> Result<Vec<Driven<T>>> {
        let Ledger { settings, wanted, account, .. } = &mut self.ledger;
        let is_placed = !matches!(arrival.labels, Labels::Refused(_));
        let is_in_world = is_placed && self.watches[arrival.sensor].is_in_world(&arrival.placement);
        // Far from the origin, 32 bits are too few.
        let shift = if is_in_world { arrival.placement.origin } else { [0.0; 3] };
        let (cloud, header) = (arrival.sweep.cloud(), arrival.sweep.header());
        let mut sweep = match sweep_of(&cloud, &arrival.labels, &arrival.placement, shift) {
            Ok(sweep) => sweep,
            Err(error) => {
                arrival.labels = Labels::Refused(Error::Cloud(format!("{error:#}")));
                frnet_scene::Sweep::new(vec![], vec![], 0)
            }
        };
        (sweep.stamp, sweep.sensor) = (arrival.stamp_ns, arrival.sensor as u16);
        sweep.location = Location::Unknown;
        if !sweep.points.is_empty() {
            sweep.location = self.locator.locate(&Query {
                sensor: arrival.sensor,
                frame: arrival.frame,
                frame_id: header.as_ref().map(|(frame_id, _)| &**frame_id),
                stamp_ns: arrival.stamp_ns,
                is_in_world,
                settings,
                transforms,
            })?;
        }
        // A cloud that was put in a world's frame has had its motion removed for that.
        if wanted.deskew
            && !is_in_world
            && !sweep.points.is_empty()
            && let Err(field) = add_times(&cloud, &mut sweep)
        {
            account.count_unclear_times(field, arrival.name());
        }
        account.has_clear_times |= !sweep.times.is_empty();
        account.refuse_unclear_times(false)?;
        drop((cloud, header));

        let (shift, offset) = (Pose::shift(shift), Pose::shift(wanted.offset).inverse());
        self.lead_sweeps += u64::from(arrival.sensor == self.locator.lead);
        match &mut sweep.location {
            Location::Given(pose) => *pose = offset * *pose * shift,
            Location::Mounted(pose) => *pose = *pose * shift,
            Location::Odometry => ensure!(
                wanted.offset == [0.0; 3],
                "odometry starts at the origin, so it takes no {}; leave that out",
                option("offset")
            ),
            Location::Unknown => {}
        }
        let own_classes = (!wanted.vote).then(|| sweep.labels.clone());
        let (name, misfits) = (arrival.name(), self.scene.fit().misfits());
        let finished = self.scene.push(sweep, Held { arrival, own_classes, shift })?;
        if self.scene.fit().is_astray() {
            account.first_misfit.get_or_insert_with(|| name.clone());
        }
        if self.scene.fit().misfits() > misfits {
            self.last_misfit = name;
        }
        self.refuse_misfit(false)?;
        let finished = self.ledger.release(finished)?;
        if self.lead_sweeps == TELLING_STEPS + 2 {
            self.ledger.account.refuse_unrelated(self.lead_sweeps - 1)?;
        }
        Ok(finished)
    }

    /// The sweeps that had not come back yet, and the rest.
    pub fn finish(self) -> Result<(Vec<Driven<T>>, DriveEnd)> {
        self.ledger.account.refuse_unclear_times(true)?;
        self.refuse_misfit(true)?;
        let Self { scene, locator, lead_sweeps, mut ledger, .. } = self;
        let ending = scene.finish()?;
        let sweeps = ledger.release(ending.sweeps)?;
        let Ledger { mut account, wanted, review, reviewed, .. } = ledger;
        if lead_sweeps < TELLING_STEPS + 2 {
            account.refuse_unrelated(lead_sweeps.saturating_sub(1))?;
        }
        account.poses = locator.words();
        ensure!(
            account.sweeps == 0 || !account.parts.is_empty(),
            "no sweep has a pose {}; give their poses with {}",
            account.poses,
            option("poses")
        );
        account.objects = (wanted.objects || wanted.instances).then_some(ending.objects);
        let ranked = |(rank, index): (u64, usize)| [&[rank.into()], &reviewed[index][..]].concat();
        let review = (1..).zip(review.ranking()).map(ranked).collect();
        Ok((sweeps, DriveEnd { account, map: ending.map, review }))
    }

    fn refuse_misfit(&self, is_end: bool) -> Result<()> {
        let Some(misfit) = self.scene.fit().refusal(is_end) else { return Ok(()) };
        let (fault, remedy) = match misfit.only_blurs() {
            true => ("would blur the map", format!("truer poses, a wider {}", option("voxel"))),
            false => {
                ("do not fit the sweeps", "the poses of the clouds' own frame, in metres".into())
            }
        };
        bail!(
            "the poses {} {fault}: up to {}, {misfit}; give {remedy}, or {}",
            self.locator.words(),
            self.last_misfit,
            option_with("poses", "odometry")
        )
    }

    /// How many sweeps it must have, if each has a pose of its own.
    pub fn listed_poses(&self) -> Option<usize> {
        self.locator.listed()
    }

    pub(crate) fn lead_sweeps(&self) -> u64 {
        self.lead_sweeps
    }
}

impl Ledger {
    fn release<T>(&mut self, sweeps: Vec<Finished<Held<T>>>) -> Result<Vec<Driven<T>>> {
        sweeps.into_iter().map(|finished| self.release_one(finished)).collect()
    }

    fn release_one<T>(&mut self, finished: Finished<Held<T>>) -> Result<Driven<T>> {
        if !finished.sweep.points.is_empty() {
            self.account.count(&finished, &finished.tag.arrival.name());
            if self.wanted.review {
                self.review.add(&finished);
                self.reviewed.push(review_row(&finished.tag.arrival, &finished));
            }
        }
        let Finished { tag, sweep, mut instances, mut objects, pose, part, stamp, .. } = finished;
        let Held { mut arrival, own_classes, shift } = tag;
        // Objects come from the voted labels, which these may not be.
        for (id, &class) in instances.iter_mut().zip(own_classes.iter().flatten()) {
            *id *= u32::from(self.kinds.of(class).is_movable());
        }
        let voted = self.wanted.vote.then_some(&sweep);
        let ids = self.wanted.instances.then_some(&instances[..]);
        arrival.labels.update(voted, ids, &self.settings[arrival.sensor])?;
        objects.iter_mut().for_each(|object| object.in_sweep = shift * object.in_sweep);
        let origin = shift.apply(sweep.origin.map(f64::from));
        let classes = own_classes.unwrap_or(sweep.labels);
        let pose = pose.map(|pose| pose * shift.inverse());
        Ok(Driven { arrival, classes, instances, objects, pose, origin, part, stamp_ns: stamp })
    }
}
