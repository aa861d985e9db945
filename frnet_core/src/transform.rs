//! Rigid transforms between named frames, and the box that removes the vehicle's own points.

use nalgebra::UnitQuaternion;

use crate::frames::isometry;
use crate::{Point, Pose, Result, StampedTransform, TransformBuffer, Transforms};

/// The rows of `[R | t]`, rounded to fp32 as Autoware rounds them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Transform(pub [[f32; 4]; 3]);

impl Transform {
    pub const IDENTITY: Self =
        Self([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]]);

    /// From metres and a quaternion (x, y, z, w).
    pub fn from_quaternion(translation: [f64; 3], rotation: [f64; 4]) -> Result<Self> {
        isometry(translation, rotation).map(|isometry| Pose::from_isometry(isometry).into())
    }

    /// From metres, and roll, pitch and yaw in radians about the fixed axes, as in URDF.
    pub fn from_euler(translation: [f64; 3], [roll, pitch, yaw]: [f64; 3]) -> Result<Self> {
        let rotation = UnitQuaternion::from_euler_angles(roll, pitch, yaw);
        Self::from_quaternion(translation, rotation.coords.into())
    }

    #[inline(always)]
    pub(crate) fn apply(&self, &[x, y, z, _]: &Point) -> [f32; 3] {
        let axis = |[a, b, c, t]: [f32; 4]| ((a * x + b * y) + c * z) + t;
        [axis(self.0[0]), axis(self.0[1]), axis(self.0[2])]
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CropBox {
    pub min: [f32; 3],
    pub max: [f32; 3],
}

impl CropBox {
    /// Points on a face are outside.
    #[inline(always)]
    pub(crate) fn contains(&self, point: [f32; 3]) -> bool {
        let within = |axis: usize| (self.min[axis] < point[axis]) & (point[axis] < self.max[axis]);
        within(0) & within(1) & within(2)
    }
}

/// The latest transform from each frame into its parent. [`TransformBuffer`] also knows their times.
#[derive(Debug, Clone, Default)]
pub struct TransformTree {
    buffer: TransformBuffer,
}

impl TransformTree {
    /// Records the pose of `child` in `parent`: metres, and a quaternion (x, y, z, w).
    pub fn set(
        &mut self,
        parent: &str,
        child: &str,
        translation: [f64; 3],
        rotation: [f64; 4],
    ) -> Result<()> {
        let transform = StampedTransform { parent, child, stamp_ns: None, translation, rotation };
        self.buffer.insert_normalised(&transform)
    }

    /// The transform that takes points in `from` into `to`, if a chain joins them.
    pub fn lookup(&self, from: &str, to: &str) -> Option<Transform> {
        self.buffer.latest(from, to).map(Transform::from)
    }
}
