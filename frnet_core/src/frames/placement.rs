//! Finds the transforms that one cloud needs.

use super::{MissingTransform, Pose, TransformBuffer, Transforms, bare};
use crate::wording::setting;
use crate::{Error, Transform};

/// By REP 105, and common use.
const VEHICLE_FRAMES: [&str; 2] = ["base_link", "base_footprint"];
const WORLD_FRAMES: [&str; 4] = ["map", "odom", "world", "earth"];

/// How a sensor's clouds lie to the sensor, the vehicle and the outputs. Each field is the
/// parameter of its name.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Frames {
    /// The frame of the crop box, whose plane z = 0 is the ground.
    pub vehicle_frame: String,
    pub sensor_frame: Option<String>,
    pub output_frame: Option<String>,
    /// The sensor's pose in the cloud's frame, instead of `sensor_frame`'s transform.
    pub sensor_pose: Option<Pose>,
    /// The sensor's pose in the vehicle's frame, instead of its transform.
    pub extrinsics: Option<Pose>,
    pub level: bool,
    pub model_height: f64,
    pub unit_scale: f64,
    pub check_pose: bool,
    /// Whether the crop box is on, and so needs the vehicle's frame.
    pub(crate) crops: bool,
}

/// Where one cloud was at its stamp. [`Frames::place`] finds it. An `Option<&Transform>` into the
/// vehicle's frame converts into one. That, or `None`, is enough for a cloud with no header, whose
/// poses are `extrinsics` and `sensor_pose`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Placement {
    /// Each takes the cloud's points, in metres, into that frame.
    pub(crate) to_vehicle: Option<Pose>,
    pub(crate) to_sensor: Option<Pose>,
    pub(crate) to_output: Option<Pose>,
    /// Whether the three were looked up, so that an absent one was not needed.
    is_complete: bool,
    /// The cloud's frame, if its name says that it is no sensor's.
    pub(crate) suspect_frame: Option<SuspectFrame>,
    missing_for_box: Option<MissingTransform>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum SuspectFrame {
    /// People also give these names to a sensor's own cloud, to do without TF.
    ByName(String),
    /// A world frame in which TF has the vehicle move, or a vehicle's frame that is levelled.
    Certainly(String),
}

impl From<Option<&Transform>> for Placement {
    fn from(to_vehicle: Option<&Transform>) -> Self {
        Self { to_vehicle: to_vehicle.map(|&transform| transform.into()), ..Self::default() }
    }
}

impl Placement {
    /// Why the crop box has no transform at the stamp. If the frames are connected it takes the
    /// latest one, and otherwise the cloud stays uncropped.
    pub fn missing_for_box(&self) -> Option<&MissingTransform> {
        self.missing_for_box.as_ref()
    }
}

impl Frames {
    /// Looks up what a cloud in `frame_id` needs.
    pub fn place(
        &self,
        transforms: &dyn Transforms,
        frame_id: &str,
        stamp_ns: i64,
    ) -> Result<Placement, MissingTransform> {
        let pose_in = |frame| self.pose_in(frame, transforms, frame_id, stamp_ns);
        let moved_output =
            self.output_frame.as_deref().filter(|&name| bare(name) != bare(frame_id));
        let mut placement = Placement {
            to_sensor: self.to_sensor(transforms, frame_id, stamp_ns)?,
            to_output: moved_output.map(pose_in).transpose()?,
            is_complete: true,
            ..Placement::default()
        };
        if self.level || self.crops || self.check_pose {
            match pose_in(&self.vehicle_frame) {
                Ok(pose) => placement.to_vehicle = Some(pose),
                Err(missing) if self.level => return Err(missing),
                Err(missing) => {
                    placement.to_vehicle = self.latest_to_vehicle(transforms, frame_id, &placement);
                    placement.missing_for_box = self.crops.then_some(missing);
                }
            }
        }
        placement.suspect_frame = self.suspect(frame_id, &placement);
        Ok(placement)
    }

