//! ROS messages as bytes: the two serialisations, clouds, transforms and definitions.

mod definitions;
mod messages;
mod names;
mod ros1;
#[cfg(test)]
mod tests;
mod wire;

pub use self::definitions::standard_definition;
pub use self::messages::{Header, Link, decode_cloud, decode_transforms, encode_cloud};
pub use self::names::{POINT_CLOUD, TRANSFORMS, long_name, short_name};
pub use self::ros1::Ros1Converter;
