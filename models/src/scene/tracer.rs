//! Finds the first thing that a ray from the sensor meets.

use std::f32::consts::{PI, TAU};

use super::dice::{Dice, noise};
use super::ground::Ground;
use super::solid::{Class, Hit, Solid, Vector};

const SECTORS: usize = 360;
/// How far to the side of the origin a ray may start.
const SENSOR_RADIUS: f32 = 0.1;

pub struct Tracer {
    ground: Ground,
    /// For each degree of azimuth, the solids in view with their least distance, nearest first.
    sectors: Vec<Vec<(f32, Solid)>>,
}

fn sector(azimuth: f32) -> usize {
    ((azimuth / TAU + 2.0) * SECTORS as f32) as usize
}

impl Tracer {
    pub fn new(ground: Ground, solids: Vec<Solid>) -> Self {
        let mut sectors = vec![Vec::new(); SECTORS];
        for solid in solids {
            let radius = solid.half[0].hypot(solid.half[1]) + SENSOR_RADIUS;
            let distance = solid.centre[0].hypot(solid.centre[1]);
            let azimuth = solid.centre[1].atan2(solid.centre[0]);
            let spread = if radius < distance { (radius / distance).asin() } else { PI };
            for index in (sector(azimuth - spread)..=sector(azimuth + spread)).take(SECTORS) {
                sectors[index % SECTORS].push((distance - radius, solid));
            }
        }
        for in_view in &mut sectors {
            in_view.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        Self { ground, sectors }
    }

    pub fn trace(&self, from: Vector, towards: Vector, reach: f32, dice: &mut Dice) -> Option<Hit> {
        let mut limit = reach;
        let mut first = None;
        // Rays that point well down meet the ground soon, which spares them most of the solids.
        let ground_first = towards[2] < -0.05;
        if ground_first && let Some(hit) = self.hit_ground(from, towards, limit, dice) {
            (limit, first) = (hit.distance, Some(hit));
        }
        for (nearest, solid) in &self.sectors[sector(towards[1].atan2(towards[0])) % SECTORS] {
            if *nearest > limit {
                break;
            }
            if let Some(hit) = solid.intersect(from, towards, dice)
                && hit.distance < limit
            {
                (limit, first) = (hit.distance, Some(hit));
            }
        }
        if ground_first { first } else { self.hit_ground(from, towards, limit, dice).or(first) }
    }

    fn hit_ground(
        &self,
        from: Vector,
        towards: Vector,
        limit: f32,
        dice: &mut Dice,
    ) -> Option<Hit> {
        let distance = self.ground.intersect(from, towards, limit)?;
        let [x, y] = [0, 1].map(|k| from[k] + distance * towards[k]);
        let (class, grass) = self.ground.cover(x, y);
        let blade = (grass + 0.003) * dice.between(0.0, 1.0).powi(2);
        let (reflectivity, fading_range) = match class {
            Class::Road => (0.1, 70.0),
            Class::Sidewalk => (0.2, 85.0),
            _ => (0.3, 120.0),
        };
        Some(Hit {
            distance: distance - (blade / towards[2].abs().max(0.1)).min(0.5 * distance),
            class,
            reflectivity: reflectivity * (1.0 + 0.6 * noise(x / 6.0, y / 2.0)),
            absorbed: dice.chance((distance / fading_range).powi(3)),
        })
    }
}
