//! A drive as a data set that other tools open, and what such a data set says of itself.

mod draft;
mod files;
mod format;
mod manifest;
mod nuscenes;
mod places;
mod recorded;
mod semantic_kitti;
mod sweep;
mod tables;
mod writer;

pub use self::files::DataSetOptions;
pub use self::format::DataSetFormat;
pub use self::manifest::{Manifest, is_model_labelled};
pub use self::recorded::RecordedDrive;
pub use self::sweep::{DataSetBox, DataSetSweep};
pub use self::tables::Tables;
pub use self::writer::DataSetWriter;
