//! Houses, shops and garages.

use super::site::Site;
use crate::scene::material::{Material, Paint};
use crate::scene::solid::Shape;

/// Walls reach this far below their site, so that they meet a slope.
const FOOTING: f32 = 2.0;

impl Site<'_> {
    pub fn building(&mut self, length: f32, depth: f32, height: f32) {
        let dice = &mut *self.dice;
        let glazed =
            if dice.chance(0.15) { dice.between(0.6, 0.9) } else { dice.between(0.2, 0.55) };
        let (pitch, recess) = (dice.between(1.8, 4.5), dice.between(0.05, 0.3));
        let walls = match dice.up_to(9) {
            0 => Material::Ribbed {
                pitch: 0.1 * pitch,
                depth: 0.1 * recess,
                is_upright: dice.chance(0.5),
            },
            _ => Material::Facade { pitch, recess, glazed },
        };
        let (roof, hip) = (dice.between(1.5, 4.0), dice.pick(&[1.0, 0.5]));
        self.add(Shape::Block, walls, [0.0, 0.0, -FOOTING], [length, depth, height + FOOTING]);
        if self.dice.chance(0.7) {
            let size = [length + 0.6, depth + 0.8, roof];
            self.add(Shape::Tapered(hip, 0.02), Material::Rough(0.01), [0.0, 0.0, height], size);
        }
        for side in [-0.5, 0.5] {
            for _ in 0..self.dice.up_to(5) {
                let x = self.dice.around(0.48 * length);
                self.annex(x, side * depth, height, walls);
            }
        }
    }

    /// Something that sticks out of the wall at `y`.
    fn annex(&mut self, x: f32, y: f32, height: f32, walls: Material) {
        let (wide, deep) = (self.dice.between(1.2, 4.0), self.dice.between(0.6, 3.0));
        let outside = y + 0.45 * deep * y.signum();
        match self.dice.up_to(6) {
            0 => self.tube([x, 1.02 * y, -0.5], [x, 1.02 * y, height], 0.11),
            1 => self.block([x, y, -0.5], [0.15 * wide, 0.2 * deep, height + 0.5]),
            2 => self.add(Shape::Block, walls, [x, y, -FOOTING], [wide, deep, height + FOOTING]),
            3 => {
                for step in 0..2 + self.dice.up_to(4) {
                    let size = [wide, 3.0 - 0.45 * step as f32, 0.67 + 0.17 * step as f32];
                    self.block([x, y, -0.5], size);
                }
            }
            4 => {
                let railing =
                    Material::Bars { pitch: 0.12, fill: self.dice.between(0.3, 1.2), slant: 0.0 };
                let first = self.dice.between(0.6, 3.0);
                for floor in 0..(height / 2.9) as u32 {
                    let level = first + 2.9 * floor as f32;
                    self.block([x, y, level], [wide, deep, 0.18]);
                    self.add(Shape::Block, railing, [x, y, level], [wide, deep, 1.1]);
                }
            }
            _ => {
                self.block([x, y, 2.4], [wide, deep, 0.15]);
                for end in [-0.45, 0.45].into_iter().filter(|_| deep > 1.5) {
                    self.block([x + end * wide, outside, -0.5], [0.06 * wide, 0.06 * wide, 2.9]);
                }
            }
        }
    }

    /// A garage, a shed or a container, which is as large as a van.
    pub fn shed(&mut self) {
        let dice = &mut *self.dice;
        let size = [dice.between(2.2, 6.0), dice.between(2.2, 6.0), dice.between(2.1, 3.0) + 0.5];
        let (pitch, depth) = (dice.between(0.1, 0.5), dice.scale(0.002, 0.03));
        let walls = Material::Ribbed { pitch, depth, is_upright: dice.chance(0.5) };
        let eaves = dice.between(0.0, 0.6);
        self.add(Shape::Block, walls, [0.0, 0.0, -0.5], size);
        self.paint = Paint::any(self.dice);
        self.block([0.0, 0.0, size[2] - 0.55], [size[0] + eaves, size[1] + eaves, 0.2]);
        let door = [0.8 * size[0], size[1] + 0.06, 2.0];
        self.block([0.0, 0.0, 0.0], door);
    }
}
