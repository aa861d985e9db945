//! SemanticKITTI's layout for labels: a little-endian `u32` a point.

use frnet_core::Segmentation;

use super::WriteOptions;
use super::rows::Rows;
use crate::error::{Result, bail};

/// An id for each point of the input.
pub fn write_frame(frame: &Segmentation, options: &WriteOptions) -> Result<Vec<u8>> {
    encode(frame.input_labels().into_iter().map(|label| Some(label?.class_id)), options)
}

pub fn write(rows: &Rows, options: &WriteOptions) -> Result<Vec<u8>> {
    encode(rows.required_classes(options.classes.names().len())?.into_iter(), options)
}

fn encode(labels: impl Iterator<Item = Option<u8>>, options: &WriteOptions) -> Result<Vec<u8>> {
    let Some(ids) = &options.label_ids else {
        bail!(
            InvalidArgument,
            "a .label file cannot say what its ids mean; state the label ids, as `model`, \
             `semantickitti`, `nuscenes` or a file of lines such as `car: 10`"
        );
    };
    let words = labels.map(|class| ids.checked_id_of(class).map(u32::to_le_bytes));
    Ok(words.collect::<Result<Vec<_>>>()?.into_flattened())
}
