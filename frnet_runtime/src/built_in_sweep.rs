//! Sweeps for whoever needs one and was given none.

use frnet_core::Sensor;
use frnet_models::{Lidar, Sweep, street_sweep};

/// A generated street, scanned by the built-in sensor that suits this field of view. Its intensity
/// runs up to 255.
pub fn built_in_sweep(sensor: &Sensor, seed: u64) -> Sweep {
    // About halfway between the 40 degrees of an OT128 and the 105 of a QT128.
    let is_wide = sensor.fov_up_deg - sensor.fov_down_deg > 70.0;
    street_sweep(&if is_wide { Lidar::qt128() } else { Lidar::ot128() }, seed)
}
