//! Why a cloud cannot be put right, and what to do about it.

use crate::Error;
use crate::finder::{NoSweep, UnclearUnit};
use crate::wording::setting;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Unplaceable {
    Damaged(Error),
    NoSweep(NoSweep),
    Unit(UnclearUnit),
    /// It has no rings, and is in a vehicle's or a world frame.
    OriginUnknown,
    /// Its float32 coordinates are this far from their frame's origin.
    Rounded(f64),
    /// It has too few points to examine, and they lie this far away.
    OutOfRange(f64),
    /// `extrinsics` is given, but the cloud is not in the sensor's frame.
    NotAtExtrinsics([f64; 3]),
    /// `level` is set, and nothing shows which way is up.
    NoGround,
    Unsteady,
}

impl From<Error> for Unplaceable {
    fn from(error: Error) -> Self {
        Self::Damaged(error)
    }
}

impl From<NoSweep> for Unplaceable {
    fn from(cause: NoSweep) -> Self {
        Self::NoSweep(cause)
    }
}

impl Unplaceable {
    pub fn into_error(self) -> Error {
        let [frame, pose, unit, extrinsics] =
            ["sensor_frame", "sensor_pose", "unit_scale", "extrinsics"].map(setting);
        let state_origin = format!("give the sensor's place as {frame} or {pose}");
        let one_at_a_time = "give each LiDAR's own topic or file, one sweep at a time";
        let message = match self {
            Self::Damaged(error) => return error,
            Self::NoSweep(NoSweep::Voxels(size)) => format!(
                "the cloud was thinned by voxels of {size} m, as a map is, and the labels would be \
                 wrong; give the sweep from before the voxel filter"
            ),
            Self::NoSweep(NoSweep::EvenlyThinned) => {
                "the cloud was thinned by voxels or by distance, since its points do not crowd near \
                 the sensor, and the labels would be wrong; give the sweep from before that filter"
                    .into()
            }
            Self::NoSweep(NoSweep::DepthCamera) => {
                "the cloud is a depth camera's, and not a LiDAR's sweep; give a LiDAR's".into()
            }
            Self::NoSweep(NoSweep::Flat) => {
                "the points lie in one plane, as a 2D scanner's do; give a 3D LiDAR's sweep".into()
            }
            Self::NoSweep(NoSweep::Merged) => format!(
                "the cloud is merged from several sensors or sweeps, since no one turn \
                 explains its points; {one_at_a_time}, or if it is one, {state_origin}"
            ),
            Self::NoSweep(NoSweep::TooDense) => format!(
                "the cloud is merged from several sensors or sweeps, since it has more points than \
                 a LiDAR gives in a turn; {one_at_a_time}, or if it is one, {state_origin}"
            ),
            Self::NoSweep(NoSweep::NoViewpoint) => format!(
                "the cloud has no rings and was not seen from its origin, as with a map, an object \
                 or merged sweeps; {one_at_a_time}, or if it is one, {state_origin}"
            ),
            Self::OriginUnknown => format!(
                "the cloud is in a vehicle's or a world frame, and has no rings that show where its \
                 sensor is; if it is merged, {one_at_a_time}, and otherwise publish the sensor's \
                 frame in TF with `lidar` in its name, or {state_origin}"
            ),
            Self::Unit(UnclearUnit::FeetOrMetres) => format!(
                "the cloud is either in feet, or from a sensor that is over 5 m high or of very long \
                 range; set {unit} to 0.3048 for feet, or to 1 for metres"
            ),
            Self::Unit(UnclearUnit::Reaching(reach)) => format!(
                "the ranges reach {reach:.2}, and their unit cannot be told; set {unit} to the \
                 metres in one unit, such as 0.01 for centimetres or 0.0254 for inches"
            ),
            Self::Rounded(away) => format!(
                "the cloud lies {:.0} km from its frame's origin, where float32 has rounded its \
                 rings away; give it in float64, or in a local frame, or {state_origin}",
                away / 1000.0
            ),
            Self::OutOfRange(range) => format!(
                "the points lie about {range:.0} m from the origin, beyond max_range, and are too \
                 few to place; set {unit}, or {state_origin}"
            ),
            Self::NotAtExtrinsics([x, y, z]) => format!(
                "{extrinsics} is for a cloud in its sensor's frame, but this one was seen from \
                 ({x:.1}, {y:.1}, {z:.1}) m; also give {pose}, which in the vehicle's frame is the same"
            ),
            Self::NoGround => format!(
                "level needs the ground in view, or the sensor's pose on the vehicle; give that in \
                 TF, or as {extrinsics}"
            ),
            Self::Unsteady => format!(
                "no three of the last ten sweeps agree on the sensor's tilt, height and scales; \
                 publish its pose in TF, or set {}",
                setting("intensity_scale")
            ),
        };
        Error::Placement(message)
    }
}
