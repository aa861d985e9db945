//! The node's words for each way in which a cloud can give no output.

use frnet_runtime::Refusal;

use crate::time::milliseconds;

pub const QUEUE_REMEDY: &str = "for replay, raise queue_depth or lower the rate";

/// Why a cloud gave no output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// The backend or the middleware failed.
    Failed,
    /// Older than `max_age_ms`.
    Late,
    /// Malformed, too large, without usable points, or with no transform to the crop box.
    Unusable,
    /// Pushed out of the queue by a newer cloud.
    Superseded,
    /// Wanted only for a merged cloud, which went out without it.
    Unmerged,
    /// No output had a subscriber.
    Unwanted,
}

pub struct Lost {
    pub loss: Loss,
    pub reason: String,
}

impl From<Refusal> for Lost {
    fn from(refusal: Refusal) -> Self {
        let (loss, reason) = match refusal {
            Refusal::Unplaced(_) | Refusal::Unusable(_) | Refusal::Blind => {
                (Loss::Unusable, format!("Cloud refused: {refusal}"))
            }
            Refusal::Uncroppable(missing) => (
                Loss::Unusable,
                format!(
                    "Cloud refused: {missing}, or turn the box off with crop_box:=false or six \
                     zeros in filter.ego_crop_box"
                ),
            ),
            Refusal::Failed(error) => (Loss::Failed, format!("Inference failed: {error}")),
            Refusal::Stale(max_age) => (
                Loss::Late,
                format!("Withholding results older than max_age_ms ({})", milliseconds(max_age)),
            ),
            Refusal::Superseded => (
                Loss::Superseded,
                format!(
                    "Dropping clouds that arrive faster than they are labelled; {QUEUE_REMEDY}"
                ),
            ),
            Refusal::MissedMerge => (
                Loss::Unmerged,
                "Dropping clouds whose merged cloud has gone out without them; check this \
                 sensor's clock and speed, or raise merge.timeout_ms"
                    .into(),
            ),
            Refusal::Unwanted => {
                (Loss::Unwanted, "Ignoring clouds: no output has a subscriber".into())
            }
        };
        Self { loss, reason }
    }
}
