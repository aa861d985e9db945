//! The `frnet` binary, driven as a user drives it.

mod bench;
mod cards;
mod cases;
mod demo;
mod descriptions;
mod download;
mod eval;
mod folders;
mod hub;
mod info;
mod installed;
mod last_release;
mod losses;
mod omissions;
mod outputs;
mod parameters;
mod plan;
mod recordings;
mod released;
mod replacing;
mod reruns;
mod segment;
mod sequences;
mod support;
mod text;
mod verify;
