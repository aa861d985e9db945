//! The options with which `segment` and `map` end, and the part of a run that they describe.

use std::ffi::OsString;

use anyhow::Result;
use frnet_batch::Spec;
use frnet_core::Value;

use crate::options::{PointOptions, SweepOptions};

#[derive(clap::Args)]
pub struct RunOptions {
    /// Print the summary as JSON
    #[arg(long, help_heading = "Reports")]
    json: bool,
    /// Fail if anything was lost, such as a damaged chunk of a bag or a refused frame [default]
    #[arg(long, overrides_with = "no_strict", help_heading = "Reports")]
    strict: bool,
    /// Report what was lost, but succeed
    #[arg(long, help_heading = "Reports")]
    no_strict: bool,
    #[command(flatten)]
    sweep: SweepOptions,
}

impl RunOptions {
    pub fn into_spec(self, points: &PointOptions) -> Result<Spec> {
        let mut parameters = self.sweep.parameters()?;
        let SweepOptions { reading, frames, model } = self.sweep;
        if points.has("--interpolated") {
            parameters.insist("keep_fields", &Value::Bool(false))?;
        }
        points.apply(&mut parameters)?;
        Ok(Spec {
            parameters,
            typed: model.declared.typed().chain(frames.typed()).chain(points.typed()).collect(),
            parameter_files: model.given.parameter_files,
            topic: reading.topic,
            columns: reading.columns,
            json: self.json,
            no_strict: self.no_strict,
            ..Spec::default()
        })
    }
}

/// The arguments in the words that follow the command `name`.
pub fn parse<A: clap::Args>(name: &'static str, words: Vec<OsString>) -> Result<A> {
    let command = A::augment_args(clap::Command::new(name).no_binary_name(true));
    Ok(A::from_arg_matches(&command.try_get_matches_from(words)?)?)
}

/// For each option, without the dashes before it, whether it takes a value.
pub fn describe<A: clap::Args>() -> Vec<(String, bool)> {
    let describe = |argument: &clap::Arg| {
        Some((argument.get_long()?.to_owned(), argument.get_action().takes_values()))
    };
    A::augment_args(clap::Command::default()).get_arguments().filter_map(describe).collect()
}
