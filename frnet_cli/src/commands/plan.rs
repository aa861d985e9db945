//! `frnet plan`: what the p150 would run, and an estimate of its cost.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use frnet_core::Preprocessor;
use tt_backend::planner::{Budget, Question, Report};

use crate::console::print;
use crate::input::first_cloud;
use crate::options::{FrameOptions, InputOptions, ModelOptions};
use crate::output::{refuse_to_replace, write_atomically};
use crate::subject::Subject;

#[derive(clap::Args)]
pub struct Args {
    /// The cloud to price; of a bag or a folder, the first [default: a typical frame]
    input: Option<PathBuf>,
    /// Price the released models' shape for `--sensor`, with no model file
    #[arg(long, conflicts_with = "model")]
    full_size: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with the timeline, each core's load and the memory maps
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show the samples of `frnet bench --profile` beside the estimate for their frame
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    profile: Option<PathBuf>,
    /// Search afresh, with this many proposals
    #[arg(long, value_name = "N", conflicts_with = "recipe")]
    search: Option<usize>,
    /// The search's seed
    #[arg(long, default_value_t = 0, requires = "search")]
    seed: u64,
    /// Write the plan's choices, for `--recipe`
    #[arg(long, value_name = "FILE")]
    save_recipe: Option<PathBuf>,
    #[command(flatten)]
    reading: InputOptions,
    #[command(flatten)]
    frames: FrameOptions,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let mut parameters = args.model.parameters()?;
    args.frames.apply(&mut parameters);
    let Subject { name, network, settings } = if args.full_size {
        Subject::full_size(&parameters)?
    } else {
        Subject::model(&parameters)?
    };
    let inputs = [args.input.clone(), args.profile.clone(), Some(name.clone().into())];
    for output in args.html.iter().chain(&args.save_recipe) {
        inputs.iter().flatten().try_for_each(|input| refuse_to_replace(input, output))?;
    }

    let prepare = |input: &PathBuf| {
        let cloud = first_cloud(input, &args.reading)?;
        let sweep = Preprocessor::new(settings).prepare(&cloud, None)?;
        ensure!(!sweep.scan().points().is_empty(), "{} has no usable points", input.display());
        Ok(sweep)
    };
    let sweep = args.input.as_ref().map(prepare).transpose()?;
    let question = Question {
        frame: sweep.as_ref().map(|sweep| sweep.scan().plan()),
        profile: args.profile.as_deref(),
        search: args.search.map(|proposals| Budget { proposals, seed: args.seed }),
    };
    let options = frnet_runtime::p150_options(&parameters)?;
    let report = Report::new(&network, &options, question)?.with_model_name(&name);

    if let Some(path) = &args.html {
        write_atomically(path, report.html(&name).as_bytes())?;
    }
    if let Some(path) = &args.save_recipe {
        write_atomically(path, report.recipe().as_bytes())?;
    }
    let text = if args.json { serde_json::to_string_pretty(&report)? } else { report.to_string() };
    Ok(print(text.trim_end())?)
}
