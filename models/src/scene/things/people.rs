//! People, as limbs on a skeleton. They face along x.

use glam::{Vec3, vec3};

use super::site::Site;
use crate::scene::hit::Class;
use crate::scene::material::{Material, Paint};
use crate::scene::solid::Shape;

/// Angles in radians, forward from hanging down: of the upper and the lower part of each limb.
pub struct Posture {
    pub stoop: f32,
    pub legs: [[f32; 2]; 2],
    pub arms: [[f32; 2]; 2],
    /// Where the hips rest. Otherwise the lower foot stands on the ground.
    pub seat: Option<Vec3>,
}

fn hanging(angle: f32, length: f32) -> Vec3 {
    length * vec3(angle.sin(), 0.0, -angle.cos())
}

impl Site<'_> {
    /// Mostly walking or standing, and at times sitting or crouching.
    pub fn pedestrian(&mut self) {
        let dice = &mut *self.dice;
        let stride = if dice.chance(0.65) { dice.around(0.45) } else { dice.around(0.08) };
        let mut posture = Posture {
            stoop: dice.between(-0.03, 0.15),
            legs: [stride, -stride].map(|swing| [swing + 0.05, swing - dice.scale(0.03, 0.6)]),
            arms: [-stride, stride].map(|swing| [0.8 * swing, swing + dice.scale(0.1, 2.0)]),
            seat: None,
        };
        match dice.up_to(29) {
            0 => (posture.stoop, posture.legs) = (0.5, [[1.5, -0.8]; 2]),
            1 => (posture.stoop, posture.legs) = (0.0, [[1.5, 0.1]; 2]),
            2 => posture.stoop = dice.between(0.3, 1.0),
            _ => {}
        }
        let tall =
            if dice.chance(0.08) { dice.between(1.05, 1.5) } else { dice.between(1.55, 1.92) };
        self.class = Class::Pedestrian;
        self.body(&posture, tall);
    }

    fn garment(&mut self) {
        self.paint = Paint::matt(self.dice.scale(0.04, 0.8));
    }

    pub(super) fn body(&mut self, posture: &Posture, tall: f32) {
        let cloth = Material::Rough(self.dice.between(0.002, 0.008));
        let girth = tall * self.dice.between(0.95, 1.3);
        let limb = Shape::Smooth([2, 2, 2, 6]);
        let legs = posture.legs.map(|angles| angles.map(|angle| hanging(angle, 0.25 * tall)));
        let drop = legs.iter().map(|[thigh, shin]| -thigh.z - shin.z).fold(0.0, f32::max);
        let hips = posture.seat.unwrap_or(vec3(0.0, 0.0, drop + 0.04));
        let spine = -hanging(-posture.stoop, tall);
        let shoulders = hips + 0.3 * spine;

        self.garment();
        let apart = self.dice.between(0.045, 0.09) * tall;
        for ([thigh, shin], side) in legs.into_iter().zip([Vec3::Y, -Vec3::Y]) {
            let (knee, ankle) = (hips + thigh + apart * side, hips + thigh + shin + apart * side);
            self.stretch(limb, cloth, [hips + 0.05 * tall * side, knee], [0.1 * girth; 2]);
            self.stretch(limb, cloth, [knee, ankle], [0.075 * girth; 2]);
            self.stretch(limb, cloth, [ankle - 0.03 * Vec3::X, ankle + 0.17 * Vec3::X], [0.11; 2]);
        }
        self.garment();
        // A coat or a skirt reaches below the hips.
        let hem = hips - self.dice.pick(&[0.02, 0.02, 0.06, 0.2]) * tall * Vec3::Z;
        let trunk = [0.145 * girth, 0.21 * girth];
        self.stretch(Shape::Smooth([2, 3, 3, 5]), cloth, [hem, shoulders], trunk);
        for ([upper, lower], side) in posture.arms.into_iter().zip([Vec3::Y, -Vec3::Y]) {
            let joint = shoulders - 0.02 * spine + 0.105 * girth * side;
            let elbow = joint + hanging(upper, 0.17 * tall) + self.dice.between(0.0, 0.08) * side;
            let hand = elbow + hanging(lower, 0.19 * tall);
            self.stretch(limb, cloth, [joint, elbow], [0.06 * girth; 2]);
            self.stretch(limb, cloth, [elbow, hand], [0.05 * girth; 2]);
            if posture.seat.is_none() && self.dice.chance(0.12) {
                self.stretch(
                    Shape::Rounded(1.4),
                    cloth,
                    [hand, hand - 0.25 * Vec3::Z],
                    [0.33, 0.14],
                );
            }
        }
        self.garment();
        if self.dice.chance(0.25) {
            let ends = [0.12, 0.25].map(|up| hips + up * spine - 0.1 * girth * Vec3::X);
            self.stretch(Shape::Rounded(1.25), cloth, ends, [0.2, 0.32]);
        }
        let head = [0.035, 0.125].map(|up| shoulders + up * spine + 0.02 * Vec3::X);
        self.stretch(Shape::Rounded(1.05), cloth, head, [0.22, 0.19]);
    }
}
