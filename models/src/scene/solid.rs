//! Convex solids, and where a ray enters them.

use glam::{Mat3, Vec3, vec3};

use super::dice::Dice;
use super::hit::{Class, Hit};
use super::material::{Contact, Material, Paint};

/// Each shape fits the cube from -1 to 1, which a solid stretches and turns.
#[derive(Clone, Copy)]
pub enum Shape {
    Block,
    /// A block whose edges are cut by a sphere of this radius; 1 leaves a ball.
    Rounded(f32),
    Column,
    /// A block whose top is this fraction of its base, along x and y.
    Tapered(f32, f32),
    /// A superellipsoid, with a power for the front, the back, the sides and the top. 2 is round.
    Smooth([i32; 4]),
}

#[derive(Clone, Copy)]
pub struct Solid {
    pub centre: Vec3,
    pub half: Vec3,
    /// From the street's axes to the solid's.
    pub inward: Mat3,
    pub shape: Shape,
    pub material: Material,
    pub paint: Paint,
    pub class: Class,
}

/// The part of a ray inside a shape, narrowed by one boundary after another.
struct Span {
    origin: Vec3,
    direction: Vec3,
    enter: f32,
    exit: f32,
    /// Of the boundary through which it enters, at any length.
    normal: Vec3,
}

impl Span {
    fn through_cube(origin: Vec3, direction: Vec3) -> Option<Self> {
        let [a, b] = [-1.0, 1.0].map(|face| (face - origin) / direction);
        let entries = a.min(b);
        let (enter, exit) = (entries.max_element(), a.max(b).min_element());
        let normal = Vec3::from(entries.cmpeq(Vec3::splat(enter)));
        (enter < exit).then_some(Self { origin, direction, enter, exit, normal })
    }

    fn entry(&self) -> Vec3 {
        self.origin + self.enter * self.direction
    }

    /// Keeps the part where `normal . p <= offset`.
    fn clip_plane(&mut self, normal: Vec3, offset: f32) {
        let (gap, rate) = (offset - normal.dot(self.origin), normal.dot(self.direction));
        if rate >= 0.0 {
            self.exit = self.exit.min(gap / rate.abs());
        } else if gap / rate > self.enter {
            (self.enter, self.normal) = (gap / rate, normal);
        }
    }

    /// Keeps the part within `radius` of the centre, measured over the axes that `mask` selects.
    fn clip_round(&mut self, mask: Vec3, radius: f32) {
        let (origin, direction) = (self.origin * mask, self.direction * mask);
        let closest = -origin.dot(direction) / direction.length_squared();
        let miss = (origin + closest * direction).length_squared();
        let reach = ((radius * radius - miss) / direction.length_squared()).max(0.0).sqrt();
        self.exit = self.exit.min(closest + reach);
        if closest - reach > self.enter {
            self.enter = closest - reach;
            self.normal = self.entry() * mask;
        }
    }

    /// Newton's method, which never steps past the surface of a convex shape.
    fn clip_smooth(&mut self, [front, back, side, top]: [i32; 4]) {
        while self.enter < self.exit {
            let at = self.entry();
            let length = if at.x > 0.0 { front } else { back };
            let [x, y, z] = at.abs().to_array();
            let slopes = vec3(x.powi(length - 1), y.powi(side - 1), z.powi(top - 1));
            let excess = slopes.dot(at.abs()) - 1.0;
            self.normal = slopes.copysign(at) * vec3(length as f32, side as f32, top as f32);
            if excess < 0.005 {
                break;
            }
            self.enter += (excess / (-self.normal.dot(self.direction)).max(1e-9)).max(1e-4);
        }
    }
}

impl Solid {
    /// `None` if the ray misses the solid or passes through it.
    pub fn intersect(&self, origin: Vec3, direction: Vec3, dice: &mut Dice) -> Option<Hit> {
        let heading = self.inward * direction;
        let start = self.inward * (origin - self.centre);
        let mut span = Span::through_cube(start / self.half, heading / self.half)?;
        match self.shape {
            Shape::Block => {}
            Shape::Rounded(radius) => span.clip_round(Vec3::ONE, radius),
            Shape::Column => span.clip_round(vec3(1.0, 1.0, 0.0), 1.0),
            Shape::Tapered(x, y) => {
                for sign in [-1.0, 1.0] {
                    span.clip_plane(vec3(sign, 0.0, 0.5 * (1.0 - x)), 0.5 * (1.0 + x));
                    span.clip_plane(vec3(0.0, sign, 0.5 * (1.0 - y)), 0.5 * (1.0 + y));
                }
            }
            Shape::Smooth(powers) => span.clip_smooth(powers),
        }
        if span.enter <= 0.0 || span.enter >= span.exit {
            return None;
        }
        let normal = (span.normal / self.half).normalize_or(Vec3::Z);
        let contact = Contact {
            in_cube: span.entry(),
            half: self.half,
            in_street: origin + span.enter * direction,
            normal,
            facing: normal.dot(heading).abs(),
        };
        let (depth, echo) = self.material.answer(&contact, self.paint, dice)?;
        let distance = span.enter + depth;
        (distance < span.exit).then_some(Hit { distance, class: self.class, echo })
    }

    pub fn corners(&self) -> impl Iterator<Item = Vec3> {
        let outward = self.inward.transpose();
        (0..8).map(move |bits| {
            let signs = [1, 2, 4].map(|bit| if bits & bit == 0 { -1.0 } else { 1.0 });
            self.centre + outward * (self.half * Vec3::from(signs))
        })
    }
}
