//! What the names of frames say, and the frames at which a cloud's sensor may be.

use nalgebra::Vector3;

use super::Pose;

/// By REP 105, and common use.
const VEHICLE_FRAMES: [&str; 2] = ["base_link", "base_footprint"];
/// Also as a word of a name, since odometry packages use such as `odom_combined` and `odom_lidar`.
const WORLD_FRAMES: [&str; 5] = ["map", "odom", "world", "earth", "camera_init"];
/// Parts of the names that drivers and vehicles give to a LiDAR's frame.
#[rustfmt::skip]
const LIDAR_NAMES: [&str; 12] = [
    "lidar", "laser", "velo", "hesai", "pandar", "ouster", "os_sensor", "os1", "livox", "robosense",
    "seyond", "innov",
];
/// Likewise for a depth camera's.
const CAMERA_NAMES: [&str; 6] = ["camera", "depth", "optical", "kinect", "realsense", "rgbd"];

/// Whether the frame has a camera's name, and no LiDAR's.
pub(crate) fn is_camera(frame: &str) -> bool {
    let name = frame.rsplit('/').next().unwrap_or_default().to_lowercase();
    FrameKind::of(frame, "") == FrameKind::Unknown
        && CAMERA_NAMES.iter().any(|part| name.contains(part))
}

/// ROS 1 frames often begin with a slash, which TF ignores.
pub(crate) fn bare(frame: &str) -> &str {
    frame.trim_start_matches('/')
}

/// What is known of a cloud's frame without looking at its points.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum FrameKind {
    Vehicle,
    World,
    /// It has a LiDAR's name.
    Mounted,
    #[default]
    Unknown,
}

impl FrameKind {
    pub(crate) fn of(frame: &str, vehicle_frame: &str) -> Self {
        let name = bare(frame).rsplit('/').next().unwrap_or_default().to_lowercase();
        if name.split('_').chain([&*name]).any(|word| WORLD_FRAMES.contains(&word)) {
            Self::World
        } else if VEHICLE_FRAMES.contains(&&*name) || bare(frame) == bare(vehicle_frame) {
            Self::Vehicle
        } else if LIDAR_NAMES.iter().any(|part| name.contains(part)) {
            Self::Mounted
        } else {
            Self::Unknown
        }
    }
}

/// The frames that a stream needs for a sweep, besides those that the parameters name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted<'a> {
    Nothing,
    Vehicle,
    Frame(&'a str),
    /// Any at which the sensor may be.
    All,
}

/// A frame that is neither the vehicle's nor a world's.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Mount {
    pub name: String,
    /// From the cloud, in metres.
    pub to_frame: Pose,
}

impl Mount {
    pub fn is_lidar(&self) -> bool {
        FrameKind::of(&self.name, "") == FrameKind::Mounted
    }

    /// Whether a 2D scanner's frame would have this name, as `laser` and `base_laser` by convention.
    pub fn may_be_2d(&self) -> bool {
        let name = self.name.rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_3d = |part: &&str| *part != "laser" && name.contains(part);
        name.contains("2d")
            || name.contains("rplidar")
            || !LIDAR_NAMES.iter().chain(&["3d"]).any(is_3d)
    }

    /// In the cloud's frame, in metres.
    pub fn position(&self) -> Vector3<f64> {
        self.to_frame.inverse().position().into()
    }
}
