//! `frnet download`.
