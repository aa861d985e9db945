//! Autoware's spherical projection, bit for bit, at the speed of a vectorised estimate.
//!
//! The exact formula takes both angles in fp64 and rounds once. Everything after the angles is
//! monotonic, so where an estimate minus [`GUARD`] and the estimate plus [`GUARD`] fall in the same
//! pixel, the exact angle does too. Only the other points pay for the exact formula.

use std::f32::consts::{FRAC_PI_2, PI};

use crate::cache::row_slots;
use crate::{Grid, Point, Sensor};

/// Radians; over four times the estimate's worst error.
const GUARD: f32 = 2e-6;
/// Points projected at a time, so that intermediate arrays stay in the first-level cache.
pub(crate) const BLOCK: usize = 256;

/// Runs an `#[inline(always)]` closure with the best instruction set. The bound makes it `FnOnce`:
/// any other kind is called through a shim, which is compiled without that set.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

#[inline(always)]
pub(crate) fn squared_range(&[x, y, z, _]: &Point) -> f32 {
    (x * x + y * y) + z * z
}

/// The most that `max_range` may be, in metres.
pub(crate) const FARTHEST: f32 = 1e6;

/// Whether a point is finite, but too far away to be a return. One such point changes the labels of
/// thousands of others.
#[inline(always)]
pub(crate) fn is_wild(point: &Point, max_range: f32) -> bool {
    let is_finite = point[0].is_finite() & point[1].is_finite() & point[2].is_finite();
    is_finite & (squared_range(point) > max_range * max_range)
}

