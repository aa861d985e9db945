//! Finds the ground in a sample of points, whichever way up they are.

use fastrand::Rng;
use nalgebra::Vector3;

use crate::Point;

/// A street's camber and a vehicle's pitch stay well below this.
pub(super) const MOST_TILT_DEGREES: f32 = 8.0;
/// Planes tried, each through three points. Ground with a quarter of the points is then missed
/// less than once in 50 frames, and level ground has trials of its own.
const TRIALS: usize = 256;
/// How far a point of the ground may lie from its plane, in metres.
const THICKNESS: f32 = 0.15;
/// A point this far through a plane, in metres, speaks against its being the ground.
const BURIED: f32 = 0.6;
/// Shares of the sample.
const MOST_BURIED: f32 = 0.08;
const LEAST_ON_LEVEL_GROUND: f32 = 0.08;
const LEAST_ON_OTHER_GROUND: f32 = 0.25;
/// Level ground counts before a wall with up to this many times its points.
const LEVEL_PREFERENCE: f32 = 4.0;

/// A plane with nearly every point on it or on one side of it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ground {
    /// Of unit length, towards the other points.
    up: Vector3<f32>,
    /// Of the origin above the plane.
    pub(super) height: f32,
    /// The share of the points that lie on it.
    support: f32,
}

impl Ground {
    /// Level ground if there is any, and otherwise the plane that holds the most points.
    pub(super) fn find(sample: &[Point]) -> Option<Self> {
        let mut points: Vec<_> = sample.iter().map(|&[x, y, z, _]| Vector3::new(x, y, z)).collect();
        points.sort_by(|a, b| a.z.total_cmp(&b.z));
        let lowest_third = &points[..points.len() / 3];
        let level = best_plane(lowest_third, &points, TRIALS / 8, Self::is_level)
            .filter(|ground| ground.support >= LEAST_ON_LEVEL_GROUND);
        if level.is_some_and(|ground| ground.support * LEVEL_PREFERENCE >= 1.0) {
            return level;
        }
        let any = best_plane(&points, &points, TRIALS, |_| true)
            .filter(|ground| ground.support >= LEAST_ON_OTHER_GROUND);
        let to_beat = any.map_or(0.0, |ground| ground.support);
        level.filter(|ground| ground.support * LEVEL_PREFERENCE >= to_beat).or(any)
    }

    /// The angle between its upward direction and the z axis.
    pub(super) fn tilt_degrees(&self) -> f32 {
        self.up.z.clamp(-1.0, 1.0).acos().to_degrees()
    }

    pub(super) fn is_level(&self) -> bool {
        self.tilt_degrees() <= MOST_TILT_DEGREES
    }

    fn through([a, b, c]: [Vector3<f32>; 3], points: &[Vector3<f32>]) -> Option<Self> {
        // A thin triangle fixes no plane.
        let normal = (b - a).cross(&(c - a)).try_normalize(0.5)?;
        let offset = -normal.dot(&a);
        let [mut on, mut beside, mut above, mut below] = [0u32; 4];
        for point in points {
            let height = normal.x * point.x + normal.y * point.y + normal.z * point.z + offset;
            on += u32::from(height.abs() <= THICKNESS);
            beside += u32::from((height.abs() > THICKNESS) & (height.abs() <= 3.0 * THICKNESS));
            above += u32::from(height > BURIED);
            below += u32::from(height < -BURIED);
        }
        let share = |count: u32| count as f32 / points.len() as f32;
        // Up is the sensor's side, or for a plane through the sensor the side with more points.
        let is_up = match offset.abs() > BURIED && share(above.max(below)) <= MOST_BURIED {
            true => offset > 0.0,
            false => above > below || above == below && normal.z > 0.0,
        };
        let (sign, buried) = if is_up { (1.0, below) } else { (-1.0, above) };
        let ground = Self { up: normal * sign, height: offset * sign, support: share(on) };
        // A slice through the beams at the horizon holds many points too, but so do those beside it.
        (share(buried) <= MOST_BURIED && on > beside).then_some(ground)
    }
}

/// Of planes through three of the `seeds`, the suitable one that holds the most points.
fn best_plane(
    seeds: &[Vector3<f32>],
    points: &[Vector3<f32>],
    trials: usize,
    suits: impl Fn(&Ground) -> bool,
) -> Option<Ground> {
    // Seeded, so that a cloud always gets the same verdict.
    let mut rng = Rng::with_seed(1);
    let mut trial = |_| {
        let corners = [rng.choice(seeds)?, rng.choice(seeds)?, rng.choice(seeds)?];
        Ground::through(corners.map(|corner| *corner), points)
    };
    (0..trials).filter_map(&mut trial).filter(suits).max_by(|a, b| a.support.total_cmp(&b.support))
}
