//! What an output was made from, and by what, and the proof that nobody has changed it since.
//!
//! A record holds no time, host or folder, so that the same input gives the same bytes on every
//! run. It is inside its output if the format has a place for text, and otherwise [`detached`].

mod detached;
mod input;
mod record;
mod rule;
mod seal;
mod storage;

pub(crate) use self::detached::HIDDEN_FOLDER;
pub use self::input::{InputFiles, InputIdentity, sha256};
pub use self::record::{FrameCounts, PlaceInBag, Provenance};
pub use self::rule::{Output, OutputRule};
