//! A rigid transform in fp32, and the box that removes the vehicle's own points.

use crate::Point;

/// The rows of `[R | t]`, rounded to fp32 as Autoware rounds them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Transform(pub [[f32; 4]; 3]);

impl Transform {
    pub const IDENTITY: Self =
        Self([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]]);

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
