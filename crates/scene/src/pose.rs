//! Rigid poses in fp64, and the motion between two of them.

use std::ops::Mul;

use nalgebra::{Isometry3, Matrix3, Quaternion, Rotation3, UnitQuaternion, Vector3};

pub(crate) type Vector = Vector3<f64>;

#[inline]
pub(crate) fn widen(point: [f32; 3]) -> Vector {
    Vector::new(point[0].into(), point[1].into(), point[2].into())
}

/// A point times the rows of a rotation.
#[inline(always)]
pub(crate) fn turned(rows: &[[f32; 3]; 3], [x, y, z]: [f32; 3]) -> [f32; 3] {
    let row = |at: usize| rows[at][0] * x + rows[at][1] * y + rows[at][2] * z;
    [row(0), row(1), row(2)]
}

/// The pose of one frame in another, which takes points from the first into the second.
/// `a * b` applies `b` first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pose(pub(crate) Isometry3<f64>);

impl Pose {
    /// Once round the Earth, which holds every map projection.
    const FARTHEST: f64 = 4e7;

    pub fn identity() -> Self {
        Self(Isometry3::identity())
    }

    /// From the rows of `[R | t]`. `None` unless they are a rotation and a place on Earth.
    pub fn from_rows(rows: [[f64; 4]; 3]) -> Option<Self> {
        let linear = Matrix3::from_fn(|row, column| rows[row][column]);
        let error = (linear * linear.transpose() - Matrix3::identity()).norm();
        if !(error < 0.03 && linear.determinant() > 0.0) {
            return None;
        }
        let turn = UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(linear));
        Self::from_parts(rows.map(|row| row[3]), turn.coords.into())
    }

    /// From a translation and a quaternion `[x, y, z, w]`, on the same terms.
    pub fn from_parts(translation: [f64; 3], quaternion: [f64; 4]) -> Option<Self> {
        let turn = Quaternion::from(quaternion);
        let is_near = translation.iter().all(|value| value.abs() <= Self::FARTHEST);
        (is_near && (turn.norm() - 1.0).abs() < 0.03).then(|| {
            Self(Isometry3::from_parts(translation.into(), UnitQuaternion::new_normalize(turn)))
        })
    }

    /// A translation alone. No point is usable beyond the Earth, so such a one moves nothing.
    pub fn shift(translation: [f64; 3]) -> Self {
        Self::from_parts(translation, [0.0, 0.0, 0.0, 1.0]).unwrap_or(Self::identity())
    }

    /// From a translation, and a rotation's axis times its angle.
    pub(crate) fn new(translation: Vector, turn: Vector) -> Self {
        Self(Isometry3::new(translation, turn))
    }

    /// The rows of `[R | t]`.
    pub fn rows(&self) -> [[f64; 4]; 3] {
        let (linear, shift) = (self.rotation(), self.position());
        [0, 1, 2].map(|row| [linear[(row, 0)], linear[(row, 1)], linear[(row, 2)], shift[row]])
    }

    pub fn translation(&self) -> [f64; 3] {
        self.position().into()
    }

    /// `[x, y, z, w]`
    pub fn quaternion(&self) -> [f64; 4] {
        self.0.rotation.coords.into()
    }

    /// The heading of the x axis about z, in radians.
    pub fn yaw(&self) -> f64 {
        let forward = self.0.rotation * Vector::x();
        forward.y.atan2(forward.x)
    }

    /// How many metres it moves the origin.
    pub(crate) fn metres(&self) -> f64 {
        self.position().norm()
    }

    /// The angle of its rotation.
    pub(crate) fn radians(&self) -> f64 {
        self.0.rotation.angle()
    }

    pub fn apply(&self, point: [f64; 3]) -> [f64; 3] {
        self.place(point.into()).into()
    }

    /// Applies the rotation alone, as a velocity needs.
    pub fn rotate(&self, direction: [f64; 3]) -> [f64; 3] {
        (self.0.rotation * Vector::from(direction)).into()
    }

    #[must_use]
    pub fn inverse(&self) -> Self {
        Self(self.0.inverse())
    }

    /// The pose at `share` of the way to `next`, as TF interpolates. Beyond 0 to 1 it extrapolates.
    #[must_use]
    pub fn towards(&self, next: &Self, share: f64) -> Self {
        *self * Velocity::between(self, next, 1.0).over(share)
    }

    pub(crate) fn position(&self) -> Vector {
        self.0.translation.vector
    }

    pub(crate) fn rotation(&self) -> Matrix3<f64> {
        self.0.rotation.to_rotation_matrix().into_inner()
    }

    /// The rows of the rotation, for [`turned`].
    pub(crate) fn turn(&self) -> [[f32; 3]; 3] {
        self.rotation().transpose().cast().into()
    }

    pub(crate) fn place(&self, point: Vector) -> Vector {
        self.0.rotation * point + self.position()
    }
}

impl Mul for Pose {
    type Output = Self;

    fn mul(self, first: Self) -> Self {
        let mut product = self.0 * first.0;
        product.rotation.renormalize_fast();
        Self(product)
    }
}

/// How a frame moves, along its own axes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Velocity {
    /// In metres a second.
    pub linear: [f64; 3],
    /// In radians a second.
    pub angular: [f64; 3],
}

impl Velocity {
    /// No sweep lasts this many seconds, so a point with such a time is left where it is.
    pub(crate) const LONGEST_SWEEP: f32 = 1.0;

    pub fn between(earlier: &Pose, later: &Pose, seconds: f64) -> Self {
        let step = earlier.0.inv_mul(&later.0);
        Self {
            linear: (step.translation.vector / seconds).into(),
            angular: (step.rotation.scaled_axis() / seconds).into(),
        }
    }

    /// Where the frame will be after this long, seen from where it is.
    pub fn over(&self, seconds: f64) -> Pose {
        Pose::new(Vector::from(self.linear) * seconds, Vector::from(self.angular) * seconds)
    }

    /// Removes the motion within a sweep. Each point was measured `times` seconds after the
    /// sweep's stamp, and is moved to where the frame saw that spot at the stamp.
    pub fn deskew(&self, points: &mut [[f32; 3]], times: &[f32]) {
        for (point, &time) in points.iter_mut().zip(times) {
            if time.abs() < Self::LONGEST_SWEEP {
                *point = self.carry(widen(*point), time.into()).cast().into();
            }
        }
    }

    /// `over(seconds)` applied to a point, to second order in the angle.
    #[inline]
    pub(crate) fn carry(&self, point: Vector, seconds: f64) -> Vector {
        let turn = Vector::from(self.angular) * seconds;
        let swing = turn.cross(&point);
        point + swing + turn.cross(&swing) * 0.5 + Vector::from(self.linear) * seconds
    }
}
