//! Bicycles and motorcycles, parked or ridden. They face along x.

use glam::vec3;

use super::people::Posture;
use super::site::Site;
use crate::scene::hit::Class;
use crate::scene::material::{Material, Paint};
use crate::scene::solid::Shape;

impl Site<'_> {
    pub fn two_wheeler(&mut self, is_ridden: bool) {
        self.lean(if is_ridden { 0.02 } else { 0.06 });
        let crank = self.dice.around(0.35);
        let (saddle, legs) = if self.dice.chance(0.6) {
            (self.bicycle(), [crank, -crank].map(|turn| [0.8 + turn, -0.2 + 0.3 * turn]))
        } else {
            (self.motorcycle(), [[1.25, -0.3]; 2])
        };
        if is_ridden {
            let (stoop, tall) = (self.dice.between(0.1, 0.75), self.dice.between(1.6, 1.9));
            let seat = Some(vec3(-0.25, 0.0, saddle + 0.06));
            self.body(&Posture { stoop, legs, arms: [[0.7, 1.1]; 2], seat }, tall);
        }
    }

    /// Gives the saddle's height. Tubes are as thick as a beam sees them.
    fn bicycle(&mut self) -> f32 {
        let saddle = self.dice.between(0.85, 1.0);
        (self.class, self.paint) = (Class::Bicycle, Paint::matt(self.dice.scale(0.02, 0.3)));
        let [rear, front] = [-0.53, 0.55].map(|x| [x, 0.0, 0.34]);
        let (pedals, seat, stem) = ([-0.1, 0.0, 0.28], [-0.27, 0.0, saddle], [0.36, 0.0, 1.0]);
        for [x, y, _] in [rear, front] {
            self.wheel(Material::Mesh(0.2), [x, y], 0.7, 0.06);
        }
        let bars = ([0.36, -0.3, 1.03], [0.36, 0.3, 1.03]);
        let frame = [(rear, pedals), (rear, seat), (pedals, seat), (pedals, stem), (seat, stem)];
        for (from, to) in frame.into_iter().chain([(stem, front), bars]) {
            self.tube(from, to, 0.055);
        }
        self.add(Shape::Rounded(1.2), Material::Plain, seat, [0.28, 0.17, 0.08]);
        if self.dice.chance(0.3) {
            self.add(
                Shape::Rounded(1.5),
                Material::Rough(0.01),
                [-0.6, 0.0, 0.6],
                [0.38, 0.34, 0.3],
            );
        }
        saddle
    }

    fn motorcycle(&mut self) -> f32 {
        let (wheel, axle) = (self.dice.between(0.45, 0.65), self.dice.between(0.62, 0.78));
        let (saddle, width) = (self.dice.between(0.72, 0.85), self.dice.between(0.35, 0.55));
        (self.class, self.paint) = (Class::Motorcycle, Paint::RUBBER);
        for x in [-axle, axle] {
            self.wheel(Material::Plain, [x, 0.0], wheel, 0.14);
        }
        self.tube([axle, 0.0, 0.3], [0.42, 0.0, 1.05], 0.14);
        self.tube([0.4, -0.36, 1.05], [0.4, 0.36, 1.05], 0.06);
        let (round, parts) = (Shape::Rounded(1.2), Material::Rough(0.025));
        self.add(round, parts, [-0.1, 0.0, 0.18], [1.0, width, 0.5]);
        self.paint = Paint::lacquer(self.dice);
        self.add(round, Material::Plain, [-0.35, 0.0, saddle - 0.3], [1.25, 0.8 * width, 0.3]);
        let fairing = [0.4, width, self.dice.between(0.4, 0.9)];
        self.add(round, parts, [0.48, 0.0, 0.5], fairing);
        if self.dice.chance(0.35) {
            self.add(
                Shape::Rounded(1.35),
                Material::Plain,
                [-0.85, 0.0, saddle],
                [0.4, 0.45, 0.32],
            );
        }
        saddle
    }
}
