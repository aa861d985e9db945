//! The record itself, with what became of the points of each frame.

use std::collections::BTreeMap;

use frnet_core::{Classes, Label, PlacementReport, Segmentation};
use serde::{Deserialize, Serialize};

use super::input::InputIdentity;
use crate::class_counts;

/// What made a labelled output. [`Output`] writes it, and [`Provenance::read`] reads it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// Of this library.
    pub version: String,
    /// `None` if the labels came with the input.
    pub model_sha256: Option<String>,
    /// The one that ran, so never `auto`.
    pub backend: Option<String>,
    /// What it multiplied, such as `fp16`. Another arithmetic is no reason to redo an output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<String>,
    /// The parameters and options that shape the output, less those at their defaults.
    pub options: BTreeMap<String, String>,
    /// What was labelled.
    pub input: InputIdentity,
    /// How the sweep was shown to the network, or for a bag its first sensor's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<PlacementReport>,
    /// Likewise for each topic, if a bag has several sensors.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub placements: BTreeMap<String, PlacementReport>,
    /// What the output lacks, in words that follow "lost".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<String>,
    /// Whether the run stopped before the input's end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// Whether the user changed the labels before they were saved, so no run can make them again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// Whether the labelled clouds lack the times that their points had in the input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dropped_times: bool,
    /// Kept so that a later run can report on a finished output without labelling it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<FrameCounts>,
}

impl Provenance {
    /// For a whole output of this input, with no model, options or counts yet.
    pub fn new(input: InputIdentity) -> Self {
        Self { version: env!("CARGO_PKG_VERSION").into(), input, ..Self::default() }
    }

    /// The names of the classes. `None` if its sensors' differ, or it has only their hash.
    pub fn class_names(&self) -> Option<Vec<String>> {
        let mut lists = self.options.iter().filter(|(key, _)| key.ends_with("class_names"));
        let Some((_, first)) = lists.next() else {
            return Some(Classes::default().names().to_vec());
        };
        let is_known = lists.all(|(_, other)| other == first) && !first.starts_with("sha256:");
        is_known.then(|| first.split(',').map(String::from).collect())
    }
}

/// The counts are of the input's own points, before any selection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FrameCounts {
    /// `None` for a cloud file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<PlaceInBag>,
    /// Every point of the input.
    pub points: u64,
    /// Those inside the crop box.
    pub cropped: u64,
    /// Points that the model added, which the other counts leave out.
    pub interpolated: u64,
    /// By class id, without the classes that no point has.
    pub classes: BTreeMap<u8, u64>,
}

/// Which cloud of a bag a frame is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaceInBag {
    /// The topic of the input.
    pub topic: String,
    /// Among the messages that were read on its topic, from 0.
    pub frame: u64,
    /// The stamp in its header.
    pub stamp_ns: i64,
}

impl FrameCounts {
    /// `counts_interpolated` is the parameter `publish_interpolated`.
    pub fn of(frame: &Segmentation, counts_interpolated: bool) -> Self {
        let scan = frame.scan();
        let added = scan.points().len() - scan.sources().len();
        Self {
            place: None,
            points: scan.input_points() as u64,
            cropped: scan.cropped_points() as u64,
            interpolated: if counts_interpolated { added as u64 } else { 0 },
            classes: class_counts(frame).into_iter().map(|(id, n)| (id, n as u64)).collect(),
        }
    }

    /// For a cloud that came with its labels.
    pub fn of_class_ids(class_ids: &[u8]) -> Self {
        let mut classes = BTreeMap::new();
        for &class in class_ids.iter().filter(|&&class| class != Label::NO_CLASS) {
            *classes.entry(class).or_default() += 1;
        }
        Self { points: class_ids.len() as u64, classes, ..Self::default() }
    }

    /// The totals of several frames.
    pub fn sum<'a>(frames: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for frame in frames {
            sum.points += frame.points;
            sum.cropped += frame.cropped;
            sum.interpolated += frame.interpolated;
            for (&class, count) in &frame.classes {
                *sum.classes.entry(class).or_default() += count;
            }
        }
        sum
    }

    /// Points that got a label.
    pub fn labelled(&self) -> u64 {
        self.classes.values().sum()
    }

    /// If a model had no point left to label, that loss in words that follow "lost".
    pub fn loss(&self) -> Option<String> {
        (self.labelled() == 0).then(|| match self.points {
            0 => "the whole cloud, which is empty".into(),
            points => format!(
                "all {points} points ({} cropped, {} at the origin, out of range or not finite)",
                self.cropped,
                self.unusable()
            ),
        })
    }

    /// Points that were neither labelled nor cropped: those at the origin, out of range or not finite.
    pub fn unusable(&self) -> u64 {
        self.points.saturating_sub(self.labelled() + self.cropped)
    }
}
