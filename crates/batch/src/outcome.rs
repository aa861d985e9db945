//! What became of an item.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use frnet_io::FrameCounts;
use frnet_runtime::Engine;

/// Gives each sensor's engine. It is called once the input has opened, since preparing a model takes time.
pub type GetEngines<'a> = &'a dyn Fn() -> Result<Vec<Engine>>;

/// What an output holds.
#[derive(Debug, Default)]
pub struct Outcome {
    pub frames: Vec<FrameCounts>,
    /// What the output lacks, in words that follow "lost".
    pub lost: Option<String>,
    /// `None` for an output that was finished already.
    pub effort: Option<Effort>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub time: Duration,
    /// Frames of a bag that could not be labelled.
    pub refused: u64,
    /// The points in a cloud file.
    pub points_written: Option<usize>,
}

/// What a run made of an item.
#[derive(Debug)]
pub enum Status {
    Labelled {
        outcome: Outcome,
        replaces: Option<Reason>,
    },
    Skipped(Outcome),
    Failed(anyhow::Error),
    /// The run stopped before it, since no output can be written.
    NotTried,
}

impl Status {
    pub fn outcome(&self) -> Option<&Outcome> {
        match self {
            Self::Labelled { outcome, .. } | Self::Skipped(outcome) => Some(outcome),
            Self::Failed(_) | Self::NotTried => None,
        }
    }

    pub fn frames(&self) -> &[FrameCounts] {
        self.outcome().map_or(&[], |outcome| &outcome.frames)
    }

    pub fn lost(&self) -> Option<&str> {
        self.outcome()?.lost.as_deref()
    }

    pub fn is_ok(&self, no_strict: bool) -> bool {
        self.outcome().is_some_and(|outcome| outcome.lost.is_none() || no_strict)
    }

    pub fn into_error(self) -> Option<anyhow::Error> {
        if let Self::Failed(error) = self { Some(error) } else { None }
    }
}

/// Why an output is redone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Input,
    Model,
    Backend,
    Options,
    Partial,
    Forced,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Input => "a changed input",
            Self::Model => "another model",
            Self::Backend => "another backend",
            Self::Options => "other options",
            Self::Partial => "stopped early",
            Self::Forced => "--force",
        })
    }
}
