//! The things that stand in a street, each made of a few solids.

use super::dice::Dice;
use super::solid::{Class, Material, Shape, Solid, Vector};

const MATT: Material = Material::Hard { loss: 0.0 };

/// A spot on the ground on which to build one thing. Its x axis is the thing's length.
pub struct Site<'a> {
    pub base: Vector,
    pub heading: f32,
    pub dice: &'a mut Dice,
    pub solids: &'a mut Vec<Solid>,
}

impl Site<'_> {
    /// Adds a solid of `size` with the middle of its underside at `foot`.
    fn add(&mut self, class: Class, shape: Shape, material: Material, foot: Vector, size: Vector) {
        let (sin, cos) = self.heading.sin_cos();
        let [x, y, z] = foot;
        let offset = [cos * x - sin * y, sin * x + cos * y, z + 0.5 * size[2]];
        let reflectivity = match class {
            Class::Vegetation => self.dice.between(0.15, 0.5),
            // Glossy paint and glass send most of the light elsewhere.
            Class::Car => self.dice.scale(0.005, 0.4),
            _ => self.dice.between(0.02, 0.6),
        };
        self.solids.push(Solid {
            centre: [0, 1, 2].map(|k| self.base[k] + offset[k]),
            half: size.map(|side| 0.5 * side),
            heading: (sin, cos),
            shape,
            material,
            class,
            reflectivity,
        });
    }

    fn block(&mut self, foot: Vector, size: Vector) {
        self.add(Class::Manmade, Shape::Block, MATT, foot, size);
    }

    fn wheels(&mut self, class: Class, axle: f32, width: f32, diameter: f32) {
        for (x, y) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
            let (foot, size) =
                ([x * axle, y * (0.5 * width - 0.13), 0.0], [diameter, 0.24, diameter]);
            self.add(class, Shape::Rounded(1.2), Material::Hard { loss: 0.15 }, foot, size);
        }
    }

    pub fn car(&mut self) {
        let dice = &mut *self.dice;
        let (length, width) = (dice.between(3.6, 4.9), dice.between(1.65, 1.9));
        let is_van = dice.chance(0.15);
        let waist = dice.between(0.85, 1.05) + if is_van { 0.15 } else { 0.0 };
        let cabin = dice.between(0.45, 0.62) + if is_van { 0.3 } else { 0.0 };
        let share = dice.between(if is_van { 0.78 } else { 0.58 }, 0.82);
        let rear = -0.45 * length * (1.0 - share) * (share - 0.45) / 0.37;
        let paint = Material::Hard { loss: dice.scale(0.01, 0.45) };
        let (body, roof) = (dice.between(1.3, 1.5), dice.between(0.5, 0.75));
        let mut part =
            |shape, material, foot, size| self.add(Class::Car, shape, material, foot, size);
        part(Shape::Rounded(body), paint, [0.0, 0.0, 0.2], [length, width, waist - 0.2]);
        let size = [length * share, 0.94 * width, cabin + 0.05];
        part(Shape::Tapered(roof, 0.78), Material::Cabin, [rear, 0.0, waist - 0.05], size);
        for (x, y) in [(0.1, 0.36), (0.1, -0.36), (-0.8, 0.36), (-0.8, -0.36)] {
            part(Shape::Rounded(1.2), MATT, [x, y, waist - 0.2], [0.25, 0.45, 0.5]);
        }
        self.wheels(Class::Car, 0.31 * length, width, 0.64);
    }

    pub fn truck(&mut self) {
        let dice = &mut *self.dice;
        let (length, width) = (dice.between(5.5, 9.5), dice.between(2.1, 2.5));
        let (top, bed) = (dice.between(2.5, 3.7), dice.between(0.6, 1.0));
        let cab = 0.5 * length - 0.9;
        let mut part =
            |shape, material, foot, size| self.add(Class::Truck, shape, material, foot, size);
        part(Shape::Block, MATT, [-1.0, 0.0, bed], [length - 2.0, width, top - bed]);
        part(Shape::Block, MATT, [0.0, 0.0, 0.4], [length - 0.4, 1.2, bed - 0.4]);
        part(Shape::Rounded(1.55), MATT, [cab, 0.0, 0.4], [1.8, width, 1.2]);
        part(Shape::Tapered(0.8, 0.9), Material::Cabin, [cab, 0.0, 1.6], [1.8, width, 0.85]);
        self.wheels(Class::Truck, 0.33 * length, width, 0.95);
    }

    pub fn person(&mut self) {
        let tall = self.dice.between(1.5, 1.95);
        let stride = self.dice.around(0.22);
        let mut part = |shape, foot, size| self.add(Class::Pedestrian, shape, MATT, foot, size);
        for side in [-1.0, 1.0] {
            part(Shape::Column, [side * stride, side * 0.1, 0.0], [0.17, 0.17, 0.52 * tall]);
            part(
                Shape::Column,
                [-side * stride, side * 0.26, 0.45 * tall],
                [0.1, 0.1, 0.35 * tall],
            );
        }
        part(Shape::Rounded(1.25), [0.0, 0.0, 0.47 * tall], [0.3, 0.46, 0.39 * tall]);
        part(Shape::Rounded(1.0), [0.0, 0.0, 0.85 * tall], [0.21, 0.18, 0.15 * tall]);
    }

    /// A bollard, a sign or a street lamp.
    pub fn pole(&mut self) {
        let (height, girth) = (self.dice.scale(0.9, 9.0), self.dice.between(0.07, 0.22));
        self.add(Class::Manmade, Shape::Column, MATT, [0.0; 3], [girth, girth, height]);
        if height > 5.0 {
            self.block([0.0, 0.0, height], [0.2, 2.0, 0.15]);
        } else if height > 2.0 {
            let side = self.dice.between(0.4, 1.0);
            self.block([0.1, 0.0, height - side], [0.04, side, side]);
        }
    }

    /// A cabinet, a bin or a shed.
    pub fn cabinet(&mut self) {
        let size =
            [self.dice.scale(0.4, 2.5), self.dice.scale(0.4, 1.5), self.dice.between(1.0, 2.3)];
        self.block([0.0, 0.0, -0.2], size);
    }

    pub fn building(&mut self, length: f32, depth: f32, height: f32) {
        let dice = &mut *self.dice;
        let walls =
            Material::Facade { pitch: dice.between(1.8, 4.5), recess: dice.between(0.05, 0.3) };
        let (roof, hip) = (dice.between(1.5, 4.0), dice.pick(&[1.0, 0.5]));
        let size = [length, depth, height + 2.0];
        self.add(Class::Manmade, Shape::Block, walls, [0.0, 0.0, -2.0], size);
        if self.dice.chance(0.7) {
            let size = [length + 0.6, depth + 0.8, roof];
            self.add(Class::Manmade, Shape::Tapered(hip, 0.02), MATT, [0.0, 0.0, height], size);
        }
        // Porches, bays, steps and balconies.
        for _ in 0..self.dice.up_to(5) {
            let dice = &mut *self.dice;
            let level = dice.pick(&[-0.5, -0.5, 2.4]);
            let foot = [dice.around(0.45 * length), dice.pick(&[-0.5, 0.5]) * depth, level];
            let size = [dice.scale(0.2, 4.0), dice.scale(0.2, 2.0), dice.between(0.8, height)];
            self.block(foot, size);
        }
    }

    /// A wall if `fill` is 1, and otherwise a fence of bars.
    pub fn fence(&mut self, length: f32, height: f32, fill: f32, plinth: f32) {
        let bars = Material::Bars { pitch: 0.05 + 0.12 * fill, fill };
        self.add(Class::Manmade, Shape::Block, bars, [0.0; 3], [length, 0.05, height]);
        self.block([0.0, 0.0, -0.5], [length, 0.2, 0.5 + plinth]);
        self.block([0.5 * length, 0.0, -0.3], [0.12, 0.12, height + 0.35]);
    }

    pub fn guard_rail(&mut self, length: f32) {
        self.add(Class::Manmade, Shape::Rounded(1.6), MATT, [0.0, 0.0, 0.42], [length, 0.16, 0.33]);
        self.block([0.0, 0.0, -0.3], [0.1, 0.1, 0.95]);
    }

    fn leaves(&mut self, shape: Shape, depth: f32, foot: Vector, size: Vector) {
        let lumps = self.dice.between(0.3, 1.2) * depth.clamp(0.06, 0.4);
        self.add(Class::Vegetation, shape, Material::Foliage { depth, lumps }, foot, size);
    }

    pub fn hedge(&mut self, length: f32, height: f32, depth: f32) {
        let (width, round) = (self.dice.between(0.8, 1.3), self.dice.between(1.35, 1.7));
        let size = [length + 0.8, width, height * self.dice.between(0.95, 1.08) + 0.4];
        self.leaves(Shape::Rounded(round), depth, [0.0, 0.0, -0.4], size);
    }

    pub fn bush(&mut self, radius: f32) {
        let depth = self.dice.scale(0.04, 0.3) * radius.sqrt();
        for _ in 0..=self.dice.up_to(2) {
            let dice = &mut *self.dice;
            let size = [2.0, 2.0, 2.4].map(|side| side * radius * dice.between(0.6, 1.2));
            let foot = [dice.around(radius), dice.around(0.4 * radius), -0.25 * size[2]];
            self.leaves(Shape::Rounded(1.05), depth, foot, size);
        }
    }

    /// A patch of tall weeds or low shrubs.
    pub fn undergrowth(&mut self, width: f32) {
        let size = [self.dice.between(3.0, 9.0), width, self.dice.between(1.0, 2.0)];
        let depth = self.dice.scale(0.1, 0.6);
        self.leaves(Shape::Rounded(1.2), depth, [0.0, 0.0, -0.6], size);
    }

    pub fn tree(&mut self) {
        let dice = &mut *self.dice;
        let (trunk, girth) = (dice.between(1.8, 4.5), dice.scale(0.15, 0.7));
        let (radius, depth) = (dice.between(1.3, 3.8), dice.scale(0.2, 1.2));
        let bark = Material::Foliage { depth: 0.008, lumps: 0.02 };
        let size = [girth, girth, trunk + radius];
        self.add(Class::Vegetation, Shape::Column, bark, [0.0, 0.0, -0.3], size);
        for _ in 0..3 {
            let dice = &mut *self.dice;
            let [x, y] = [(); 2].map(|()| dice.around(0.5 * radius));
            let size = [1.7, 1.7, 2.0].map(|side| side * radius * dice.between(0.6, 1.2));
            let foot = [x, y, trunk + dice.between(-0.4, radius)];
            self.leaves(Shape::Rounded(1.0), depth, foot, size);
        }
    }
}
