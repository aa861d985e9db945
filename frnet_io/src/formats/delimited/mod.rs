//! Text with a point a line: CSV, and the `.txt`, `.xyz` and `.pts` of other programs.

mod cells;
mod dialect;
mod headerless;
mod lines;
mod names;
mod read;
mod write;

pub use self::dialect::contents;
pub use self::read::read;
pub use self::write::{csv_text, write};
