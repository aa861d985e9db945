//! How a surface answers a laser: how deep the ray gets, and how much light comes back.

use glam::Vec3;

use super::dice::{Dice, lattice, noise, noise_in_space};

#[derive(Clone, Copy)]
pub struct Paint {
    pub reflectivity: f32,
    /// Gloss sends the light elsewhere, unless it faces the sensor.
    pub is_glossy: bool,
}

impl Paint {
    pub const RUBBER: Self = Self::matt(0.025);
    /// As on signs and number plates.
    pub const REFLECTOR: Self = Self::matt(6.0);
    const GLASS: Self = Self { reflectivity: 0.0005, is_glossy: true };

    pub const fn matt(reflectivity: f32) -> Self {
        Self { reflectivity, is_glossy: false }
    }

    /// A vehicle's, which is mostly dark to a laser.
    pub fn lacquer(dice: &mut Dice) -> Self {
        let (least, most) = if dice.chance(0.65) { (0.002, 0.04) } else { (0.04, 0.6) };
        Self { reflectivity: dice.scale(least, most), is_glossy: true }
    }

    /// Of anything else that is built.
    pub fn any(dice: &mut Dice) -> Self {
        match dice.up_to(19) {
            0 => Self::lacquer(dice),
            1..=3 => Self::matt(dice.scale(0.03, 0.15)),
            _ => Self::matt(dice.scale(0.1, 0.7)),
        }
    }

    fn echo(self, facing: f32) -> f32 {
        if self.is_glossy {
            self.reflectivity * facing + 0.25 * facing.powi(120)
        } else {
            self.reflectivity * (0.3 + 0.7 * facing)
        }
    }
}

#[derive(Clone, Copy)]
pub enum Material {
    Plain,
    /// Cloth, bark or stone, with bumps of this height.
    Rough(f32),
    /// Lets a ray in by about `depth`, below a surface with lumps of that size. The share `gaps` is open.
    Foliage {
        depth: f32,
        lumps: f32,
        gaps: f32,
    },
    /// Bars that cover the share `fill`. They are upright at a `slant` of 0, and crossed if slanted.
    Bars {
        pitch: f32,
        fill: f32,
        slant: f32,
    },
    /// Boards or corrugations, upright or lying.
    Ribbed {
        pitch: f32,
        depth: f32,
        is_upright: bool,
    },
    /// Wire or spokes in a frame, which stop this share of the rays.
    Mesh(f32),
    /// A wall with a grid of recessed windows, which take the share `glazed` of its length.
    Facade {
        pitch: f32,
        recess: f32,
        glazed: f32,
    },
    /// A vehicle's lower half, with arches for wheels at plus and minus `axle`.
    Body {
        axle: f32,
        arch: f32,
    },
    /// Glass between pillars, above `sill` and ahead of `back` in the cube. A ray that faces it by
    /// more than `clear_from` goes through.
    Cabin {
        sill: f32,
        back: f32,
        clear_from: f32,
    },
}

/// Where a ray meets a solid's outline.
pub struct Contact {
    pub in_cube: Vec3,
    pub half: Vec3,
    pub in_street: Vec3,
    /// In the solid's axes.
    pub normal: Vec3,
    /// The cosine of the angle of incidence.
    pub facing: f32,
}

