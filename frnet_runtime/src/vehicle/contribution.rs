//! What one sensor gives to the merged clouds, and what several make together.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use frnet_core::{
    Cloud, Frames, MergedPoints, MissingTransform, Parameters, Pose, Result, Segmentation,
    Transforms,
};

/// Frames that stand still, the smoothest first.
const FIXED_FRAMES: [&str; 3] = ["odom", "map", "world"];
/// How far the vehicle's motion is carried on beyond TF: a period of LiDAR odometry, and its delay.
const REACH_NS: i64 = 150_000_000;

/// The parameters `merge.*`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MergeSettings {
    pub frame: String,
    pub window: Duration,
    pub timeout: Duration,
    /// Once named or found it stays, since poses in two frames cannot be compared.
    fixed_frame: Arc<OnceLock<String>>,
    is_named: bool,
    has_several_sensors: bool,
}

impl MergeSettings {
    /// The parameters' ranges are checked when their sensors are opened.
    pub fn new(parameters: &Parameters, sensors: usize) -> Self {
        let duration = |ms: f64| Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default();
        let named = parameters.merge_fixed_frame.clone();
        Self {
            frame: parameters.merge_frame.clone(),
            window: duration(parameters.merge_window_ms),
            timeout: duration(parameters.merge_timeout_ms),
            is_named: named.is_some(),
            fixed_frame: Arc::new(named.map(OnceLock::from).unwrap_or_default()),
            has_several_sensors: sensors > 1,
        }
    }

    fn fixed_frame(&self, transforms: &dyn Transforms) -> Option<&String> {
        self.fixed_frame.get().or_else(|| {
            let is_joined = |fixed: &&str| transforms.latest(&self.frame, fixed).is_some();
            let found = FIXED_FRAMES.into_iter().find(is_joined)?;
            Some(self.fixed_frame.get_or_init(|| found.into()))
        })
    }

    /// Nobody has asked to wait for a frame that was only found, so TF's last motion goes on.
    fn vehicle_in(
        &self,
        fixed: &str,
        transforms: &dyn Transforms,
        stamp_ns: i64,
    ) -> Result<Pose, MissingTransform> {
        let at = |offset_ns| transforms.at(&self.frame, fixed, stamp_ns.saturating_add(offset_ns));
        let carried_on = |step_ns| {
            let (near, far) = (at(step_ns).ok()?, at(2 * step_ns).ok()?);
            Some(near.then(&far.inverse()).then(&near))
        };
        let mut steps = [-REACH_NS, REACH_NS].into_iter().filter(|_| !self.is_named);
        at(0).or_else(|missing| steps.find_map(carried_on).ok_or(missing))
    }

    /// Looks up where a sensor's cloud lies in the merged clouds.
    pub fn place(
        &self,
        frames: &Frames,
        transforms: &dyn Transforms,
        frame_id: &str,
        stamp_ns: i64,
    ) -> Result<MergePlacement, MissingTransform> {
        let fixed = self.has_several_sensors.then(|| self.fixed_frame(transforms)).flatten();
        Ok(MergePlacement {
            to_frame: frames.pose_in(&self.frame, transforms, frame_id, stamp_ns)?,
            vehicle: fixed.map(|fixed| self.vehicle_in(fixed, transforms, stamp_ns)),
        })
    }

    /// Gives a merged cloud another stamp, and moves it to where the vehicle was by then.
    pub(super) fn restamp(&self, merged: &mut Merged, stamp_ns: i64, transforms: &dyn Transforms) {
        let own_ns = std::mem::replace(&mut merged.stamp_ns, stamp_ns);
        let Some(fixed) = self.fixed_frame(transforms).filter(|_| own_ns != stamp_ns) else {
            return;
        };
        let vehicle_at = |stamp_ns| self.vehicle_in(fixed, transforms, stamp_ns);
        match vehicle_at(own_ns).and_then(|own| Ok(own.then(&vehicle_at(stamp_ns)?.inverse()))) {
            Ok(motion) => merged.points.move_by(&motion),
            Err(missing) => merged.missing_motion = Some(missing),
        }
    }
}

