//! Recordings of ROS 1 and ROS 2 as one stream of records, with no ROS installed.

mod compression;
mod containers;
mod folder;
mod losses;
mod mcap_reader;
mod qos;
mod reader;
mod record;
mod ros1_reader;
mod sink;
mod sqlite_reader;
mod storage;
#[cfg(test)]
mod tests;
mod writer;

pub use self::containers::{storage_extensions, storage_stem};
pub use self::folder::{METADATA, has_metadata, is_named_after_its_files};
pub use self::losses::Losses;
pub use self::reader::Bag;
pub use self::record::{Channel, Extra, Message, Record, Topic};
pub use self::writer::BagWriter;
