//! The `frnet` binary, driven as a user drives it.

mod demo;
mod download;
mod plan;
mod segment;
mod support;
mod verify;
