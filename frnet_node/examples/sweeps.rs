//! Writes generated street scenes for the demo, the tests and the measurements.
//!
//! Usage: sweeps FOLDER ot128|qt128 COUNT. Each sweep is `N.bin`, with a byte a point in `N.classes`.

use std::path::Path;

use anyhow::{Result, bail};
use frnet_core::Cloud;
use frnet_models::{Lidar, street_sweep};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let (folder, lidar, count) = match arguments.as_slice() {
        [_, folder, sensor, count] if sensor == "ot128" => (folder, Lidar::ot128(), count),
        [_, folder, sensor, count] if sensor == "qt128" => (folder, Lidar::qt128(), count),
        _ => bail!("usage: sweeps FOLDER ot128|qt128 COUNT"),
    };
    for seed in 0..count.parse()? {
        let sweep = street_sweep(&lidar, seed);
        let path = Path::new(folder).join(seed.to_string());
        std::fs::write(path.with_extension("bin"), Cloud::from_points(&sweep.points).data)?;
        std::fs::write(path.with_extension("classes"), sweep.labels)?;
    }
    Ok(())
}
