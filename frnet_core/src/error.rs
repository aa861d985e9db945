//! The kinds of failure. Each message names the cause and, where there is one, the remedy.

/// What went wrong, by whose input was at fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// This cloud cannot be labelled; the next one may be fine.
    #[error("{0}")]
    Cloud(String),
    /// The model file is missing, damaged or not FRNet.
    #[error("{0}")]
    Model(String),
    /// A parameter or parameter file is wrong.
    #[error("{0}")]
    Parameter(String),
    /// The backend could not be opened, or failed on a frame.
    #[error("{0}")]
    Backend(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
