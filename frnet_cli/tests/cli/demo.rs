//! `frnet demo`.
