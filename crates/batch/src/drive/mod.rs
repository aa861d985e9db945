//! Whole drives: a [`Drive`] takes labelled sweeps in order, wherever they come from, finds their
//! poses, and gives them back with voted labels and objects, and at its end a map.

mod account;
mod map_cloud;
mod poses;
mod rows;
mod stream;
mod sweep;

pub use account::Account;
pub(crate) use map_cloud::cloud_of;
pub use map_cloud::map_cloud;
pub use poses::{Locator, Poses};
pub use rows::{OBJECT_COLUMNS, REVIEW_COLUMNS, object_rows};
pub(crate) use stream::TELLING_STEPS;
pub use stream::{Drive, DriveEnd, Wanted};
pub use sweep::{Arrival, Driven, Labels};
