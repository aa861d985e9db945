//! Files that hold one sweep, or what was made from it. `registry.rs` has the table of formats.

mod bin;
mod label;
mod npy;
mod pcd;
mod picture;
mod ply;
mod registry;
mod table;
#[cfg(test)]
mod tests;
mod text;

pub use self::picture::class_counts;
pub use self::registry::{Format, cloud_extensions, cloud_stem, read_cloud};