    /// The transform that takes a cloud in `frame_id`, in metres, into `frame`. The poses that are
    /// set here count before `transforms`.
    pub fn pose_in(
        &self,
        frame: &str,
        transforms: &dyn Transforms,
        frame_id: &str,
        stamp_ns: i64,
    ) -> Result<Pose, MissingTransform> {
        let is = |other: &str| bare(frame) == bare(other);
        if let Some(pose) =
            self.sensor_pose.filter(|_| self.sensor_frame.as_deref().is_some_and(is))
        {
            return Ok(pose.inverse());
        }
        let direct = || transforms.at(frame_id, frame, stamp_ns);
        let Some(extrinsics) = &self.extrinsics else { return direct() };
        if !is(&self.vehicle_frame)
            && (is(frame_id) || self.sensor_frame.as_deref().is_some_and(is))
        {
            return direct();
        }
        let to_sensor = self.to_sensor(transforms, frame_id, stamp_ns)?;
        let to_vehicle = to_sensor.map_or(*extrinsics, |pose| pose.then(extrinsics));
        match transforms.at(&self.vehicle_frame, frame, stamp_ns) {
            Ok(onward) => Ok(to_vehicle.then(&onward)),
            Err(missing) => direct().or(Err(missing)),
        }
    }

    /// Adds the poses that are set here to a placement that was not looked up. Such a one must not
    /// stand in for one that needs TF.
    pub(crate) fn complete(&self, mut placement: Placement) -> Result<Placement, Error> {
        if placement.is_complete {
            return Ok(placement);
        }
        let lacks = |what: &str, remedy: &str| {
            Error::Parameter(format!(
                "{what} needs a transform, and this cloud comes with none; {remedy}"
            ))
        };
        if self.sensor_frame.is_some() && self.sensor_pose.is_none() {
            return Err(lacks("sensor_frame", &format!("give {} instead", setting("sensor_pose"))));
        }
        let given = |frame| self.pose_in(frame, &TransformBuffer::default(), "", 0).ok();
        placement.to_sensor = self.sensor_pose.map(|pose| pose.inverse());
        placement.to_vehicle = placement.to_vehicle.or_else(|| given(&self.vehicle_frame));
        if let Some(frame) = &self.output_frame {
            let is_vehicle = bare(frame) == bare(&self.vehicle_frame);
            placement.to_output = if is_vehicle { placement.to_vehicle } else { given(frame) };
            if placement.to_output.is_none() {
                let remedy =
                    format!("give {}, and name `{}`", setting("extrinsics"), self.vehicle_frame);
                return Err(lacks("output_frame", &remedy));
            }
        }
        Ok(placement)
    }

    /// `None` if the cloud is in the sensor's frame.
    fn to_sensor(
        &self,
        transforms: &dyn Transforms,
        frame_id: &str,
        stamp_ns: i64,
    ) -> Result<Option<Pose>, MissingTransform> {
        if let Some(pose) = self.sensor_pose {
            return Ok(Some(pose.inverse()));
        }
        let other = self.sensor_frame.as_deref().filter(|&name| bare(name) != bare(frame_id));
        other.map(|sensor| transforms.at(frame_id, sensor, stamp_ns)).transpose()
    }

    /// By way of the sensor, if that is placed, so that the box stays with the vehicle as it was at
    /// the stamp.
    fn latest_to_vehicle(
        &self,
        transforms: &dyn Transforms,
        frame_id: &str,
        placement: &Placement,
    ) -> Option<Pose> {
        let latest = |frame| transforms.latest(frame, &self.vehicle_frame);
        let sensor = self.sensor_frame.as_deref().zip(placement.to_sensor);
        let through_sensor = sensor.and_then(|(frame, pose)| Some(pose.then(&latest(frame)?)));
        through_sensor.or_else(|| latest(frame_id))
    }

    fn suspect(&self, frame_id: &str, placement: &Placement) -> Option<SuspectFrame> {
        if self.sensor_frame.is_some() || self.sensor_pose.is_some() {
            return None;
        }
        let name = bare(frame_id);
        let last_part = name.rsplit('/').next().unwrap_or(name);
        let is_world = WORLD_FRAMES.contains(&last_part);
        let vehicle_moves_in_it = placement.to_vehicle.is_some()
            && self.extrinsics.is_none()
            && name != bare(&self.vehicle_frame);
        let is_vehicle = VEHICLE_FRAMES.contains(&last_part);
        // Levelling puts the ground where it belongs, but the view is from the wrong place.
        let hides_the_sign = self.level && self.extrinsics.is_none();
        if is_world && vehicle_moves_in_it || is_vehicle && hides_the_sign {
            return Some(SuspectFrame::Certainly(name.into()));
        }
        (is_world || is_vehicle).then(|| SuspectFrame::ByName(name.into()))
    }
}
