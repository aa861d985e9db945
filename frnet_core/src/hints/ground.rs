//! Finds the ground in a sample of points, whichever way up they are.

use fastrand::Rng;
use nalgebra::Vector3;

use crate::Point;
use crate::projection::vectorized;

/// A street's camber and a vehicle's pitch stay well below this.
pub(super) const MOST_TILT_DEGREES: f32 = 8.0;
/// Planes tried through the lowest third of the points, most of which lie on level ground.
const LEVEL_TRIALS: usize = 96;
/// Planes tried through any points. Ground with an eighth of them is missed once in 350 frames.
const OTHER_TRIALS: usize = 3000;
/// How far a point of the ground may lie from its plane, in metres.
const THICKNESS: f32 = 0.15;
/// A point this far through a plane, in metres, speaks against its being the ground.
const BURIED: f32 = 0.6;
/// A steep plane that is narrower, in metres, is a fence or a car's side.
const LEAST_STEEP_WIDTH: f32 = 2.5;
/// Shares of the sample.
const MOST_BURIED: f32 = 0.08;
const LEAST_SUPPORT: f32 = 0.08;
/// A horizontal plane counts before a wall with up to this many times its points.
const HORIZONTAL_PREFERENCE: f32 = 3.0;

/// A plane with nearly every point on it or on one side of it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ground {
    /// Between the z axis and its upward direction, which is towards the other points.
    pub(super) tilt_degrees: f32,
    /// Of the origin above the plane.
    pub(super) height: f32,
    /// The share of the points that lie on it.
    pub(super) support: f32,
}

impl Ground {
    /// The likeliest ground. Where level ground is expected, finding some ends the search.
    pub(super) fn find(sample: &[Point], expects_level: bool) -> Option<Self> {
        let mut by_height = sample.to_vec();
        let (lowest_third, ..) =
            by_height.select_nth_unstable_by(sample.len() / 3, |a, b| a[2].total_cmp(&b[2]));
        let axes = [0, 1, 2].map(|axis| sample.iter().map(|point| point[axis]).collect());
        let mut planes = planes_through(lowest_third, &axes, LEVEL_TRIALS);
        let best = |planes: &[Self], suits: fn(&Self) -> bool| {
            planes.iter().copied().filter(suits).max_by(|a, b| a.support.total_cmp(&b.support))
        };
        let level = best(&planes, Self::is_level);
        let is_plain = |ground: Self| {
            ground.height > BURIED
                && (expects_level || ground.support * HORIZONTAL_PREFERENCE >= 1.0)
        };
        if level.is_some_and(is_plain) {
            return level;
        }
        planes.extend(planes_through(sample, &axes, OTHER_TRIALS));
        let any = best(&planes, |_| true)?;
        let mut horizontal = [best(&planes, Self::is_level), best(&planes, Self::is_inverted)];
        // Dense beams at the horizon can pass for level ground, but only at the sensor's height.
        if let [Some(level), Some(inverted)] = horizontal
            && level.height < BURIED
            && inverted.support > level.support
        {
            horizontal.reverse();
        }
        let holds_enough = |ground: &Self| ground.support * HORIZONTAL_PREFERENCE >= any.support;
        horizontal.into_iter().flatten().find(holds_enough).or(Some(any))
    }

    pub(super) fn is_level(&self) -> bool {
        self.tilt_degrees <= MOST_TILT_DEGREES
    }

    fn is_inverted(&self) -> bool {
        self.tilt_degrees >= 180.0 - MOST_TILT_DEGREES
    }

    #[inline(always)]
    fn through([a, b, c]: [Vector3<f32>; 3], [xs, ys, zs]: &[Vec<f32>; 3]) -> Option<Self> {
        // A thin triangle fixes no plane.
        let span = (b - a).cross(&(c - a));
        let normal = span.try_normalize(0.5)?;
        let longest_side = (b - a).norm().max((c - a).norm()).max((c - b).norm());
        if normal.z.abs() < 0.5 && span.norm() / longest_side < LEAST_STEEP_WIDTH {
            return None;
        }
        let offset = -normal.dot(&a);
        let [nx, ny, nz]: [f32; 3] = normal.into();
        let [mut on, mut near, mut above, mut below] = [0u32; 4];
        for ((x, y), z) in xs.iter().zip(ys).zip(zs) {
            let height = nx * x + ny * y + nz * z + offset;
            on += u32::from(height.abs() <= THICKNESS);
            near += u32::from(height.abs() <= 3.0 * THICKNESS);
            above += u32::from(height > BURIED);
            below += u32::from(height < -BURIED);
        }
        let share = |count: u32| count as f32 / xs.len() as f32;
        // Where the points are all ground, up is the sensor's side.
        let is_up = match share(above.max(below)) <= MOST_BURIED {
            true if offset.abs() > BURIED => offset > 0.0,
            true => nz > 0.0,
            false => above > below,
        };
        let (sign, buried) = if is_up { (1.0, below) } else { (-1.0, above) };
        // A slice through the beams at the horizon holds many points too, but so do those beside it.
        let is_surface = 2 * on > near && share(on) >= LEAST_SUPPORT;
        (is_surface && share(buried) <= MOST_BURIED).then(|| Self {
            tilt_degrees: (nz * sign).clamp(-1.0, 1.0).acos().to_degrees(),
            height: offset * sign,
            support: share(on),
        })
    }
}

/// Of planes through three of the `seeds`, those that could be the ground. `axes` holds the
/// sample's x, y and z.
fn planes_through(seeds: &[Point], axes: &[Vec<f32>; 3], trials: usize) -> Vec<Ground> {
    // Seeded, so that a cloud always gets the same verdict.
    let mut rng = Rng::with_seed(1);
    let mut planes = vec![];
    vectorized(
        #[inline(always)]
        || {
            for _ in 0..trials {
                let corners = [(); 3].map(|()| seeds[rng.usize(..seeds.len())]);
                planes.extend(Ground::through(
                    corners.map(|[x, y, z, _]| Vector3::new(x, y, z)),
                    axes,
                ));
            }
        },
    );
    planes
}
