//! Runs over files: labels a cloud, a bag, or a folder of either.
//!
//! A [`Spec`] says what is wanted. `work` pairs its inputs with outputs, `freshness` says which of
//! those are finished, `item` makes the others, and a [`Report`] tells what became of each. [`run`]
//! does all of that in one process, and a [`Job`] an item at a time. Neither prints: warnings go to
//! the `log` crate, and progress to the caller's [`Observer`].

mod bag;
mod batch;
mod file;
mod folder;
mod freshness;
mod given;
mod item;
mod job;
mod outcome;
mod output;
mod panics;
mod recorded;
mod replacing;
mod report;
mod run;
mod spec;
mod stats;
pub mod warnings;
mod work;

pub use job::Job;
pub use output::claim;
pub use panics::without_panic;
pub use recorded::file_options;
pub use report::Report;
pub use run::run;
pub use spec::{Observer, Progress, Spec, lidars_on};
