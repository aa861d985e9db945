//! Builds a random street and scans it. The street's frame has z up and the sensor above its origin.

mod dice;
mod ground;
mod lidar;
mod props;
mod solid;
mod street;
mod tracer;

use dice::Dice;
pub use lidar::{Lidar, Sweep};

/// Scans the street that `seed` stands for. Equal arguments give equal sweeps.
pub fn street_sweep(lidar: &Lidar, seed: u64) -> Sweep {
    let mut dice = Dice::new(seed);
    let (ground, solids) = street::build(&mut dice);
    lidar.scan(&tracer::Tracer::new(ground, solids), &mut dice)
}
