//! `frnet plan`.