impl Material {
    /// How much farther the ray goes, and its echo. `None` if it passes through.
    pub fn answer(self, contact: &Contact, paint: Paint, dice: &mut Dice) -> Option<(f32, f32)> {
        let &Contact { in_cube, half, in_street, normal, facing } = contact;
        let metres = in_cube * half;
        let (along, up) = (metres.x + metres.y + 100.0, metres.z + half.z);
        let obliquely = |depth: f32| depth / facing.max(0.25);
        let echo = paint.echo(facing) * (1.0 + 0.35 * noise(1.3 * along + in_street.x, 1.7 * up));
        let surface = Some((0.0, echo));
        match self {
            Self::Plain => surface,
            Self::Rough(height) => {
                let bump = 1.0 + noise_in_space(11.0 * in_street) + dice.between(0.0, 0.6);
                Some((obliquely(height * bump), echo))
            }
            Self::Foliage { depth, lumps, gaps } => {
                let [boughs, twigs] = [1.3, 5.5].map(|rate| noise_in_space(rate * in_street));
                if 0.5 + 0.55 * boughs + 0.35 * twigs > 1.2 - 1.4 * gaps {
                    return None;
                }
                let depth = if dice.chance(0.12) { 4.0 * depth } else { depth };
                let among_leaves = -depth * (1.0 + 0.7 * twigs) * dice.between(1e-4, 1.0).ln();
                let relief = obliquely(lumps * (1.0 + 0.75 * boughs + 0.25 * twigs));
                let lit = if dice.chance(0.1) { dice.scale(0.05, 1.0) } else { 1.0 };
                Some((relief + among_leaves, paint.reflectivity * lit * dice.between(0.5, 1.3)))
            }
            Self::Bars { pitch, fill, slant } => {
                let is_bar = |slant: f32| ((along + slant * up) / pitch).fract() < fill;
                let is_rail = (in_cube.z.abs() - 0.7).abs() < 0.035 / half.z;
                let is_hit = is_rail || is_bar(slant) || is_bar(-slant);
                // A beam is as wide as a bar, so that some only graze one.
                let depth = dice.between(0.0, 0.02) + if is_bar(slant) { 0.0 } else { 0.03 };
                is_hit.then(|| {
                    (depth, echo * if dice.chance(0.3) { dice.scale(0.1, 1.0) } else { 1.0 })
                })
            }
            Self::Ribbed { pitch, depth, is_upright } => {
                let place = (if is_upright { along } else { up } / pitch).fract();
                Some(if place < 0.3 { (obliquely(depth), 0.6 * echo) } else { (0.0, echo) })
            }
            Self::Mesh(fill) => {
                let is_frame = in_cube.x.hypot(in_cube.y) > 0.85 && half.z < 0.1;
                (is_frame || dice.chance(fill)).then(|| (0.0, echo * dice.scale(0.1, 0.8)))
            }
            Self::Facade { pitch, recess, glazed } => {
                let (bay, floor) = (along / pitch, (up - 2.0) / 2.9);
                let look = lattice(bay as i32, floor as i32 + (half.x * 99.0) as i32);
                let sill = if look > 0.6 || glazed > 0.6 { 0.05 } else { 0.35 };
                if bay.fract() > glazed || !(sill..0.85).contains(&floor.fract()) || look < -0.6 {
                    return Some((if floor < 0.15 { 0.0 } else { obliquely(0.02) }, echo));
                }
                let is_frame = (along / 0.7).fract() < 0.15;
                Some(match lattice(floor as i32, bay as i32 + (half.y * 99.0) as i32) {
                    blind if is_frame || blind < -0.3 => (obliquely(recess), echo),
                    curtain if curtain < 0.2 => (recess + dice.between(0.15, 0.3), 0.3 * echo),
                    room if room < 0.6 => (recess + 6.0 * room, 0.1 * echo),
                    _ => (recess, Paint::GLASS.echo(facing)),
                })
            }
            Self::Body { axle, arch } => {
                let in_arch = (metres.x.abs() - axle).hypot(up - 0.12) < arch;
                let is_grille =
                    normal.x > 0.7 && in_cube.y.abs() < 0.55 && (up * 4.0).fract() < 0.5;
                match () {
                    () if in_arch => None,
                    () if is_grille => Some((dice.between(0.0, 0.08), Paint::RUBBER.echo(facing))),
                    () => Some((obliquely(0.012 * (1.0 + noise(along, 7.0 * up))), echo)),
                }
            }
            Self::Cabin { sill, back, clear_from } => {
                if sill > 0.2 && in_cube.z < -0.1 {
                    return None; // the lower half of a car's dome
                }
                let is_corner = (normal.x.abs() - normal.y.abs()).abs() < 0.2;
                let is_post = normal.y.abs() > 0.6 && ((metres.x + 22.2) / 1.1).fract() < 0.12;
                let is_level = (sill..0.87).contains(&in_cube.z);
                if is_corner || is_post || !is_level || in_cube.x < back {
                    return surface;
                }
                let dirt = dice.scale(0.0001, 0.004);
                (facing + dice.around(0.15) < clear_from).then_some((0.0, dirt))
            }
        }
    }
}
