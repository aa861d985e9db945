//! Builds a random street and scans it. The street's frame has z up and the sensor above its origin.

mod dice;
mod district;
mod ground;
mod hit;
mod material;
mod plots;
mod sensor;
mod solid;
mod street;
mod things;

use dice::Dice;
pub use sensor::{Lidar, Sweep};

/// Scans the street that `seed` stands for. Equal arguments give equal sweeps.
pub fn street_sweep(lidar: &Lidar, seed: u64) -> Sweep {
    let mut dice = Dice::new(seed);
    let (ground, solids) = street::build(&mut dice, lidar.sees_own_car);
    lidar.scan(&ground, &solids, &mut dice)
}
