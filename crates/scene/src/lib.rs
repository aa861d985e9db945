//! The arithmetic of whole drives: odometry, votes, maps, objects, and their scores.
//!
//! Push a drive's labelled [`Sweep`]s into a [`Drive`] in order, and take them back [`Finished`]
//! about two seconds of the drive later. Nothing here reads a file or runs a network. Lengths are
//! in metres, and equal input gives equal output.

mod drive;
mod error;
mod grid;
mod kinds;
mod map;
mod objects;
mod odometry;
mod panoptic;
mod pose;
mod rays;
mod review;
mod sweep;
mod tally;
mod trajectory;
mod votes;

pub use drive::{Drive, Ending, FitCheck, Misfit, Options};
pub use error::{Error, Result};
pub use kinds::{Kind, Kinds};
pub use map::{Map, MapOptions, MapPoint, MapTile, MemoryStore, TileKey, TileStore};
pub use objects::Object;
pub use odometry::{Odometry, Step};
pub use panoptic::{Panoptic, PanopticScore, Segment};
pub use pose::{Pose, Velocity};
pub use review::Review;
pub use sweep::{Break, Doubt, Finished, Location, Skew, Sweep};
pub use trajectory::Trajectory;
