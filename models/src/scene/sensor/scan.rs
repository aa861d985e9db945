//! One turn of a sensor. Each solid is tried on the rays that pass near it, and the nearest hit wins.

use std::f32::consts::{PI, TAU};
use std::ops::RangeInclusive;

use glam::{Vec2, Vec3, vec3};

use super::lidar::Lidar;
use crate::scene::dice::Dice;
use crate::scene::ground::Ground;
use crate::scene::hit::Hit;
use crate::scene::solid::Solid;

/// One turn of a sensor, in the sensor's frame and in firing order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sweep {
    /// x, y and z in metres, and intensity.
    pub points: Vec<[f32; 4]>,
    /// The true class id of each point.
    pub labels: Vec<u8>,
}

/// In the street's frame.
struct Ray {
    direction: Vec3,
    limit: f32,
    hit: Option<Hit>,
}

/// The part of a sweep in which a solid may show.
struct Window {
    nearest: f32,
    /// These may lie before or past the turn.
    firings: RangeInclusive<i32>,
    elevations_deg: RangeInclusive<f32>,
}

impl Lidar {
    /// Where the rays start, at a share of the turn.
    fn origin(&self, share: f32) -> Vec3 {
        vec3(self.travel * (share - 0.5), 0.0, self.height)
            + self.attitude * Vec3::Z * self.emitter_rise
    }

    fn window(&self, solid: &Solid) -> Window {
        let from_sensor = |at: Vec3, share| self.attitude.conjugate() * (at - self.origin(share));
        let centre = from_sensor(solid.centre, 0.5).truncate();
        let towards = centre.normalize_or(Vec2::X);
        let (mut least, mut most, mut farthest) = (Vec3::MAX, Vec3::MIN, 0f32);
        for corner in solid.corners().flat_map(|at| [0.0, 1.0].map(|share| from_sensor(at, share)))
        {
            let (ahead, aside) =
                (towards.dot(corner.truncate()), towards.perp_dot(corner.truncate()));
            let bounds = vec3(ahead, aside / ahead, corner.z);
            (least, most) = (least.min(bounds), most.max(bounds));
            farthest = farthest.max(corner.truncate().length());
        }
        let nearest = least.x.max(0.0);
        let (left, right) = if nearest > 0.0 { (least.y.atan(), most.y.atan()) } else { (-PI, PI) };
        let firing = |angle: f32| {
            ((centre.to_angle() + angle) / TAU * self.azimuth_steps as f32).floor() as i32
        };
        let elevation = |z: f32, is_steepest| {
            z.atan2(if is_steepest { nearest } else { farthest }).to_degrees()
        };
        Window {
            nearest,
            firings: firing(left) - 1..=firing(right) + 1,
            elevations_deg: elevation(least.z, least.z < 0.0)..=elevation(most.z, most.z > 0.0),
        }
    }

    /// By firing, then by beam.
    fn rays(&self, dice: &mut Dice) -> Vec<Ray> {
        let step = TAU / self.azimuth_steps as f32;
        let beams = self
            .elevations_deg
            .iter()
            .map(|angle| (angle.to_radians().sin_cos(), dice.between(0.0, 1.0)));
        let beams = Vec::from_iter(beams);
        let mut rays = Vec::with_capacity(beams.len() * self.azimuth_steps as usize);
        for firing in 0..self.azimuth_steps {
            for &((rise, run), phase) in &beams {
                let (sin, cos) = ((firing as f32 + phase + dice.around(0.05)) * step).sin_cos();
                let direction = self.attitude * vec3(run * cos, run * sin, rise);
                rays.push(Ray { direction, limit: self.reach, hit: None });
            }
        }
        rays
    }

    fn cast(&self, rays: &mut [Ray], solids: &[Solid], dice: &mut Dice) {
        let (steps, beams) = (self.azimuth_steps as i32, &self.elevations_deg);
        let mut in_order = Vec::from_iter(solids.iter().map(|solid| (self.window(solid), solid)));
        in_order.sort_by(|a, b| a.0.nearest.total_cmp(&b.0.nearest));
        for (window, solid) in in_order {
            let is_in_view = |beam: &usize| window.elevations_deg.contains(&beams[*beam]);
            let in_view = Vec::from_iter((0..beams.len()).filter(is_in_view));
            for firing in window.firings.take(steps as usize).map(|firing| firing.rem_euclid(steps))
            {
                let origin = self.origin(firing as f32 / steps as f32);
                for beam in &in_view {
                    let ray = &mut rays[firing as usize * beams.len() + beam];
                    if window.nearest < ray.limit
                        && let Some(hit) = solid.intersect(origin, ray.direction, dice)
                        && hit.distance < ray.limit
                    {
                        (ray.limit, ray.hit) = (hit.distance, Some(hit));
                    }
                }
            }
        }
    }

    pub(in crate::scene) fn scan(
        &self,
        ground: &Ground,
        solids: &[Solid],
        dice: &mut Dice,
    ) -> Sweep {
        let beams =
            Vec::from_iter(self.elevations_deg.iter().map(|_| self.receiver.calibrate(dice)));
        let mut rays = self.rays(dice);
        self.cast(&mut rays, solids, dice);
        let mut sweep = Sweep::default();
        // At a solid's edge, a part of the beam goes past.
        for index in beams.len()..rays.len().saturating_sub(beams.len()) {
            let behind = rays[index - beams.len()].limit.max(rays[index + beams.len()].limit);
            if let Some(hit) =
                rays[index].hit.as_mut().filter(|hit| behind > 1.1 * hit.distance + 0.5)
            {
                hit.echo *= dice.between(0.1, 1.0).powi(2);
            }
        }
        for (firing, rays) in rays.chunks(beams.len()).enumerate() {
            let origin = self.origin(firing as f32 / self.azimuth_steps as f32);
            let start =
                if self.is_deskewed { origin } else { self.origin(0.5) } - self.height * Vec3::Z;
            for (ray, &beam) in rays.iter().zip(&beams) {
                if let Some(hit) =
                    ground.intersect(origin, ray.direction, ray.limit, dice).or(ray.hit)
                    && let Some((range, intensity)) = self.receiver.measure(&hit, beam, dice)
                {
                    let point = self.attitude.conjugate() * (start + range * ray.direction);
                    sweep.points.push(point.extend(intensity).into());
                    sweep.labels.push(hit.class as u8);
                }
            }
        }
        sweep
    }
}
