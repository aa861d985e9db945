//! Spinning sensors: what they are, how their rays meet a scene, and what they report.

mod lidar;
mod receiver;
mod scan;

pub use lidar::Lidar;
pub use scan::Sweep;
