//! Rigid transforms between named frames, and the box that removes the vehicle's own points.

use std::collections::HashMap;

use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion};

use crate::{Error, Point, Result};

/// The rows of `[R | t]`, rounded to fp32 as Autoware rounds them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Transform(pub [[f32; 4]; 3]);

impl Transform {
    pub const IDENTITY: Self =
        Self([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]]);

    /// From metres and a quaternion (x, y, z, w).
    pub fn from_quaternion(translation: [f64; 3], rotation: [f64; 4]) -> Result<Self> {
        isometry(translation, rotation).map(Self::rounded)
    }

    /// From metres, and roll, pitch and yaw in radians about the fixed axes, as in URDF.
    pub fn from_euler(translation: [f64; 3], [roll, pitch, yaw]: [f64; 3]) -> Result<Self> {
        let rotation = UnitQuaternion::from_euler_angles(roll, pitch, yaw);
        Self::from_quaternion(translation, rotation.coords.into())
    }

    fn rounded(isometry: Isometry3<f64>) -> Self {
        let matrix = isometry.to_matrix();
        Self([0, 1, 2].map(|row| [0, 1, 2, 3].map(|column| matrix[(row, column)] as f32)))
    }

    #[inline(always)]
    pub(crate) fn apply(&self, &[x, y, z, _]: &Point) -> [f32; 3] {
        let axis = |[a, b, c, t]: [f32; 4]| ((a * x + b * y) + c * z) + t;
        [axis(self.0[0]), axis(self.0[1]), axis(self.0[2])]
    }
}

fn isometry(translation: [f64; 3], [x, y, z, w]: [f64; 4]) -> Result<Isometry3<f64>> {
    let quaternion = Quaternion::new(w, x, y, z);
    let finite = translation.iter().all(|v| v.is_finite()) && quaternion.norm().is_finite();
    match UnitQuaternion::try_new(quaternion, 1e-6) {
        Some(rotation) if finite => {
            Ok(Isometry3::from_parts(Translation3::from(translation), rotation))
        }
        _ => Err(Error::Parameter(format!(
            "translation {translation:?} with rotation {:?} is not a transform; give finite \
             numbers and a unit quaternion",
            [x, y, z, w]
        ))),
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

/// The latest transform from each frame into its parent, as TF reports them.
#[derive(Debug, Clone, Default)]
pub struct TransformTree {
    parents: HashMap<String, (String, Isometry3<f64>)>,
}

/// ROS 1 frames often begin with a slash, which TF ignores.
fn bare(frame: &str) -> &str {
    frame.trim_start_matches('/')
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
        let pose = isometry(translation, rotation)?;
        self.parents.insert(bare(child).to_owned(), (bare(parent).to_owned(), pose));
        Ok(())
    }

    /// The transform that takes points in `from` into `to`, if a chain joins them.
    pub fn lookup(&self, from: &str, to: &str) -> Option<Transform> {
        let targets: HashMap<_, _> = self.ancestors(to).collect();
        self.ancestors(from).find_map(|(frame, source)| {
            Some(Transform::rounded(targets.get(frame)?.inverse() * source))
        })
    }

    /// `frame` and those above it, each with the transform from `frame` into it.
    fn ancestors<'a>(&'a self, frame: &'a str) -> impl Iterator<Item = (&'a str, Isometry3<f64>)> {
        let first = (bare(frame), Isometry3::identity());
        let chain = std::iter::successors(Some(first), |(frame, so_far)| {
            self.parents.get(*frame).map(|(parent, pose)| (parent.as_str(), pose * so_far))
        });
        // A faulty publisher can close a loop.
        let mut seen = std::collections::HashSet::new();
        chain.take_while(move |(frame, _)| seen.insert(*frame))
    }
}
