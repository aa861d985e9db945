//! A drive on disk, read in order and taken through the network and a [`Drive`](crate::drive::Drive).

mod labeller;
mod run;
mod source;
pub mod tables;

pub use run::Run;
pub use source::{Source, file_name};
