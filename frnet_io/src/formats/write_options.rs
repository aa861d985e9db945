//! What a writer needs beside the points.

use frnet_core::{Classes, Sensor, SensorModel, Settings};

use super::{Georeference, LabelIds};

/// The colour of a point that has no label, or a class beyond the palette.
const GREY: [u8; 3] = [128; 3];

/// How to write a cloud. The default has Autoware's classes and an OT128's field of view.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The names and colours of the ids in `class_id`.
    pub classes: Classes,
    /// The field of view and the grid of a picture's range view.
    pub sensor: Sensor,
    /// Shown at the top of a picture.
    pub title: String,
    /// Metres from the middle of a picture's view from above to its left and right edges. By
    /// default each picture takes a round number that holds nine points in ten.
    pub picture_range: Option<f32>,
    /// The ids of a `.label`, which needs them, and the `classification` of LAS, which is
    /// otherwise the ASPRS's.
    pub label_ids: Option<LabelIds>,
    /// For LAS, that of the file that the points came from.
    pub georeference: Option<Georeference>,
    /// Up to 8 KiB, for [`read_comment`](crate::read_comment). It is left out unless the format
    /// [holds a comment](crate::Format::holds_comment).
    pub comment: Option<String>,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            classes: Classes::default(),
            sensor: SensorModel::Ot128.sensor(),
            title: String::new(),
            picture_range: None,
            label_ids: None,
            georeference: None,
            comment: None,
        }
    }
}

impl WriteOptions {
    /// With the classes and the sensor of these settings.
    pub fn for_settings(settings: &Settings) -> Self {
        Self { classes: settings.classes.clone(), sensor: settings.sensor, ..Self::default() }
    }
}

pub fn colour_of(classes: &Classes, class: Option<u8>) -> [u8; 3] {
    class.and_then(|class| classes.colours().get(usize::from(class))).copied().unwrap_or(GREY)
}
