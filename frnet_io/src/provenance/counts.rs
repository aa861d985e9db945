//! What became of the points of a frame.

use std::collections::BTreeMap;

use frnet_core::{Label, Segmentation};
use serde::{Deserialize, Serialize};

use crate::class_counts;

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
                "all {points} points ({} cropped, {} at the origin, over 1,000 km away or not finite)",
                self.cropped,
                self.unusable()
            ),
        })
    }

    /// Points that were neither labelled nor cropped: those at the origin, over 1,000 km away or not finite.
    pub fn unusable(&self) -> u64 {
        self.points.saturating_sub(self.labelled() + self.cropped)
    }
}
