//! Finds the transforms that one cloud needs.

use super::{FrameKind, MissingTransform, Mount, Pose, TransformBuffer, Transforms, Wanted, bare};
use crate::wording::setting;
use crate::{Error, Transform};

/// Whether the network gets an upright view from the model's height.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// If the sensor stands otherwise than those that the model was trained on.
    Auto,
    Always,
    Never,
}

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
    pub level: Level,
    pub model_height: f64,
    pub trained_tilt_deg: f64,
    pub trained_heights: [f64; 2],
    pub unit_scale: f64,
    /// Whether `unit_scale` is set, and so is not to be found.
    pub(crate) states_unit: bool,
    pub check_pose: bool,
    /// Whether the crop box is on, and so needs the vehicle's frame.
    pub(crate) crops: bool,
}

/// What a file says of its points as a whole. None of it has been applied to them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stated {
    /// A PCD's `VIEWPOINT`, unless it is the origin. Some programs write it beside points in the
    /// sensor's frame and others beside points in the world's, so only the points can confirm it.
    pub viewpoint: Option<Pose>,
    /// The metres in a unit, by a LAS file's coordinate system or a text's header.
    pub unit: Option<f64>,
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
    /// Why `to_vehicle` is not that at the stamp.
    missing_vehicle: Option<MissingTransform>,
    crops: bool,
    /// What the stream would take if it came, in place of what the points show.
    awaited: Option<MissingTransform>,
    /// How the transforms contradict each other on the cloud's frame, if they do.
    dispute: Option<String>,
    /// `None` for a cloud with no header.
    pub(crate) frame_id: Option<String>,
    pub(crate) frame_kind: FrameKind,
    pub(crate) stamp_ns: i64,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) stated: Stated,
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
        self.missing_vehicle.as_ref().filter(|_| self.crops)
    }

    /// A transform that is missing, and would place the cloud better.
    pub fn awaited(&self) -> Option<&MissingTransform> {
        self.awaited.as_ref()
    }

    /// Adds what the cloud's file says.
    #[must_use]
    pub fn with_stated(self, stated: Stated) -> Self {
        Self { stated, ..self }
    }

    pub(crate) fn to_vehicle_at_stamp(&self) -> Option<Pose> {
        self.to_vehicle.filter(|_| self.missing_vehicle.is_none())
    }
}

impl Frames {
    /// Looks up what a cloud in `frame_id` needs, and every frame at which its sensor may be. A
    /// [`Preprocessor`](crate::Preprocessor::place) that has settled looks up less.
    pub fn place(
        &self,
        transforms: &dyn Transforms,
        frame_id: &str,
        stamp_ns: i64,
    ) -> Result<Placement, MissingTransform> {
        self.place_with(transforms, frame_id, stamp_ns, Wanted::All)
    }

    pub(crate) fn place_with(
        &self,
        transforms: &dyn Transforms,
        frame_id: &str,
        stamp_ns: i64,
        wanted: Wanted,
    ) -> Result<Placement, MissingTransform> {
        let pose_in = |frame| self.pose_in(frame, transforms, frame_id, stamp_ns);
        let moved_output =
            self.output_frame.as_deref().filter(|&name| bare(name) != bare(frame_id));
        let mut placement = Placement {
            to_sensor: self.to_sensor(transforms, frame_id, stamp_ns)?,
            to_output: moved_output.map(pose_in).transpose()?,
            is_complete: true,
            crops: self.crops,
            frame_id: Some(frame_id.into()),
            frame_kind: FrameKind::of(frame_id, &self.vehicle_frame),
            stamp_ns,
            dispute: transforms.dispute().filter(|_| self.extrinsics.is_none()),
            ..Placement::default()
        };
        let levels = self.level == Level::Always;
        if levels || self.crops || self.check_pose {
            match pose_in(&self.vehicle_frame) {
                Ok(pose) => placement.to_vehicle = Some(pose),
                // With no transform at all, the ground in the cloud serves.
                Err(missing) if levels && (missing.is_connected() || !self.check_pose) => {
                    return Err(missing);
                }
                Err(missing) => {
                    placement.to_vehicle = self.latest_to_vehicle(transforms, frame_id, &placement);
                    let is_awaited = wanted == Wanted::Vehicle || levels && wanted == Wanted::All;
                    placement.awaited = is_awaited.then(|| missing.clone());
                    placement.missing_vehicle = Some(missing);
                }
            }
        }
        let mount = |name: &str| {
            transforms
                .at(frame_id, name, stamp_ns)
                .map(|to_frame| Mount { name: name.into(), to_frame })
        };
        match wanted {
            _ if !self.check_pose || self.states_origin() => {}
            Wanted::Nothing | Wanted::Vehicle => {}
            Wanted::Frame(name) => match mount(name) {
                Ok(mount) => placement.mounts.push(mount),
                Err(missing) => placement.awaited = Some(missing),
            },
            Wanted::All => {
                let kind = |name: &str| FrameKind::of(name, &self.vehicle_frame);
                let may_be_sensor = |name: &&String| {
                    *name != bare(frame_id)
                        && matches!(kind(name), FrameKind::Mounted | FrameKind::Unknown)
                };
                for found in
                    transforms.frames().iter().filter(may_be_sensor).map(|name| mount(name))
                {
                    match found {
                        Ok(mount) => placement.mounts.push(mount),
                        Err(missing)
                            if missing.is_connected()
                                && placement.frame_kind == FrameKind::World =>
                        {
                            placement.awaited = Some(missing);
                        }
                        Err(_) => {}
                    }
                }
            }
        }
        Ok(placement)
    }

    /// Whether the parameters say where the sensor is in the cloud's frame.
    pub(crate) fn states_origin(&self) -> bool {
        self.sensor_frame.is_some() || self.sensor_pose.is_some()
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
        if let Some(dispute) = placement.dispute {
            return Err(Error::Placement(dispute));
        }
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
}
