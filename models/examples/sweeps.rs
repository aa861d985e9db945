//! Streams labelled sweeps of generated streets, until its reader closes the pipe.
//!
//! Each record is a u32 count, that many x, y, z and intensity values as f32, and that many class
//! ids as u8, all little-endian.

use std::error::Error;
use std::io::{ErrorKind, Write, stdout};

use frnet_models::{Lidar, street_sweep};

fn main() -> Result<(), Box<dyn Error>> {
    let [first_seed, sensor] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: sweeps FIRST_SEED ot128|qt128|MOST_BEAMS_OF_RANDOM_SENSORS".into());
    };
    for seed in first_seed.parse()?..u64::MAX {
        let lidar = match sensor.as_str() {
            "ot128" => Lidar::ot128(),
            "qt128" => Lidar::qt128(),
            beams => Lidar::random_within(seed, beams.parse::<usize>()?.clamp(16, 128)),
        };
        let sweep = street_sweep(&lidar, seed);
        let mut record = (sweep.points.len() as u32).to_le_bytes().to_vec();
        record.extend(sweep.points.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
        record.extend(sweep.labels);
        match stdout().write_all(&record) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            other => other?,
        }
    }
    Ok(())
}
