//! Builds a random street and scans it. The street's frame has z up and the sensor above its origin.

mod dice;
mod ground;
mod lidar;
mod props;
mod solid;
mod street;
mod tracer;

use dice::Dice;
pub use lidar::Lidar;

type Vector = [f32; 3];

/// The classes that scenes contain, under Autoware's ids.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Road = 0,
    Terrain = 1,
    Sidewalk = 2,
    Manmade = 3,
    Vegetation = 4,
    Car = 5,
    Truck = 9,
    Pedestrian = 17,
}

/// One turn of a sensor, in the sensor's frame and in firing order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sweep {
    /// x, y and z in metres, and intensity.
    pub points: Vec<[f32; 4]>,
    /// The true class id of each point.
    pub labels: Vec<u8>,
}

/// Scans the street that `seed` stands for. Equal arguments give equal sweeps.
pub fn street_sweep(lidar: &Lidar, seed: u64) -> Sweep {
    let mut dice = Dice::new(seed);
    let (ground, solids) = street::build(&mut dice);
    lidar.scan(&tracer::Tracer::new(ground, solids), &mut dice)
}
