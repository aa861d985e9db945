//! Why there is no plan, or no profile.

use std::path::PathBuf;

use super::placement::PlacementError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}; lower the point capacity, or use a smaller network")]
    Placement(#[from] PlacementError),
    #[error("cannot use the {noun} {}: {reason}; `{maker}` makes one", path.display())]
    Unusable { noun: &'static str, path: PathBuf, reason: String, maker: &'static str },
    #[error("cannot write the profile {}: {source}; name a file in a folder that can be written", path.display())]
    Unwritable { path: PathBuf, source: std::io::Error },
}
