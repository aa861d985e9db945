//! Cars, vans, trucks and buses. They face along x.

use glam::{Quat, vec3};

use super::site::Site;
use crate::scene::hit::Class;
use crate::scene::material::{Material, Paint};
use crate::scene::solid::Shape;

impl Site<'_> {
    /// Four wheels, and the dark parts between them.
    fn chassis(&mut self, axle: f32, width: f32, diameter: f32) {
        let hub = Paint::matt(self.dice.scale(0.02, 0.4));
        for (x, side) in [(axle, 1.0), (axle, -1.0), (-axle, 1.0), (-axle, -1.0)] {
            let y = side * (0.5 * width - 0.15);
            self.paint = Paint::RUBBER;
            self.wheel(Material::Plain, [x, y], diameter, 0.22);
            self.paint = hub;
            let foot = [x, y + side * 0.1, 0.2 * diameter];
            let size = [0.6 * diameter, 0.08, 0.6 * diameter];
            self.add(Shape::Rounded(1.1), Material::Rough(0.01), foot, size);
        }
        self.paint = Paint::RUBBER;
        self.block([0.0, 0.0, 0.35 * diameter], [2.0 * axle + 0.7, width - 0.5, 0.7 * diameter]);
    }

    fn plates_and_lamps(&mut self, length: f32, width: f32, lamp_height: f32) {
        self.paint = Paint::REFLECTOR;
        let rear = self.dice.between(0.4, lamp_height - 0.1);
        self.block([0.5 * length - 0.03, 0.0, 0.38], [0.05, 0.5, 0.12]);
        self.block([0.03 - 0.5 * length, 0.0, rear], [0.05, 0.5, 0.12]);
        self.paint = Paint::matt(self.dice.scale(0.1, 2.0));
        for side in [-0.33, 0.33] {
            let foot = [0.17 - 0.5 * length, side * width, lamp_height - 0.12];
            self.add(Shape::Rounded(1.3), Material::Plain, foot, [0.2, 0.26, 0.13]);
        }
    }

    fn windows(&mut self, sill: f32, back: f32) -> Material {
        Material::Cabin { sill, back, clear_from: self.dice.between(0.2, 1.2) }
    }

    pub fn car(&mut self) {
        let dice = &mut *self.dice;
        // Length, height, the cabin's share of the length, and how square its back is.
        let (length, height, share, back) = match dice.up_to(19) {
            0..=5 => (dice.between(3.4, 4.4), dice.between(1.42, 1.58), 0.8, dice.pick(&[3, 4])),
            6..=10 => (dice.between(4.3, 5.0), dice.between(1.36, 1.5), 0.72, 2),
            11..=13 => (dice.between(4.3, 4.9), dice.between(1.42, 1.55), 0.8, 4),
            14..=17 => (dice.between(4.1, 5.0), dice.between(1.6, 1.9), 0.8, dice.pick(&[4, 6])),
            _ => (dice.between(4.6, 6.0), dice.between(1.9, 2.6), 0.92, 14),
        };
        let is_van = share > 0.9;
        let width = 1.35 + 0.1 * length + dice.around(0.07);
        let waist = (0.64 * height + dice.around(0.05)).min(1.25);
        let (floor, wheel) = (dice.between(0.13, 0.24), 0.4 + 0.25 * waist);
        let (axle, rake) = (length * dice.between(0.29, 0.32), dice.between(0.01, 0.045));
        let lacquer =
            if is_van && dice.chance(0.6) { Paint::any(dice) } else { Paint::lacquer(dice) };
        let body = [dice.pick(&[4, 5, 6]), back.max(dice.pick(&[5, 8])), dice.pick(&[5, 8]), 5];
        (self.class, self.paint) = (Class::Car, lacquer);
        self.add_turned(
            Shape::Smooth(body),
            Material::Body { axle, arch: 0.5 * wheel + 0.06 },
            vec3(0.0, 0.0, 0.5 * (floor + waist)),
            vec3(length, width, waist - floor),
            Quat::from_rotation_y(rake),
        );

        // The cabin is a dome that is sunk into the body.
        let rise = height - 0.72 * waist;
        let middle = if back == 2 { -0.06 * length } else { 0.03 - 0.5 * length * (1.0 - share) };
        let is_closed = is_van && self.dice.chance(0.6);
        let glass =
            self.windows((0.3 * waist / rise).max(0.25), if is_closed { 0.35 } else { -1.0 });
        let dome = if is_van { [4, back, 10, 8] } else { [self.dice.pick(&[2, 3]), back, 4, 4] };
        let size = [share * length, 0.95 * width, 2.0 * rise];
        self.add(Shape::Smooth(dome), glass, [middle, 0.0, height - 2.0 * rise], size);
        for side in [-0.5, 0.5] {
            let foot = [0.17 * length, side * (width + 0.1), waist];
            self.add(Shape::Rounded(1.2), Material::Plain, foot, [0.1, 0.22, 0.14]);
        }
        self.paint = Paint::matt(self.dice.scale(0.01, 0.15));
        for (x, y) in [(-0.1, 0.36), (-0.1, -0.36), (-1.0, 0.36), (-1.0, -0.36)] {
            let size = [0.25, 0.45, self.dice.between(0.35, 0.6)];
            self.add(Shape::Rounded(1.15), Material::Plain, [x, y, waist - 0.25], size);
        }
        self.chassis(axle, width, wheel);
        self.plates_and_lamps(length, width, waist - 0.1);
    }

    /// With a box, or with an open bed as on a pickup.
    pub fn truck(&mut self) {
        let dice = &mut *self.dice;
        let is_pickup = dice.chance(0.3);
        let (length, width, cab, bed, top) = if is_pickup {
            (dice.between(5.0, 6.0), 1.95, dice.between(1.75, 2.0), 0.45, dice.between(1.15, 1.4))
        } else {
            let (cab, bed) = (dice.between(2.2, 3.1), dice.between(0.7, 1.1));
            let top = if dice.chance(0.75) { cab + dice.between(0.2, 0.9) } else { bed + 0.6 };
            (dice.between(5.5, 9.5), dice.between(2.1, 2.5), cab, bed, top)
        };
        let bonnet = if is_pickup { 1.2 } else { dice.pick(&[0.0, 0.7]) };
        let (front, load) = (0.5 * length, length - 2.0 - bonnet);
        self.class = Class::Truck;
        self.add(
            Shape::Smooth([30; 4]),
            Material::Plain,
            [0.5 * load - front, 0.0, bed],
            [load, width, top - bed],
        );
        self.paint = Paint::lacquer(self.dice);
        let glass = self.windows(0.15, -1.0);
        self.add(
            Shape::Smooth([4, 12, 8, 8]),
            glass,
            [front - bonnet - 1.0, 0.0, 0.35],
            [2.0, width, cab - 0.35],
        );
        self.add(
            Shape::Smooth([6; 4]),
            Material::Rough(0.01),
            [front - 1.1, 0.0, 0.35],
            [2.2, width, 0.9],
        );
        self.chassis(0.32 * length, width, if is_pickup { 0.8 } else { 0.95 });
        self.plates_and_lamps(length, width, 0.9);
    }

    pub fn bus(&mut self) {
        let (length, height) = (self.dice.between(8.0, 12.0), self.dice.between(2.9, 3.4));
        let (axle, powers) = (0.28 * length, [40, 40, 14, 14]);
        (self.class, self.paint) = (Class::Bus, Paint::lacquer(self.dice));
        self.add(
            Shape::Smooth(powers),
            Material::Body { axle, arch: 0.6 },
            [0.0, 0.0, 0.3],
            [length, 2.5, 1.1],
        );
        let glass = self.windows(-0.75, -0.95);
        self.add(Shape::Smooth(powers), glass, [0.0, 0.0, 1.1], [length, 2.5, height - 1.1]);
        self.chassis(axle, 2.5, 0.95);
        self.plates_and_lamps(length, 2.5, 1.0);
    }
}
