//! Hedges, bushes and trees.

use glam::{Vec3, vec3};

use super::site::Site;
use crate::scene::dice::Dice;
use crate::scene::hit::Class;
use crate::scene::material::{Material, Paint};
use crate::scene::solid::Shape;

/// One kind of foliage, which the pieces of a plant share.
#[derive(Clone, Copy)]
pub struct Leaves(Material, Paint);

impl Leaves {
    /// `looseness` runs from 0, for a clipped hedge, to 1, for a thin crown.
    pub fn new(dice: &mut Dice, looseness: f32) -> Self {
        let depth = 0.014 * 22f32.powf(looseness) * dice.scale(0.75, 1.4);
        let lumps = 0.025 * 12f32.powf(looseness) * dice.scale(0.5, 2.0);
        let gaps = looseness * dice.between(0.1, 0.5);
        Self(Material::Foliage { depth, lumps, gaps }, Paint::matt(dice.scale(0.12, 0.45)))
    }
}

impl Site<'_> {
    fn leaves(
        &mut self,
        Leaves(material, paint): Leaves,
        round: f32,
        foot: [f32; 3],
        size: [f32; 3],
    ) {
        (self.class, self.paint) = (Class::Vegetation, paint);
        self.add(Shape::Rounded(round), material, foot, size);
    }

    fn some_leaves(&mut self, tightest: f32, loosest: f32) -> Leaves {
        let looseness = self.dice.between(tightest, loosest);
        Leaves::new(self.dice, looseness)
    }

    /// `wildness` is 0 for a clipped one.
    pub fn hedge(&mut self, leaves: Leaves, [length, width, height]: [f32; 3], wildness: f32) {
        self.lean(0.01 + 0.06 * wildness);
        let [width, height] =
            [width, height].map(|side| side * (1.0 + self.dice.around(0.03 + 0.3 * wildness)));
        let round = 1.68 - 0.45 * wildness;
        self.leaves(
            leaves,
            round,
            [0.0, 0.0, -0.4],
            [length * (1.15 + wildness), width, height + 0.4],
        );
    }

    pub fn bush(&mut self, radius: f32) {
        let leaves = self.some_leaves(0.1, 0.85);
        let (tall, round) = (self.dice.scale(1.3, 3.6), self.dice.between(1.0, 1.25));
        for _ in 0..=self.dice.up_to(3) {
            let dice = &mut *self.dice;
            let size = [2.0, 2.0, tall].map(|side| side * radius * dice.between(0.6, 1.2));
            let foot = [dice.around(radius), dice.around(0.5 * radius), -0.2 * size[2]];
            self.leaves(leaves, round, foot, size);
        }
    }

    /// A bed of low shrubs, or a patch of weeds.
    pub fn undergrowth(&mut self, width: f32) {
        let leaves = self.some_leaves(0.15, 0.8);
        let size = [self.dice.between(2.0, 8.0), width, 0.4 + self.dice.scale(0.35, 1.3)];
        self.leaves(leaves, 1.3, [0.0, 0.0, -0.4], size);
    }

    /// From a slim cypress to a fir, with boughs down to the ground or nearly.
    pub fn conifer(&mut self) {
        let leaves = self.some_leaves(0.15, 0.7);
        let height = self.dice.scale(1.6, 12.0);
        let width = height * self.dice.between(0.28, 0.55);
        let bare = self.dice.pick(&[-0.05, -0.05, 0.12]) * height;
        self.wood([Vec3::NEG_Z, 0.5 * height * Vec3::Z], 0.03 * height);
        for tier in [0.0, 0.2, 0.4, 0.6] {
            let size = [width * (1.0 - 1.2 * tier), width * (1.0 - 1.2 * tier), 0.42 * height];
            self.leaves(leaves, 1.08, [0.0, 0.0, bare + tier * height], size);
        }
    }

    fn wood(&mut self, ends: [Vec3; 2], girth: f32) {
        (self.class, self.paint) = (Class::Vegetation, Paint::matt(self.dice.between(0.15, 0.45)));
        let bark = Material::Rough(self.dice.between(0.01, 0.035) * girth.min(0.5) + 0.002);
        self.stretch(Shape::Column, bark, ends, [girth, 0.9 * girth]);
    }

    /// A young tree between its stakes.
    pub(super) fn sapling(&mut self) {
        for x in [-0.35, 0.35].into_iter().take(self.dice.up_to(2) as usize) {
            self.post(x, 1.9, 0.08);
        }
        let (girth, leaves) = (self.dice.between(0.07, 0.16), self.some_leaves(0.7, 1.0));
        self.wood([Vec3::NEG_Z, 3.0 * Vec3::Z], girth);
        self.leaves(leaves, 1.0, [0.0, 0.0, 2.0], [1.6, 1.6, 2.6]);
    }

    pub fn tree(&mut self) {
        self.lean(0.04);
        let girth = self.dice.scale(0.12, 0.8);
        let fork = self.dice.between(1.3, 3.0) + 2.0 * girth;
        let radius = (0.8 + 5.0 * girth) * self.dice.between(0.7, 1.2);
        let mut top = Vec3::ZERO;
        for stem in 0..self.dice.pick(&[1, 1, 1, 1, 1, 2, 3]) {
            let splay = if stem == 0 { 0.06 } else { 0.5 };
            let knee = vec3(self.dice.around(splay), self.dice.around(splay), 0.45 * fork);
            top = 2.2 * knee + vec3(self.dice.around(0.15), self.dice.around(0.15), 0.0);
            self.wood([-0.3 * Vec3::Z, knee], girth);
            self.wood([knee, top], 0.88 * girth);
        }
        self.wood([-0.3 * Vec3::Z, Vec3::ZERO], 1.25 * girth);
        let leaves = self.some_leaves(0.55, 1.0);
        let is_bare = self.dice.chance(0.08);
        for _ in 0..5 {
            let dice = &mut *self.dice;
            let bough = radius * vec3(dice.around(0.7), dice.around(0.7), dice.between(0.3, 1.4));
            let size = [1.4, 1.4, 1.4].map(|side| side * radius * dice.between(0.6, 1.2));
            self.wood([top, top + bough], 0.45 * girth);
            if !is_bare {
                self.leaves(leaves, 1.0, (top + bough - 0.5 * size[2] * Vec3::Z).into(), size);
            }
        }
        // Ivy, or shoots around the foot.
        if self.dice.chance(0.15) {
            let (leaves, width) = (self.some_leaves(0.3, 0.7), girth + self.dice.between(0.3, 0.9));
            let height = self.dice.between(1.0, fork + 1.0);
            self.leaves(leaves, 1.15, [0.0, 0.0, -0.3], [width, width, height]);
        }
    }
}
