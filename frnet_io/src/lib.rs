//! Cloud files, bags, ROS messages and pictures, with no ROS installed.
//!
//! | To | Use |
//! |---|---|
//! | Read every cloud of a file, a bag or a folder | [`sweeps`] |
//! | Read one cloud file, from a path or from bytes | [`read_cloud`], [`Format::decode`] |
//! | Save a labelled sweep or any cloud, or draw it | [`Format::encode_frame`], [`Format::encode_cloud`], [`write_atomically`] |
//! | Write an output with its provenance, and replace no file but an unchanged one of ours | [`OutputRule`], [`Provenance`] |
//! | Find sweeps with true labels, read those, and draw scores | [`labelled_sweeps`], [`read_truth`], [`draw_scores`] |
//! | Put the sweeps of a drive in order, and read its poses | [`SweepFolder`], [`PoseFile`] |
//! | Read a label file as a model's classes | [`find_labels`], [`LabelReader`] |
//! | Write a drive as a SemanticKITTI or nuScenes data set | [`DataSetWriter`] |
//! | Copy a bag, adding clouds | [`Bag`], [`BagWriter`] |
//!
//! Every reader and writer is `Send`. Warnings and cancellation go through the caller's [`Hooks`].
//!
//! ```
//! use frnet_io::{ErrorKind, Format, Hooks, ReadOptions};
//!
//! let mut options = ReadOptions::default();
//! options.hooks = Hooks::default().on_warning(|warning| eprintln!("{warning}"));
//!
//! let pcd = Format::named("pcd").expect("a known format");
//! let file = pcd.encode_points(&[[10.0, 0.0, -1.5, 40.0]])?;
//! assert_eq!(pcd.decode(&file, &options)?.point_count(), 1);
//!
//! let cut_short = pcd.decode(&file[..file.len() - 1], &options).unwrap_err();
//! assert_eq!(cut_short.kind(), ErrorKind::Damaged);
//!
//! let folder = tempfile::tempdir()?;
//! frnet_io::write_atomically(&folder.path().join("street.pcd"), &file)?;
//! for sweep in frnet_io::sweeps(folder.path(), &options) {
//!     let sweep = sweep?;
//!     println!("{}: {} points", sweep.name, sweep.cloud.point_count());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod bag;
mod bytes;
mod columns;
mod data_set;
mod drive;
mod error;
mod files;
mod formats;
mod input;
mod labels;
mod layouts;
mod limits;
mod options;
mod output;
mod printable;
mod provenance;
mod ros;
mod scalar;
mod sweeps;
#[cfg(test)]
mod tests;
mod unreadable;

pub use bag::{Bag, BagTransforms, BagWriter, Channel, Extra, Losses, Message, Record, Topic};
pub use columns::{Columns, Named};
pub use data_set::{
    DataSetBox, DataSetFormat, DataSetOptions, DataSetSweep, DataSetWriter, RecordedDrive,
    is_model_labelled,
};
pub use drive::{PoseFile, SweepFolder, read_calibration};
pub use error::{Error, ErrorKind, Result};
pub use formats::{
    Format, Georeference, LABEL_ID_FIELD, LabelIds, Legend, Stated, WriteOptions, class_counts,
    csv_text, draw_map, draw_scores, read_cloud, read_comment, read_stated, refuse_batch,
};
pub use input::{InputKind, find_inputs, holds_other_inputs, input_stem};
pub use labels::{
    LabelReader, Pairing, StoredLabel, find_labels, labelled_sweeps, pair_predictions, read_labels,
    read_truth, truth_path,
};
pub use options::{Hooks, ReadOptions};
pub use output::{PendingFile, remove_abandoned_files, write_atomically};
pub use printable::printable;
pub use provenance::{
    FrameCounts, InputFiles, InputIdentity, Output, OutputRule, PlaceInBag, Provenance, sha256,
};
pub use ros::{DrawnBox, Header, Link};
pub use sweeps::{Sweep, sweeps};
