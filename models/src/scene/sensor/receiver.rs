//! Turns a hit into a measurement, with a sensor's errors and its scale of intensity.

use crate::scene::dice::Dice;
use crate::scene::hit::Hit;

/// How a sensor reports an echo, from 0 to 255.
#[derive(Clone, Copy, Debug)]
enum Scale {
    Constant(f32),
    /// As calibrated sensors do.
    Power {
        white: f32,
        exponent: f32,
    },
    /// As older sensors do, with 0 for an echo that is weak for its range.
    Logarithmic {
        slope: f32,
        grey: f32,
        weakest: f32,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Receiver {
    /// The range at which an echo of 0.1 is lost.
    sight: f32,
    range_noise: f32,
    /// The deviations of each beam's constant errors: in range, and in the logarithm of its gain.
    range_bias: f32,
    gain_spread: f32,
    dropout: f32,
    scale: Scale,
}

/// One beam's constant errors.
#[derive(Clone, Copy)]
pub struct Calibration {
    bias: f32,
    gain: f32,
    sensitivity: f32,
}

impl Receiver {
    pub const GOOD: Self = Self {
        sight: 160.0,
        range_noise: 0.01,
        range_bias: 0.003,
        gain_spread: 0.1,
        dropout: 0.01,
        scale: Scale::Power { white: 150.0, exponent: 1.0 },
    };

    pub fn random(dice: &mut Dice, is_old: bool) -> Self {
        let scale = match dice.up_to(19) {
            0..=2 => Scale::Constant(0.0),
            3 => Scale::Constant(dice.between(0.0, 255.0)),
            draw if draw < if is_old { 18 } else { 6 } => Scale::Logarithmic {
                slope: dice.between(12.0, 32.0),
                grey: dice.between(60.0, 105.0),
                weakest: dice.scale(0.008, 0.04),
            },
            _ => Scale::Power { white: dice.scale(60.0, 255.0), exponent: dice.between(0.7, 1.15) },
        };
        Self {
            sight: if is_old { dice.scale(60.0, 130.0) } else { dice.scale(60.0, 260.0) },
            range_noise: dice.scale(0.004, if is_old { 0.014 } else { 0.02 }),
            range_bias: dice.scale(if is_old { 0.008 } else { 0.002 }, 0.025),
            gain_spread: dice.between(0.05, if is_old { 0.6 } else { 0.3 }),
            dropout: dice.scale(0.001, 0.08),
            scale,
        }
    }

    pub fn calibrate(&self, dice: &mut Dice) -> Calibration {
        let [gain, sensitivity] = [1.0, 1.5].map(|share| dice.bell(share * self.gain_spread).exp());
        Calibration { bias: dice.bell(self.range_bias), gain, sensitivity }
    }

    /// The range and the intensity, unless the return is lost.
    pub fn measure(&self, hit: &Hit, beam: Calibration, dice: &mut Dice) -> Option<(f32, f32)> {
        let echo = hit.echo * dice.between(0.75, 1.25);
        let faintest = (0.1 * (hit.distance / self.sight).powi(2) + 3.0 / self.sight.powi(2))
            / beam.sensitivity;
        if echo < faintest * dice.between(0.3, 1.7)
            || hit.distance < 0.5
            || dice.chance(self.dropout)
        {
            return None;
        }
        let noise = self.range_noise * (1.0 + (2.0 * faintest / echo).min(1.0));
        let intensity = match self.scale {
            Scale::Constant(value) => value,
            Scale::Power { white, exponent } => white * (echo * beam.gain).powf(exponent),
            Scale::Logarithmic { slope, grey, weakest } => {
                let is_weak = echo * beam.gain < weakest * (1.0 + (hit.distance / 25.0).powi(2));
                if is_weak {
                    0.0
                } else {
                    grey + slope * (5.0 * echo * beam.gain).ln() + dice.bell(6.0)
                }
            }
        };
        Some((hit.distance + beam.bias + dice.bell(noise), intensity.clamp(0.0, 255.0).round()))
    }
}
