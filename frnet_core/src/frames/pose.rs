//! A pose in fp64, which a world frame's coordinates need.

use std::{fmt, str::FromStr};

use nalgebra::{Isometry3, Matrix3, Quaternion, Translation3, UnitQuaternion, Vector3};

use crate::{Error, Result, Transform};

/// The pose of one frame in another, which takes points from the first into the second.
///
/// As text it is `x,y,z,roll,pitch,yaw` in metres and radians, `x,y,z,qx,qy,qz,qw`, or the 16
/// values of a 4x4 matrix by rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pose {
    /// A rotation, or inside this crate also a change of units.
    linear: Matrix3<f64>,
    translation: Vector3<f64>,
}

impl Pose {
    pub const IDENTITY: Self = Self::scaling(1.0);

    pub(crate) const fn scaling(factor: f64) -> Self {
        let linear = Matrix3::new(factor, 0.0, 0.0, 0.0, factor, 0.0, 0.0, 0.0, factor);
        Self { linear, translation: Vector3::new(0.0, 0.0, 0.0) }
    }

    pub(crate) fn shift(by: [f64; 3]) -> Self {
        Self { translation: by.into(), ..Self::IDENTITY }
    }

    pub(crate) fn from_isometry(isometry: Isometry3<f64>) -> Self {
        let linear = isometry.rotation.to_rotation_matrix().into_inner();
        Self { linear, translation: isometry.translation.vector }
    }

    /// From 6, 7 or 16 numbers, in the order of the text.
    pub fn from_numbers(numbers: &[f64]) -> Result<Self> {
        match *numbers {
            [x, y, z, roll, pitch, yaw] => {
                if [roll, pitch, yaw].iter().any(|angle| angle.abs() > 6.3) {
                    return Err(refusal("an angle is over a full turn; give radians, not degrees"));
                }
                let rotation = UnitQuaternion::from_euler_angles(roll, pitch, yaw);
                isometry([x, y, z], rotation.coords.into()).map(Self::from_isometry)
            }
            [x, y, z, qx, qy, qz, qw] => {
                isometry([x, y, z], [qx, qy, qz, qw]).map(Self::from_isometry)
            }
            _ if numbers.len() == 16 => Self::from_matrix(numbers.as_chunks().0),
            _ => {
                let count = numbers.len();
                Err(refusal(format!("give 6, 7 or 16 numbers between commas, not {count}")))
            }
        }
    }

    fn from_matrix(rows: &[[f64; 4]]) -> Result<Self> {
        let pose = Self::from_rows([rows[0], rows[1], rows[2]]);
        let finite = rows.as_flattened().iter().all(|value| value.is_finite());
        let orthonormal =
            (pose.linear * pose.linear.transpose() - Matrix3::identity()).amax() < 1e-2;
        let right_handed = pose.linear.determinant() > 0.0;
        if finite && orthonormal && right_handed && rows[3] == [0.0, 0.0, 0.0, 1.0] {
            Ok(pose)
        } else {
            Err(refusal("the matrix must be a rotation and a translation, ending in 0,0,0,1"))
        }
    }

    fn from_rows(rows: [[f64; 4]; 3]) -> Self {
        let linear = Matrix3::from_fn(|row, column| rows[row][column]);
        Self { linear, translation: rows.map(|row| row[3]).into() }
    }

    /// The rows of `[R | t]`.
    pub fn rows(&self) -> [[f64; 4]; 3] {
        let Self { linear, translation } = self;
        [0, 1, 2]
            .map(|row| [linear[(row, 0)], linear[(row, 1)], linear[(row, 2)], translation[row]])
    }

    #[inline]
    pub fn apply(&self, point: [f64; 3]) -> [f64; 3] {
        (self.linear * Vector3::from(point) + self.translation).into()
    }

    /// This, and then `next`.
    #[must_use]
    pub fn then(&self, next: &Self) -> Self {
        let translation = next.apply(self.translation.into()).into();
        Self { linear: next.linear * self.linear, translation }
    }

    #[must_use]
    pub fn inverse(&self) -> Self {
        // Only a hand-made `Transform` can be singular, and NaN then marks every point as unusable.
        let linear = self.linear.try_inverse().unwrap_or(Matrix3::repeat(f64::NAN));
        Self { linear, translation: -(linear * self.translation) }
    }

    /// Where the first frame's origin lies in the second.
    pub(crate) fn position(&self) -> [f64; 3] {
        self.translation.into()
    }

    /// The second frame's x axis, in the first.
    pub(crate) fn x_axis(&self) -> Vector3<f64> {
        self.linear.row(0).transpose().normalize()
    }

