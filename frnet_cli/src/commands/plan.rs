//! `frnet plan`: what the p150 would run, and an estimate of its cost.

use std::path::{PathBuf, absolute};

use anyhow::{Result, ensure};
use frnet_core::Preprocessor;
use frnet_runtime::{percent, place_sweep, search_two_terms};
use tt_backend::Precision;
use tt_backend::planner::{Budget, Question, Report, TwoTerms};

use crate::console::print;
use crate::input::{first_sweep, lidars, warn_uncropped};
use crate::interrupt;
use crate::options::SweepOptions;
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
    /// Find the convolutions that need two terms to keep the model's labels, on the emulator
    #[arg(long, requires = "save_recipe", conflicts_with_all = ["full_size", "profile", "recipe"])]
    search_precision: bool,
    /// Write the plan's choices, for `--recipe`
    #[arg(long, value_name = "FILE")]
    save_recipe: Option<PathBuf>,
    /// Replace files that are not unchanged outputs of frnet too
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    sweep: SweepOptions,
}

pub fn run(args: Args) -> Result<()> {
    let lidars = lidars(&args.sweep)?;
    let (lidar, parameters) = (&lidars[0], &lidars[0].parameters);
    if let (Some(name), 2..) = (&lidar.name, lidars.len()) {
        log::info!("pricing the sensor `{name}`; --topic chooses another");
    }
    let Subject { name, file, network, settings } =
        if args.full_size { Subject::full_size(parameters)? } else { Subject::model(parameters)? };
    let mut inputs = args.sweep.model.files(parameters);
    inputs.extend([args.input.clone(), args.profile.clone(), file].into_iter().flatten());
    let claim = |path: &PathBuf| interrupt::claim(path, args.force, &inputs);
    let page = args.html.as_ref().map(claim).transpose()?;
    let recipe = args.save_recipe.as_ref().map(claim).transpose()?;
    if let Some((page, recipe)) = args.html.as_ref().zip(args.save_recipe.as_ref()) {
        ensure!(
            absolute(page)? != absolute(recipe)?,
            "--html and --save-recipe name the same file; choose another name"
        );
    }

    let prepare = |input: &PathBuf| {
        let read = first_sweep(input, &args.sweep, lidar)?;
        let mut preprocessor = Preprocessor::new(settings.clone());
        let (placement, notice) = place_sweep(&preprocessor, &*read, read.transforms())?;
        notice.into_iter().for_each(warn_uncropped);
        let sweep = preprocessor.prepare(&read.cloud, placement)?;
        ensure!(!sweep.scan().points().is_empty(), "{} has no usable points", input.display());
        Ok(sweep)
    };
    let sweep = args.input.as_ref().map(prepare).transpose()?;
    let question = Question {
        model_name: &name,
        frame: sweep.as_ref().map(|sweep| sweep.scan().plan()),
        first_points: sweep.as_ref().and_then(|sweep| sweep.want().first_points),
        profile: args.profile.as_deref(),
        search: args.search.map(|proposals| Budget { proposals, seed: args.seed }),
    };
    let mut options = frnet_runtime::p150_options(parameters)?;
    if args.search_precision {
        ensure!(
            options.precision == Precision::Fast && options.recipe.is_none(),
            "--search-precision starts from one term and no recipe; leave out the precision `precise` and p150.recipe"
        );
        let scan = sweep.as_ref().map(|sweep| sweep.scan());
        let TwoTerms { layers, agreement } =
            search_two_terms(&network, &settings, parameters, scan)?;
        log::info!(
            "the cheapest set that was seen to pass gives {} layer(s) two terms, and keeps {} of the labels",
            layers.len(),
            percent(agreement)
        );
        options.two_terms = layers;
    }
    let report = Report::new(&network, &options, question)?;

    if let Some(page) = page {
        page.write_report(report.html().as_bytes())?;
    }
    if let Some(recipe) = recipe {
        recipe.write_report(report.recipe().as_bytes())?;
    }
    let text = if args.json { serde_json::to_string_pretty(&report)? } else { report.to_string() };
    Ok(print(text.trim_end())?)
}
