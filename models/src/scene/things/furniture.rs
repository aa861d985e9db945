//! Poles, signs and the clutter of a sidewalk. Much of it is the size of a person or of a car.

use glam::Quat;

use super::site::Site;
use crate::scene::material::{Material, Paint};
use crate::scene::solid::Shape;

impl Site<'_> {
    pub fn furniture(&mut self) {
        if self.dice.chance(0.4) {
            self.turn *= Quat::from_rotation_z(self.dice.around(3.2));
        }
        match self.dice.up_to(19) {
            0..=11 => self.upright(),
            12..=15 => self.cabinet(),
            16 => self.bench(),
            17 => self.hoarding(),
            _ => self.heap(),
        }
    }

    /// Something tall and thin.
    pub fn upright(&mut self) {
        match self.dice.up_to(12) {
            0..=3 => self.lamp(),
            4..=8 => self.sign(),
            9..=11 => self.bollard(),
            _ => self.sapling(),
        }
    }

    pub(super) fn post(&mut self, x: f32, height: f32, girth: f32) {
        self.tube([x, 0.0, -0.3], [x, 0.0, height], girth);
    }

    fn lamp(&mut self) {
        let (height, girth) = (self.dice.between(3.5, 9.0), self.dice.scale(0.09, 0.28));
        self.lean(0.012);
        self.post(0.0, height, girth);
        let (foot, arm) = (self.dice.between(0.0, 1.3), self.dice.between(0.2, 2.0));
        self.post(0.0, foot, 1.3 * girth);
        self.block([0.0, 0.4 * arm, height], [0.25, arm, 0.15]);
        // A traffic light, a bin or a notice.
        if self.dice.chance(0.35) {
            let (up, tall) = (self.dice.between(0.6, 2.6), self.dice.between(0.3, 0.9));
            self.add(Shape::Rounded(1.5), Material::Plain, [0.2, 0.0, up], [0.3, 0.32, tall]);
        }
    }

    fn sign(&mut self) {
        let (mut top, girth) = (self.dice.between(1.4, 3.6), self.dice.between(0.06, 0.1));
        self.lean(0.02);
        self.post(0.0, top, girth);
        for _ in 0..=self.dice.up_to(1) {
            let (width, height) = (self.dice.between(0.3, 0.9), self.dice.between(0.25, 0.8));
            let shape =
                self.dice.pick(&[Shape::Block, Shape::Rounded(1.1), Shape::Tapered(1.0, 0.1)]);
            self.paint = self.dice.pick(&[Paint::REFLECTOR, Paint::matt(0.2)]);
            top -= height + 0.03;
            self.add(shape, Material::Plain, [0.06, 0.0, top], [0.04, width, height]);
        }
    }

    /// One or a row, or a parking meter, a hydrant or a gatepost.
    fn bollard(&mut self) {
        let (height, girth) = (self.dice.scale(0.6, 2.0), self.dice.scale(0.07, 0.4));
        let shape = self.dice.pick(&[Shape::Column, Shape::Block]);
        let surface = Material::Rough(self.dice.scale(0.001, 0.015));
        let has_head = self.dice.chance(0.25);
        for x in (0..self.dice.pick(&[1, 1, 2, 4])).map(|place| 1.5 * place as f32) {
            self.add(shape, surface, [x, 0.0, -0.2], [girth, girth, height + 0.2]);
            if has_head {
                let size = [girth + 0.1, girth + 0.15, 0.3];
                self.add(Shape::Rounded(1.4), Material::Plain, [x, 0.0, height - 0.25], size);
            }
        }
    }

    /// A cabinet, a bin, a skip or an advertising column.
    fn cabinet(&mut self) {
        let dice = &mut *self.dice;
        let size = [dice.scale(0.4, 2.4), dice.scale(0.35, 1.3), dice.scale(0.9, 2.4)];
        let shapes = [
            Shape::Block,
            Shape::Block,
            Shape::Rounded(1.6),
            Shape::Column,
            Shape::Tapered(0.85, 0.85),
        ];
        let shape = dice.pick(&shapes);
        for place in 0..self.dice.pick(&[1, 1, 1, 2, 3]) {
            let x = 1.15 * size[0] * place as f32;
            self.add(shape, Material::Plain, [x, 0.0, -0.1], size);
            self.block([x, 0.0, size[2] - 0.15], [size[0] + 0.04, size[1] + 0.04, 0.06]);
        }
    }

    fn bench(&mut self) {
        self.block([0.0, 0.0, 0.4], [1.8, 0.45, 0.07]);
        self.block([0.0, 0.25, 0.55], [1.8, 0.05, 0.3]);
        for x in [-0.7, 0.7] {
            self.block([x, 0.0, 0.0], [0.08, 0.45, 0.4]);
        }
    }

    /// A board on two posts, from a street's name to a billboard.
    fn hoarding(&mut self) {
        let (width, bottom) = (self.dice.scale(0.6, 4.0), self.dice.between(0.2, 1.8));
        let height = width * self.dice.between(0.5, 0.9) + 0.3;
        for x in [-0.45 * width, 0.45 * width] {
            self.post(x, bottom + height, 0.09);
        }
        self.block([0.0, 0.06, bottom], [width, 0.08, height]);
    }

    /// Crates, pallets and whatever else is left about.
    fn heap(&mut self) {
        for _ in 0..2 + self.dice.up_to(3) {
            self.paint = Paint::any(self.dice);
            let dice = &mut *self.dice;
            let size = [dice.scale(0.1, 1.6), dice.scale(0.1, 1.0), dice.scale(0.3, 1.6)];
            let foot = [dice.around(0.7), dice.around(0.3), dice.pick(&[-0.1, -0.1, 0.4])];
            self.block(foot, size);
        }
    }
}
