//! `frnet segment`.
