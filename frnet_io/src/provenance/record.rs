//! The record itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{FrameCounts, InputIdentity};

/// What made a labelled output. [`Output`] writes it, and [`Provenance::read`] reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// What the output lacks, in words that follow "lost".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<String>,
    /// Whether the run stopped before the input's end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// Whether the user changed the labels before they were saved, so no run can make them again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// Kept so that a later run can report on a finished output without labelling it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<FrameCounts>,
}

impl Provenance {
    /// For a whole output of this input, with no model, options or counts yet.
    pub fn new(input: InputIdentity) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            model_sha256: None,
            backend: None,
            arithmetic: None,
            options: BTreeMap::new(),
            input,
            lost: None,
            partial: false,
            edited: false,
            counts: Vec::new(),
        }
    }
}
