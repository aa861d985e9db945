//! Where a thing is built, and the solids that it is built from.

use glam::{Mat3, Quat, Vec3};

use crate::scene::dice::Dice;
use crate::scene::hit::Class;
use crate::scene::material::{Material, Paint};
use crate::scene::solid::{Shape, Solid};

/// A spot on the ground on which to build one thing. Its x axis is the thing's length.
pub struct Site<'a> {
    pub(super) base: Vec3,
    pub(super) turn: Quat,
    pub(super) dice: &'a mut Dice,
    pub(super) solids: &'a mut Vec<Solid>,
    /// What the next solids get.
    pub(super) class: Class,
    pub(super) paint: Paint,
}

impl<'a> Site<'a> {
    pub fn new(base: Vec3, turn: Quat, dice: &'a mut Dice, solids: &'a mut Vec<Solid>) -> Self {
        let paint = Paint::any(dice);
        Self { base, turn, dice, solids, class: Class::Manmade, paint }
    }

    pub(super) fn add_turned(
        &mut self,
        shape: Shape,
        material: Material,
        centre: Vec3,
        size: Vec3,
        turn: Quat,
    ) {
        self.solids.push(Solid {
            centre: self.base + self.turn * centre,
            half: 0.5 * size,
            inward: Mat3::from_quat((self.turn * turn).conjugate()),
            shape,
            material,
            paint: self.paint,
            class: self.class,
        });
    }

    /// Adds an upright solid of `size` with the middle of its underside at `foot`.
    pub(super) fn add(&mut self, shape: Shape, material: Material, foot: [f32; 3], size: [f32; 3]) {
        let centre = Vec3::from(foot) + 0.5 * size[2] * Vec3::Z;
        self.add_turned(shape, material, centre, size.into(), Quat::IDENTITY);
    }

    pub(super) fn block(&mut self, foot: [f32; 3], size: [f32; 3]) {
        self.add(Shape::Block, Material::Plain, foot, size);
    }

    /// Adds a solid whose z axis runs between two points.
    pub(super) fn stretch(
        &mut self,
        shape: Shape,
        material: Material,
        ends: [Vec3; 2],
        girth: [f32; 2],
    ) {
        let span = ends[1] - ends[0];
        let size = Vec3::new(girth[0], girth[1], span.length() + 0.5 * girth[0]);
        let turn = Quat::from_rotation_arc(Vec3::Z, span.normalize_or(Vec3::Z));
        self.add_turned(shape, material, ends[0] + 0.5 * span, size, turn);
    }

    pub(super) fn tube(&mut self, from: [f32; 3], to: [f32; 3], girth: f32) {
        self.stretch(Shape::Column, Material::Plain, [from.into(), to.into()], [girth; 2]);
    }

    pub(super) fn wheel(
        &mut self,
        material: Material,
        [x, y]: [f32; 2],
        diameter: f32,
        width: f32,
    ) {
        let (centre, size) = (Vec3::new(x, y, 0.5 * diameter), [diameter, diameter, width]);
        let on_its_side = Quat::from_rotation_arc(Vec3::Z, Vec3::Y);
        self.add_turned(Shape::Column, material, centre, size.into(), on_its_side);
    }

    /// Tilts all that is added afterwards by about `radians`.
    pub(super) fn lean(&mut self, radians: f32) {
        let axis = Vec3::new(self.dice.bell(radians), self.dice.bell(radians), 0.0);
        self.turn *= Quat::from_scaled_axis(axis);
    }
}