/// The pose of `merge.frame` in `merge.fixed_frame` at a cloud's stamp, if there is a fixed frame.
type VehiclePose = Option<Result<Pose, MissingTransform>>;

/// Where one cloud lies in the merged clouds. Made by [`MergeSettings::place`].
#[derive(Debug, Clone, PartialEq)]
pub struct MergePlacement {
    to_frame: Pose,
    vehicle: VehiclePose,
}

impl MergePlacement {
    /// Why the vehicle's motion cannot be removed. The cloud is merged all the same.
    pub fn missing_motion(&self) -> Option<&MissingTransform> {
        self.vehicle.as_ref()?.as_ref().err()
    }

    /// `input` must be the cloud that was placed and labelled.
    pub fn contribution(self, input: &Cloud, result: &Segmentation) -> Result<Contribution> {
        Ok(Contribution {
            points: result.points_to_merge(input, &self.to_frame)?,
            vehicle: self.vehicle,
            is_blind: result.sources().is_empty(),
            received: None,
        })
    }
}

/// One labelled cloud, in the merged clouds' frame.
#[derive(Debug, Clone, Default)]
pub struct Contribution {
    points: MergedPoints,
    vehicle: VehiclePose,
    /// A cloud without points does not show that the way is clear.
    pub(super) is_blind: bool,
    received: Option<Duration>,
}

impl Contribution {
    /// For a cloud that was already waiting before the merger heard of it, on the merger's clock.
    pub fn received_at(self, time: Duration) -> Self {
        Self { received: Some(time), ..self }
    }
}

/// A sensor that a merged cloud lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingSensor {
    /// Its place among the vehicle's sensors.
    pub sensor: usize,
    pub reason: String,
}

/// Why a merged cloud is of no use to a program that pairs it with the leader's latest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeaderFault {
    /// The leader's cloud of the next period came first.
    Late,
    /// None of the leader's stamps is near its own, which it therefore keeps.
    Unmatched,
}

/// The clouds of one moment.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Merged {
    /// The earliest of their stamps, so that the cloud never looks fresher than it is, or else the
    /// one that it [follows](super::LiveVehicle::follow).
    pub stamp_ns: i64,
    /// The `now` at which the first of them arrived, or [was received](Contribution::received_at).
    pub first_arrival: Duration,
    /// Sensor by sensor, in `merge.frame`.
    pub points: MergedPoints,
    pub missing: Vec<MissingSensor>,
    /// Why the vehicle's motion is still in it, although there is a fixed frame.
    pub missing_motion: Option<MissingTransform>,
    /// Whether the one before had the same stamp, as when every driver repeats its last cloud.
    pub repeats_stamp: bool,
    /// How it fails to keep step with the clouds that it [follows](super::LiveVehicle::follow).
    pub leader_fault: Option<LeaderFault>,
}

impl Merged {
    /// What to tell the user of [`Merged::repeats_stamp`].
    pub const REPEATED_STAMP: &str =
        "the clouds' stamps stand still; check the drivers and their clock";

    /// From contributions with their stamps. `None` if there are none.
    pub(super) fn new(
        parts: Vec<(i64, Contribution)>,
        missing: Vec<MissingSensor>,
        opened: Duration,
    ) -> Option<Self> {
        let (stamp_ns, earliest) = parts.iter().min_by_key(|(stamp_ns, _)| stamp_ns)?;
        let reference = earliest.vehicle.clone();
        let receipts = parts.iter().filter_map(|(_, part)| part.received);
        let first_arrival = receipts.fold(opened, Duration::min);
        let mut merged = Self { stamp_ns: *stamp_ns, first_arrival, missing, ..Self::default() };
        for (stamp_ns, Contribution { points, vehicle, .. }) in parts {
            let poses = vehicle.zip(reference.clone()).filter(|_| stamp_ns != merged.stamp_ns);
            let motion = poses.map(|(own, reference)| Ok(own?.then(&reference?.inverse())));
            let motion = motion.transpose().unwrap_or_else(|missing| {
                merged.missing_motion = Some(missing);
                None
            });
            merged.points.append(points, motion.as_ref());
        }
        Some(merged)
    }
}