/// Whether a point has a direction, and no value that would spread through the network.
#[inline(always)]
pub(crate) fn is_usable(point: &Point, max_range: f32) -> bool {
    let range = squared_range(point);
    (point[3].abs() < f32::INFINITY) & (range <= max_range * max_range) & (range > 0.0)
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Projection {
    /// Radians from the horizon down to the image's lower edge.
    below: f32,
    /// Radians from its lower edge to its upper edge.
    span: f32,
}

impl Projection {
    pub(crate) fn new(sensor: &Sensor) -> Self {
        let radians = |degrees: f64| (std::f64::consts::PI * degrees.abs() / 180.0) as f32;
        Self {
            below: radians(sensor.fov_down_deg),
            span: radians(sensor.fov_up_deg - sensor.fov_down_deg),
        }
    }

    /// Writes the [slot](row_slots) of up to [`BLOCK`] points in each grid.
    pub(crate) fn project<const GRIDS: usize>(
        self,
        points: &[Point],
        grids: [Grid; GRIDS],
        slots: &mut [[u32; BLOCK]; GRIDS],
    ) {
        const GROUP: usize = 16;
        let mut doubtful = [0; BLOCK];
        vectorized(
            #[inline(always)]
            || self.estimate(points, grids, slots, &mut doubtful),
        );
        for (first, group) in (0..points.len()).step_by(GROUP).zip(doubtful.as_chunks::<GROUP>().0)
        {
            if *group == [0; GROUP] {
                continue;
            }
            for index in (first..first + GROUP).filter(|&index| doubtful[index] != 0) {
                let position = self.exact_position(&points[index]);
                for (grid, slots) in grids.iter().zip(&mut *slots) {
                    slots[index] = slot(position, *grid);
                }
            }
        }
    }

    /// In one loop, each step would wait for the one before. In several short ones, the processor
    /// overlaps neighbouring points.
    #[inline(always)]
    fn estimate<const GRIDS: usize>(
        self,
        points: &[Point],
        grids: [Grid; GRIDS],
        slots: &mut [[u32; BLOCK]; GRIDS],
        doubtful: &mut [u8; BLOCK],
    ) {
        let count = points.len().min(BLOCK);
        let mut yaws = [0.0; BLOCK];
        let mut pitches = [0.0; BLOCK];
        for index in 0..count {
            pitches[index] = sine_of_pitch(&points[index]);
        }
        for index in 0..count {
            yaws[index] = estimate_yaw(&points[index]);
        }
        for sine in &mut pitches[..count] {
            *sine = estimate_asin(*sine);
        }
        for index in 0..count {
            let (yaw, pitch) = (yaws[index], pitches[index]);
            let low = self.position(yaw - GUARD, pitch - GUARD);
            let high = self.position(yaw + GUARD, pitch + GUARD);
            let mut differs = (yaw + pitch).is_nan();
            for which in 0..GRIDS {
                let slot_low = slot(low, grids[which]);
                differs |= slot_low != slot(high, grids[which]);
                slots[which][index] = slot_low;
            }
            doubtful[index] = u8::from(differs);
        }
    }

    /// Where the point lies, as fractions of the image's height and width.
    pub(crate) fn exact_position(self, point: &Point) -> [f32; 2] {
        let (yaw, pitch) = exact_angles(point);
        self.position(yaw, pitch)
    }

    #[inline(always)]
    fn position(self, yaw: f32, pitch: f32) -> [f32; 2] {
        [1.0 - (pitch + self.below) / self.span, 0.5 * (yaw / PI + 1.0)]
    }
}

#[inline(always)]
fn slot([down, around]: [f32; 2], grid: Grid) -> u32 {
    let row_start = bin(down, grid.rows).wrapping_mul(row_slots(grid) as u32);
    row_start.wrapping_add(bin(around, grid.columns))
}

/// Clamps and truncates; NaN gives 0.
#[inline(always)]
fn bin(fraction: f32, size: usize) -> u32 {
    // Adding 2^23 leaves the integer in the low bits. Unlike `as u32`, that vectorises.
    const SHIFT: f32 = 8_388_608.0;
    let scaled = fraction * size as f32;
    let last = size as f32 - 1.0;
    let above_zero = if scaled > 0.0 { scaled } else { 0.0 };
    let clamped = if above_zero < last { above_zero } else { last };
    (clamped.floor() + SHIFT).to_bits() & 0x7f_ffff
}

#[inline(always)]
fn sine_of_pitch(point: &Point) -> f32 {
    point[2] / squared_range(point).sqrt()
}

fn exact_angles(point: &Point) -> (f32, f32) {
    let yaw = -(f64::from(point[1]).atan2(f64::from(point[0])) as f32);
    (yaw, f64::from(sine_of_pitch(point)).asin() as f32)
}

#[inline(always)]
fn estimate_yaw(&[x, y, ..]: &Point) -> f32 {
    -estimate_atan2(y, x)
}

#[inline(always)]
fn estimate_asin(sine: f32) -> f32 {
    estimate_atan2(sine, ((1.0 - sine) * (1.0 + sine)).sqrt())
}

#[inline(always)]
fn estimate_atan2(y: f32, x: f32) -> f32 {
    // A minimax polynomial for atan(t) / t in t^2 on 0..1, highest power first.
    const SERIES: [f32; 8] = [
        -0.016_165_737,
        0.042_909_615,
        -0.075_289_64,
        0.106_562_64,
        -0.142_089,
        0.199_935_51,
        -0.333_331_47,
        1.0,
    ];
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let ratio = small / large;
    let mut series = 0.002_866_225_7;
    for term in SERIES {
        series = series * (ratio * ratio) + term;
    }
    let octant = if steep { FRAC_PI_2 - ratio * series } else { ratio * series };
    (if x.is_sign_negative() { PI - octant } else { octant }).copysign(y)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::SensorModel;
    use crate::testing::seeded_config;

    fn slots(sensor: &Sensor, point: Point) -> [u32; 2] {
        let mut slots = [[0; BLOCK]; 2];
        Projection::new(sensor).project(
            &[point],
            [sensor.frustum, sensor.interpolation],
            &mut slots,
        );
        [slots[0][0], slots[1][0]]
    }

    fn towards(yaw: f64, pitch: f64, range: f64) -> Point {
        let flat = range * pitch.cos();
        [flat * yaw.cos(), -flat * yaw.sin(), range * pitch.sin(), 0.0].map(|value| value as f32)
    }

    #[test]
    fn known_points_land_in_autowares_pixels() {
        let cases = [
            ([10.0, 0.0, 0.0], [(48, 512), (48, 2048), (64, 128), (64, 512)]),
            ([0.0, 10.0, 0.0], [(48, 256), (48, 1024), (64, 64), (64, 256)]),
            ([-10.0, 0.0, 0.0], [(48, 0), (48, 0), (64, 0), (64, 0)]),
            ([-10.0, -0.0, 0.0], [(48, 1023), (48, 4095), (64, 255), (64, 1023)]),
            ([10.0, 5.0, -2.0], [(80, 436), (80, 1745), (76, 109), (76, 436)]),
            ([1.0, 0.0, -10.0], [(127, 512), (127, 2048), (127, 128), (127, 512)]),
        ];
        for ([x, y, z], expected) in cases {
            let found = SensorModel::ALL.iter().flat_map(|model| {
                let sensor = model.sensor();
                let widths = [sensor.frustum, sensor.interpolation].map(|g| row_slots(g) as u32);
                slots(&sensor, [x, y, z, 0.0]).into_iter().zip(widths).map(|(p, w)| (p / w, p % w))
            });
            assert_eq!(found.collect::<Vec<_>>(), expected, "{x} {y} {z}");
        }
    }

    proptest! {
        #![proptest_config(seeded_config(100_000))]

        #[test]
        #[ignore = "is slow"]
        fn slow_the_guard_band_covers_the_estimates_error(
            yaw in -3.2..3.2, pitch in -1.58..1.58, exponent in -20.0..19.0f64,
        ) {
            let point = towards(yaw, pitch, 10f64.powf(exponent));
            let estimate = (estimate_yaw(&point), estimate_asin(sine_of_pitch(&point)));
            let exact = exact_angles(&point);
            for error in [estimate.0 - exact.0, estimate.1 - exact.1] {
                prop_assert!(error.is_nan() || error.abs() < GUARD / 4.0, "{error}");
            }
        }

        #[test]
        fn points_on_edges_and_arbitrary_bits_get_the_exact_pixel(
            column in 0..=4096, row in 0..=128, nudge in -3e-6..3e-6f64, range in 0.1..300.0,
            bits in any::<[u32; 3]>(), model in proptest::sample::select(SensorModel::ALL),
        ) {
            let sensor = model.sensor();
            let yaw = (f64::from(column) / 2048.0 - 1.0) * std::f64::consts::PI;
            let span = sensor.fov_up_deg - sensor.fov_down_deg;
            let pitch = (sensor.fov_up_deg - span * f64::from(row) / 128.0).to_radians();
            let [x, y, z] = bits.map(f32::from_bits);
            let on_column_edge = towards(yaw + nudge, pitch + 1e-3, range);
            let on_row_edge = towards(yaw + 1e-4, pitch + nudge, range);
            for point in [on_column_edge, on_row_edge, [x, y, z, 0.0]] {
                let position = Projection::new(&sensor).exact_position(&point);
                let exact = [sensor.frustum, sensor.interpolation].map(|grid| slot(position, grid));
                prop_assert_eq!(slots(&sensor, point), exact);
            }
        }
    }
}
