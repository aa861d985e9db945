//! Convex solids, and how their materials answer a laser.

use super::dice::{Dice, lattice, noise};

pub(super) type Vector = [f32; 3];

/// The classes that scenes contain, under Autoware's ids.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Road = 0,
    Terrain = 1,
    Sidewalk = 2,
    Manmade = 3,
    Vegetation = 4,
    Car = 5,
    Truck = 9,
    Pedestrian = 17,
}

/// Each shape fits the cube from -1 to 1, which a solid stretches and turns.
#[derive(Clone, Copy)]
pub enum Shape {
    Block,
    /// A block whose edges are cut by a sphere of this radius; 1 leaves a ball.
    Rounded(f32),
    Column,
    /// A block whose top is this fraction of its base, along x and y.
    Tapered(f32, f32),
}

#[derive(Clone, Copy)]
pub enum Material {
    /// Loses this fraction of the returns, as dark or glossy paint does.
    Hard { loss: f32 },
    /// Lets a ray in by `depth` on average, below a surface with lumps of that size.
    Foliage { depth: f32, lumps: f32 },
    /// Upright bars at this pitch, covering the fraction `fill`.
    Bars { pitch: f32, fill: f32 },
    /// A wall with a grid of recessed windows.
    Facade { pitch: f32, recess: f32 },
    /// Glass between pillars, under a roof.
    Cabin,
}

#[derive(Clone, Copy)]
pub struct Solid {
    pub centre: Vector,
    pub half: Vector,
    /// Sine and cosine of the heading.
    pub heading: (f32, f32),
    pub shape: Shape,
    pub material: Material,
    pub class: Class,
    pub reflectivity: f32,
}

/// Where a ray ended. Nothing comes back from an `absorbed` one.
pub struct Hit {
    pub distance: f32,
    pub class: Class,
    pub reflectivity: f32,
    pub absorbed: bool,
}

/// The part of a ray inside a solid, narrowed by one boundary after another.
struct Span {
    origin: Vector,
    direction: Vector,
    enter: f32,
    exit: f32,
}

impl Span {
    /// Keeps the part where `normal . p <= offset`.
    fn clip_plane(&mut self, normal: Vector, offset: f32) {
        let (gap, rate) = (offset - dot(normal, self.origin), dot(normal, self.direction));
        if rate < 0.0 {
            self.enter = self.enter.max(gap / rate);
        } else {
            self.exit = self.exit.min(gap / rate.abs());
        }
    }

    /// Keeps the part within `radius` of the centre, measured over the axes that `mask` selects.
    fn clip_round(&mut self, mask: Vector, radius: f32) {
        let [o, d] = [self.origin, self.direction].map(|v| [0, 1, 2].map(|k| v[k] * mask[k]));
        let closest = -dot(o, d) / dot(d, d);
        let miss = [0, 1, 2].map(|k| o[k] + closest * d[k]);
        let reach = ((radius * radius - dot(miss, miss)) / dot(d, d)).max(0.0).sqrt();
        self.enter = self.enter.max(closest - reach);
        self.exit = self.exit.min(closest + reach);
    }
}

fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl Solid {
    fn span(&self, origin: Vector, direction: Vector) -> Option<Span> {
        let (sin, cos) = self.heading;
        let to_cube = |[x, y, z]: Vector| {
            let [a, b, c] = self.half;
            [(cos * x + sin * y) / a, (cos * y - sin * x) / b, z / c]
        };
        let origin = to_cube([0, 1, 2].map(|k| origin[k] - self.centre[k]));
        let mut span = Span { origin, direction: to_cube(direction), enter: 0.0, exit: f32::MAX };
        for (start, step) in origin.into_iter().zip(span.direction) {
            let [a, b] = [-1.0, 1.0].map(|face| (face - start) / step);
            (span.enter, span.exit) = (span.enter.max(a.min(b)), span.exit.min(a.max(b)));
        }
        if span.enter >= span.exit {
            return None;
        }
        match self.shape {
            Shape::Block => {}
            Shape::Rounded(radius) => span.clip_round([1.0; 3], radius),
            Shape::Column => span.clip_round([1.0, 1.0, 0.0], 1.0),
            Shape::Tapered(x, y) => {
                for sign in [-1.0, 1.0] {
                    span.clip_plane([sign, 0.0, 0.5 * (1.0 - x)], 0.5 * (1.0 + x));
                    span.clip_plane([0.0, sign, 0.5 * (1.0 - y)], 0.5 * (1.0 + y));
                }
            }
        }
        (0.0 < span.enter && span.enter < span.exit).then_some(span)
    }

    /// `None` if the ray misses the solid or passes through it.
    pub fn intersect(&self, origin: Vector, direction: Vector, dice: &mut Dice) -> Option<Hit> {
        let span = self.span(origin, direction)?;
        let cube = [0, 1, 2].map(|k| span.origin[k] + span.enter * span.direction[k]);
        let along = cube[0] * self.half[0] + cube[1] * self.half[1] + 100.0;
        let up = (cube[2] + 1.0) * self.half[2];
        let (inward, loss) = match self.material {
            Material::Hard { loss } => (0.0, loss),
            Material::Foliage { depth, lumps } => {
                let (u, v) = (along + self.centre[0], up + self.centre[1]);
                let relief = 1.0 + 0.65 * noise(1.5 * u, 1.5 * v) + 0.35 * noise(6.0 * u, 6.0 * v);
                (lumps * relief - depth * dice.between(1e-4, 1.0).ln(), 0.03)
            }
            Material::Bars { pitch, fill } => {
                let is_rail = cube[2].abs() > 0.85;
                (is_rail || (along / pitch).fract() < fill).then_some((0.0, 0.0))?
            }
            Material::Facade { pitch, recess } => {
                let (bay, floor) = (along / pitch, up / 2.9);
                let look = lattice(bay as i32, floor as i32);
                match bay.fract() < 0.45 && floor.fract() > 0.5 && look > -0.6 {
                    true if look > 0.5 => (dice.pick(&[recess, recess + 2.5 * look]), 0.5),
                    true => (recess, 0.15),
                    false => (0.0, 0.0),
                }
            }
            Material::Cabin => {
                let is_frame = cube[2] > 0.75 || (along / 0.9).fract() < 0.18;
                if is_frame { (0.0, 0.05) } else { dice.chance(0.5).then_some((0.0, 0.7))? }
            }
        };
        let distance = span.enter + inward;
        (distance < span.exit).then(|| Hit {
            distance,
            class: self.class,
            reflectivity: self.reflectivity,
            absorbed: dice.chance(loss),
        })
    }
}
