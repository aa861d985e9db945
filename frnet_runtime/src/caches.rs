//! Where we keep what is slow to find out again.

use std::path::PathBuf;

/// `frnet` in the user's folder of caches.
pub(crate) fn cache_folder() -> PathBuf {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let in_home = || std::env::home_dir().unwrap_or_else(|| "/".into()).join(".cache");
    named.filter(|folder| folder.is_absolute()).unwrap_or_else(in_home).join("frnet")
}
