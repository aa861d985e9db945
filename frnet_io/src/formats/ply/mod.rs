//! The polygon file format, PLY.

mod read;
mod write;

pub use self::read::read;
pub use self::write::{read_comment, write};