    /// Likewise.
    pub(crate) fn z_axis(&self) -> Vector3<f64> {
        self.linear.row(2).transpose().normalize()
    }

    pub(crate) fn turn(&self, direction: Vector3<f64>) -> Vector3<f64> {
        self.linear * direction
    }

    /// Into a frame at `origin` whose z is `top`, and whose x is as near to `forward` as can be.
    pub(crate) fn seen_from(
        origin: Vector3<f64>,
        top: Vector3<f64>,
        forward: Vector3<f64>,
    ) -> Self {
        let any_left = || top.cross(&Vector3::ith(top.iamin(), 1.0)).normalize();
        let left = top.cross(&forward).try_normalize(0.1).unwrap_or_else(any_left);
        let linear = Matrix3::from_columns(&[left.cross(&top), left, top]).transpose();
        Self { linear, translation: -(linear * origin) }
    }
}

fn refusal(text: impl Into<String>) -> Error {
    Error::Parameter(text.into())
}

/// From metres and a quaternion (x, y, z, w), which is normalised.
pub(crate) fn isometry(translation: [f64; 3], [x, y, z, w]: [f64; 4]) -> Result<Isometry3<f64>> {
    let quaternion = Quaternion::new(w, x, y, z);
    let finite = translation.iter().all(|v| v.is_finite()) && quaternion.norm().is_finite();
    match UnitQuaternion::try_new(quaternion, 1e-6) {
        Some(rotation) if finite => {
            Ok(Isometry3::from_parts(Translation3::from(translation), rotation))
        }
        _ => Err(refusal(format!(
            "translation {translation:?} with rotation {:?} is not a transform; give finite \
             numbers and a unit quaternion",
            [x, y, z, w]
        ))),
    }
}

impl From<Transform> for Pose {
    fn from(transform: Transform) -> Self {
        Self::from_rows(transform.0.map(|row| row.map(f64::from)))
    }
}

impl From<Pose> for Transform {
    fn from(pose: Pose) -> Self {
        Self(pose.rows().map(|row| row.map(|value| value as f32)))
    }
}

impl FromStr for Pose {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words = text.split(|c: char| c.is_whitespace() || ",[]".contains(c));
        let number =
            |word: &str| word.parse().map_err(|_| refusal(format!("{word} is not a number")));
        let numbers: Vec<f64> =
            words.filter(|w| !w.is_empty()).map(number).collect::<Result<_>>()?;
        Self::from_numbers(&numbers)
    }
}

/// As a matrix, which reads back exactly.
impl fmt::Display for Pose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows().as_flattened().iter().try_for_each(|value| write!(f, "{value},"))?;
        f.write_str("0,0,0,1")
    }
}

impl Transform {
    /// From metres and a quaternion (x, y, z, w).
    pub fn from_quaternion(translation: [f64; 3], rotation: [f64; 4]) -> Result<Self> {
        isometry(translation, rotation).map(|isometry| Pose::from_isometry(isometry).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_spellings_of_a_pose_agree() {
        let matrix: Pose = "[[0,-1,0,1], [1,0,0,-2], [0,0,1,3], [0,0,0,1]]".parse().unwrap();
        for text in ["1,-2,3,0,0,1.5707963268", "1 -2 3 0 0 0.70710678 0.70710678"] {
            let pose: Pose = text.parse().unwrap();
            let (found, expected) = (pose.rows(), matrix.rows());
            let mut pairs = found.as_flattened().iter().zip(expected.as_flattened());
            assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-6), "{text}: {found:?}");
            assert_eq!(pose.to_string().parse(), Ok(pose));
        }
        assert_eq!(matrix.apply([1.0, 0.0, 0.0]), [1.0, -1.0, 3.0]);
        assert_eq!(matrix.then(&matrix.inverse()), Pose::IDENTITY);
    }

    #[test]
    fn what_is_no_pose_is_refused() {
        for (text, words) in [
            ("1,2,3", "not 3"),
            ("1,2,3,0,0,90", "radians"),
            ("1,2,3,0,0,0,0", "unit quaternion"),
            ("nan,2,3,0,0,0", "finite"),
            ("1,2,z,0,0,0", "z is not a number"),
            ("1,0,0,0, 0,1,0,0, 0,0,1,0, 1,2,3,1", "ending in 0,0,0,1"),
            ("1,0,0,0, 0,1,0,0, 0,0,-1,0, 0,0,0,1", "must be a rotation"),
        ] {
            assert!(text.parse::<Pose>().unwrap_err().to_string().contains(words), "{text}");
        }
    }
}
