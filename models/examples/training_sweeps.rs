//! Streams labelled sweeps of random sensors to `frnet.train.demo`, until it closes the pipe.
//!
//! Each record is the tag `SWP1`, a u32 count, that many x, y, z and intensity values as f32, and
//! that many class ids as u8, all little-endian.

use std::io::{self, ErrorKind, Write};

use frnet_models::{Lidar, street_sweep};

fn main() -> io::Result<()> {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|text| text.parse()).collect();
    let (first_seed, most_beams) = match numbers.as_deref() {
        Ok(&[first_seed]) => (first_seed, 128),
        Ok(&[first_seed, most_beams @ 16..=128]) => (first_seed, most_beams as usize),
        _ => {
            return Err(io::Error::other(
                "usage: training_sweeps FIRST_SEED [MOST_BEAMS, 16 to 128]",
            ));
        }
    };
    for seed in first_seed..u64::MAX {
        let sweep = street_sweep(&Lidar::random_within(seed, most_beams), seed);
        let mut record = b"SWP1".to_vec();
        record.extend((sweep.points.len() as u32).to_le_bytes());
        record.extend(sweep.points.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
        record.extend(sweep.labels);
        match io::stdout().write_all(&record) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            other => other?,
        }
    }
    Ok(())
}
