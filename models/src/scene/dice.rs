//! Seeded random draws, and smooth noise.

use glam::Vec3;

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.0.f32()
    }

    /// Uniform in the logarithm, for sizes that span a decade.
    pub fn scale(&mut self, low: f32, high: f32) -> f32 {
        self.between(low.ln(), high.ln()).exp()
    }

    pub fn around(&mut self, limit: f32) -> f32 {
        self.between(-limit, limit)
    }

    /// Nearly normal, and bounded by three deviations.
    pub fn bell(&mut self, deviation: f32) -> f32 {
        self.around(deviation) + self.around(deviation) + self.around(deviation)
    }

    pub fn chance(&mut self, probability: f32) -> bool {
        self.0.f32() < probability
    }

    pub fn up_to(&mut self, most: u32) -> u32 {
        self.0.u32(..=most)
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.up_to(options.len() as u32 - 1) as usize]
    }
}

/// A repeatable value in -1..1 for a lattice point.
pub fn lattice(i: i32, j: i32) -> f32 {
    let mixed = i.wrapping_mul(0x2c1b_3c6d) ^ j.wrapping_mul(0x297a_2d39);
    (mixed ^ (mixed >> 15)).wrapping_mul(0x7feb_352d) as f32 / i32::MAX as f32
}

/// Continuous noise in -1..1, with features about one unit wide.
pub fn noise(x: f32, y: f32) -> f32 {
    // The shift makes truncation round down, which is far cheaper than `floor` on baseline x86.
    let (x, y) = (x + 2048.0, y + 2048.0);
    let (i, j) = (x as i32, y as i32);
    let blend = |a: f32, b: f32, t: f32| a + (b - a) * t * t * (3.0 - 2.0 * t);
    let row = |j| blend(lattice(i, j), lattice(i + 1, j), x - i as f32);
    blend(row(j), row(j + 1), y - j as f32)
}

/// As `noise`, in space.
pub fn noise_in_space(at: Vec3) -> f32 {
    let z = at.z + 2048.0;
    let layer = |k: i32| noise(at.x + (k % 64 * 17) as f32, at.y);
    let (below, above) = (layer(z as i32), layer(z as i32 + 1));
    below + (above - below) * (z - z as i32 as f32)
}
