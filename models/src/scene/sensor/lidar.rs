//! Beam patterns and mountings.

use std::f32::consts::PI;

use glam::{Quat, Vec3};

use super::receiver::Receiver;
use crate::scene::dice::Dice;

/// A spinning LiDAR and its mounting. The presets resemble real products, but are not their tables.
#[derive(Clone, Debug)]
pub struct Lidar {
    pub(super) elevations_deg: Vec<f32>,
    pub(super) azimuth_steps: u32,
    pub(super) height: f32,
    pub(super) attitude: Quat,
    /// How far the emitters sit above the origin of the sensor's frame.
    pub(super) emitter_rise: f32,
    pub(super) reach: f32,
    /// The metres that it moves along the street in one turn.
    pub(super) travel: f32,
    /// Whether its points are given as from the middle of that way.
    pub(super) is_deskewed: bool,
    pub(super) receiver: Receiver,
    pub(in crate::scene) sees_own_car: bool,
}

/// Beams from bands of (count, top, bottom), evenly spaced within each.
fn beams(bands: &[(u32, f32, f32)]) -> Vec<f32> {
    let band = |&(count, top, bottom): &(u32, f32, f32)| {
        (0..count).map(move |k| top + (bottom - top) * k as f32 / (count - 1) as f32)
    };
    bands.iter().flat_map(band).collect()
}

impl Lidar {
    /// The least and the greatest height of a random sensor, in metres.
    pub const RANDOM_HEIGHTS: [f32; 2] = [0.3, 3.5];
    /// Its greatest tilt.
    pub const RANDOM_TILT_DEG: f32 = 6.0;

    /// 128 beams from 15 to -25 degrees, dense at the horizon, level on a roof 2 m high.
    pub fn ot128() -> Self {
        Self {
            elevations_deg: beams(&[(16, 14.9, 2.4), (64, 2.0, -5.9), (48, -6.2, -24.8)]),
            azimuth_steps: 900,
            height: 2.0,
            attitude: Quat::IDENTITY,
            emitter_rise: 0.0,
            reach: 100.0,
            travel: 0.0,
            is_deskewed: false,
            receiver: Receiver::GOOD,
            sees_own_car: false,
        }
    }

    /// 128 beams from 52.6 to -52.6 degrees with a short reach, mounted likewise.
    pub fn qt128() -> Self {
        Self { elevations_deg: beams(&[(128, 52.4, -52.4)]), reach: 50.0, ..Self::ot128() }
    }

    /// A sensor of 16 to 128 beams with random mounting, motion, errors and intensity, for training.
    pub fn random(seed: u64) -> Self {
        Self::random_within(seed, 128)
    }

    /// As [`Lidar::random`], but it keeps every second or fourth beam if it has over `most_beams`.
    pub fn random_within(seed: u64, most_beams: usize) -> Self {
        // The complement keeps these draws apart from those of the street with the same seed.
        let dice = &mut Dice::new(!seed);
        let mut lidar = Self::random_pattern(dice);
        let count = lidar.elevations_deg.len();
        let thinning = if count > most_beams {
            dice.pick(&[2, 4])
        } else {
            dice.pick(&[1, 1, 1, 1, 1, 1, 2, 4, 4])
        };
        let stride = thinning.min(count / 16).max(count.div_ceil(most_beams));
        let kept = lidar.elevations_deg.iter().skip(dice.up_to(stride as u32 - 1) as usize);
        let shift = dice.around(0.4);
        lidar.elevations_deg =
            kept.step_by(stride).map(|beam| beam + shift + dice.bell(0.04)).collect();

        let is_on_a_car = dice.chance(if count > 32 { 0.8 } else { 0.4 });
        let [lowest, highest] = if is_on_a_car { [1.6, 2.2] } else { Self::RANDOM_HEIGHTS };
        lidar.height = dice.scale(lowest, highest);
        lidar.sees_own_car = is_on_a_car && lidar.height > 1.9 && dice.chance(0.3);
        let most_tilt = if dice.chance(0.7) { 1.5 } else { Self::RANDOM_TILT_DEG };
        let axis = Quat::from_rotation_z(dice.around(PI)) * Vec3::X;
        let tilt = Quat::from_axis_angle(axis, dice.between(0.0, most_tilt).to_radians());
        lidar.attitude = tilt * Quat::from_rotation_z(dice.around(PI));
        lidar.reach *= dice.between(0.7, 1.1);
        lidar.travel =
            if is_on_a_car && !lidar.sees_own_car { dice.between(-0.3, 1.6).max(0.0) } else { 0.0 };
        lidar.is_deskewed = dice.chance(0.7);
        lidar.receiver = Receiver::random(dice, lidar.emitter_rise > 0.0);
        lidar
    }

    fn random_pattern(dice: &mut Dice) -> Self {
        let pattern = |bands: &[_], azimuth_steps| Self {
            elevations_deg: beams(bands),
            azimuth_steps,
            ..Self::ot128()
        };
        match dice.up_to(24) {
            0..=10 => Self {
                emitter_rise: dice.between(0.05, 0.22),
                ..pattern(&[(32, 2.1, -8.3), (32, -8.8, -24.3)], 1900 + dice.up_to(300))
            },
            11..=14 => pattern(
                &[(5, 15.0, 3.0), (48, 2.0, -5.9), (9, -6.0, -14.0), (2, -19.0, -25.0)],
                1800,
            ),
            15 | 16 => Self::ot128().with_azimuth_steps(dice.pick(&[900, 900, 1200, 1800])),
            17 => pattern(&[(32, 10.7, -30.7)], dice.pick(&[1085, 1800])),
            18 => pattern(&[(4, 15.0, 4.7), (22, 3.3, -4.0), (6, -5.3, -25.0)], 1800),
            19 | 20 => pattern(&[(dice.pick(&[16, 16, 32]), 15.0, -15.0)], dice.pick(&[900, 1800])),
            21 | 22 => {
                let count = dice.pick(&[32, 64, 64, 128]);
                let top = dice.between(10.0, 23.0);
                pattern(&[(count, top, -dice.between(15.0, 25.0))], dice.pick(&[512, 1024, 2048]))
            }
            23 => Self { reach: 40.0, ..pattern(&[(64, 52.1, -52.1)], 600) },
            _ => Self::qt128(),
        }
    }

    /// Fires each beam this many times a turn; the presets fire 900 times.
    #[must_use]
    pub fn with_azimuth_steps(self, azimuth_steps: u32) -> Self {
        Self { azimuth_steps, ..self }
    }

    /// Tilts it forward and down by this many radians.
    #[must_use]
    pub fn with_pitch(self, pitch: f32) -> Self {
        Self { attitude: Quat::from_rotation_y(pitch), ..self }
    }
}
