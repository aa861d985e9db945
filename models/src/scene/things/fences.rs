//! Fences, walls and guard rails, in pieces that follow the ground.

use super::site::Site;
use crate::scene::dice::Dice;
use crate::scene::material::{Material, Paint};
use crate::scene::solid::Shape;

/// One style, which the pieces of a fence share.
#[derive(Clone, Copy)]
pub struct Fence {
    material: Material,
    paint: Paint,
    height: f32,
    thickness: f32,
    /// The height of the wall on which it stands, or if negative of the gap under it.
    plinth: f32,
    post: f32,
    /// The chance that a piece carries a banner or a board.
    banners: f32,
}

impl Fence {
    pub fn random(dice: &mut Dice, tallest: f32) -> Self {
        let (pitch, fill) = (dice.between(0.09, 0.2), dice.between(0.25, 0.8));
        let boards = |is_upright, depth| Material::Ribbed { pitch, depth, is_upright };
        let (material, thickness) = match dice.up_to(15) {
            0..=2 => (Material::Bars { pitch, fill, slant: 0.0 }, 0.05),
            3 | 14 | 15 => (
                Material::Bars {
                    pitch: dice.scale(1.0, 2.5) * pitch,
                    fill: 0.1 + 0.5 * fill,
                    slant: dice.between(0.5, 1.0),
                },
                0.07,
            ),
            4 => (Material::Bars { pitch: 2.0 * pitch, fill, slant: 2.0 }, 0.05),
            5 | 6 => (Material::Mesh(dice.scale(0.06, 0.6)), 0.03),
            7 | 8 => (boards(dice.chance(0.6), dice.scale(0.005, 0.03)), 0.14),
            9 | 10 => (Material::Rough(dice.scale(0.002, 0.012)), 0.3),
            _ => (Material::Plain, dice.scale(0.05, 0.4)),
        };
        Self {
            material,
            paint: Paint::any(dice),
            height: dice.between(if thickness > 0.2 { 0.3 } else { 0.75 }, tallest),
            thickness,
            plinth: dice.pick(&[-0.1, -0.05, 0.0, 0.0, 0.2, 0.5]),
            post: dice.pick(&[0.06, 0.08, 0.12, 0.35]),
            banners: if tallest > 2.0 { dice.pick(&[0.0, 0.0, 0.0, 0.1, 0.6]) } else { 0.0 },
        }
    }
}

impl Site<'_> {
    pub fn fence(&mut self, style: Fence, length: f32) {
        let Fence { material, paint, height, thickness, plinth, post, banners } = style;
        self.lean(0.008);
        if plinth > 0.0 {
            self.paint = Paint::matt(0.25);
            self.block([0.0, 0.0, -0.5], [length, 0.22, 0.5 + plinth]);
        }
        self.paint = paint;
        let gap = if thickness > 0.2 { -0.4 } else { -plinth.min(0.0) };
        self.add(Shape::Block, material, [0.0, 0.0, gap], [length, thickness, height - gap]);
        self.block([0.5 * length, 0.0, -0.3], [post, post, height + 0.38]);
        if self.dice.chance(banners) {
            self.paint = Paint::any(self.dice);
            let size = [length * self.dice.between(0.5, 1.0), 0.06, self.dice.between(0.6, 1.8)];
            let foot = [0.0, self.dice.around(0.15), self.dice.between(0.3, 1.1)];
            self.add(Shape::Block, Material::Rough(0.004), foot, size);
        }
    }

    /// Of steel, or else of concrete.
    pub fn guard_rail(&mut self, length: f32, is_steel: bool) {
        self.paint = Paint::matt(0.2);
        if is_steel {
            let folds = Material::Ribbed { pitch: 0.16, depth: 0.03, is_upright: false };
            self.add(Shape::Block, folds, [0.0, 0.0, 0.42], [length, 0.14, 0.33]);
            self.block([0.0, 0.0, -0.3], [0.1, 0.1, 0.95]);
        } else {
            self.add(
                Shape::Tapered(1.0, 0.3),
                Material::Plain,
                [0.0, 0.0, -0.2],
                [length, 0.7, 1.1],
            );
        }
    }
}
