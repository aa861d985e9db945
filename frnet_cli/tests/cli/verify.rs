//! `frnet verify`.
