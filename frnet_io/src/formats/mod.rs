//! Files that hold one sweep, or what was made from it. `registry.rs` has the table of formats.

mod batches;
mod bin;
mod canvas;
mod chosen_cloud;
mod comment;
mod delimited;
mod label;
mod label_ids;
mod las;
mod legend;
mod map_picture;
mod npy;
mod npz;
mod pcd;
mod picture;
mod ply;
mod registry;
mod rows;
mod score_picture;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod unnamed;
mod write_options;

pub use self::batches::refuse_batch;
pub use self::delimited::csv_text;
pub(crate) use self::label::instance_bits;
pub use self::label_ids::{LabelIds, NUSCENES, SEMANTIC_KITTI};
pub use self::las::Georeference;
pub use self::legend::{LABEL_ID_FIELD, Legend, ids_keeping};
pub use self::map_picture::draw_map;
pub use self::picture::class_counts;
pub use self::registry::{
    Format, cloud_extensions, cloud_stem, contents_of, read_cloud, read_comment, read_stated,
};
pub use self::score_picture::draw_scores;
pub(crate) use self::text::normalise;
pub use self::write_options::WriteOptions;
pub use frnet_core::Stated;

/// What a file holds, for the search of a folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contents {
    Cloud,
    /// Probably no sweep, since it has this. The user should hear that it was passed over.
    Doubtful(&'static str),
    Other,
}
