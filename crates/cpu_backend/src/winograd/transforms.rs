//! The three one-dimensional transforms of Winograd's F(4, 3), on the points 0, ±A, ±B and
//! infinity. They cost the same as the textbook's 0, ±1 and ±2, and round less.

use pulp::Simd;

use crate::occupancy::TILE;
use crate::simd::Vector;

/// The side of the input that a tile of output needs.
pub const PATCH: usize = TILE + 2;
pub const POSITIONS: usize = PATCH * PATCH;

const A: f32 = std::f32::consts::FRAC_1_SQRT_2;
const B: f32 = std::f32::consts::SQRT_2;

/// What each of a kernel's three taps gives to each of the six products.
pub fn kernel_factors() -> [[f64; 3]; 6] {
    let at = |point: f64| {
        let square = point * point;
        let scale = 1.0 / (2.0 * square * (square - 1.0 / square));
        [scale, point * scale, square * scale]
    };
    let (a, b) = (0.5f64.sqrt(), 2f64.sqrt());
    [[1.0, 0.0, 0.0], at(a), at(-a), at(b), at(-b), [0.0, 0.0, 1.0]]
}

#[inline(always)]
pub fn input<S: Simd>(d: [Vector<S>; 6]) -> [Vector<S>; 6] {
    let (even_a, odd_a) = (d[4].plus(-2.0, d[2]), d[3].plus(-2.0, d[1]));
    let (even_b, odd_b) = (d[4].plus(-0.5, d[2]), d[3].plus(-0.5, d[1]));
    [
        (d[0] + d[4]).plus(-2.5, d[2]),
        even_a.plus(A, odd_a),
        even_a.plus(-A, odd_a),
        even_b.plus(B, odd_b),
        even_b.plus(-B, odd_b),
        (d[1] + d[5]).plus(-2.5, d[3]),
    ]
}

#[inline(always)]
pub fn output<S: Simd>(m: [Vector<S>; 6]) -> [Vector<S>; 4] {
    let (even_a, odd_a) = (m[1] + m[2], m[1] - m[2]);
    let (even_b, odd_b) = (m[3] + m[4], m[3] - m[4]);
    let simd = m[0].0;
    [
        m[0] + even_a + even_b,
        (odd_a * Vector::splat(simd, A)).plus(B, odd_b),
        (even_b + even_b).plus(0.5, even_a),
        m[5].plus(0.5 * A, odd_a).plus(2.0 * B, odd_b),
    ]
}
