//! `frnet eval`: scores a model, or labels that exist, on sweeps whose true labels are known.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use frnet_batch::{Comparison, Predictions, warn_if_model_labelled};
use frnet_core::{Cloud, Parameters, Scorer, Scores, Stated, TransformBuffer};
use frnet_io::{LabelReader, Output, ReadOptions, printable};
use frnet_runtime::{Engine, Vehicle};
use serde_json::{Value, json};

use crate::options::{FrameOptions, InputOptions, ModelOptions, find_model};
use crate::{console, interrupt};

#[derive(clap::Args)]
pub struct Args {
    /// Cloud files or folders. The true ids of X.bin are in X.label, in ../labels/X.label, or in
    /// the lidarseg of its data set
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// `semantickitti`, `nuscenes`, `pandaset`, or a YAML file with lines such as
    /// `vehicle: {truth: [10, 18], model: [car, truck]}` [default: the data set's own, if it says]
    #[arg(long, value_name = "NAME|FILE")]
    classes: Option<PathBuf>,
    /// Run no model: score the .label files, lidarseg or labelled clouds in this folder
    #[arg(long, value_name = "FOLDER")]
    predictions: Option<PathBuf>,
    /// The ids in the predictions: `semantickitti`, `nuscenes`, `model`, a YAML file of lines such
    /// as `car: 10`, or `truth` for those of the true labels [default: what their provenance says]
    #[arg(long, value_name = "NAME|FILE", requires = "predictions")]
    label_ids: Option<PathBuf>,
    /// Report the predictions that belong to none of the sweeps, but score the others
    #[arg(long, requires = "predictions")]
    no_strict: bool,
    /// The distances that divide the bands of range [default: 10,20,30,40,50]
    #[arg(long, value_name = "METRES", value_delimiter = ',')]
    bands: Option<Vec<f32>>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also draw the scores
    #[arg(long, value_name = "FILE.png")]
    picture: Option<PathBuf>,
    /// Replace a --picture that is not an unchanged output of frnet too
    #[arg(long, requires = "picture")]
    force: bool,
    /// The floats of a point in a .bin, or the names of a file's unnamed columns, with any types, as
    /// in x,y,z,intensity,ring:u16 [default: found from the values]
    #[arg(long, value_name = "N|NAMES")]
    columns: Option<frnet_io::Columns>,
    #[command(flatten)]
    frames: FrameOptions,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let parameters = args.parameters()?;
    let reading = InputOptions { topic: None, columns: args.columns.clone() }.to_read_options();
    match &args.predictions {
        Some(folder) => score_predictions(&args, folder, parameters, reading),
        None => score_model(&args, &parameters, &reading),
    }
}

fn score_predictions(
    args: &Args,
    folder: &Path,
    parameters: Parameters,
    reading: ReadOptions,
) -> Result<()> {
    for (option, _) in args.model.declared.typed().chain(args.frames.typed()) {
        ensure!(
            ["--model", "--sensor"].contains(&option.as_str()),
            "{option} applies only to a run of the model; leave out either it or --predictions"
        );
    }
    let inputs = args.model.files(&parameters);
    let comparison = Comparison::open(Predictions {
        folder: folder.into(),
        inputs: args.inputs.clone(),
        classes: args.classes.clone(),
        label_ids: args.label_ids.clone(),
        bands: args.bands.clone(),
        parameters,
        reading,
        no_strict: args.no_strict,
    })?;
    let picture = args.claim_picture(inputs.iter().chain(&comparison.sweeps))?;
    let bar = console::progress_bar(comparison.sweeps.len() as u64, "sweeps");
    let scores = comparison.score(|| bar.inc(1));
    bar.finish_and_clear();
    let about = json!({"predictions": folder.to_string_lossy(), "surplus": comparison.surplus});
    args.report(&scores?, &folder.to_string_lossy(), about, picture)
}

fn score_model(args: &Args, parameters: &Parameters, reading: &ReadOptions) -> Result<()> {
    let sweeps = frnet_io::labelled_sweeps(&args.inputs, &reading.hooks)?;
    let (groups, _) =
        LabelReader::groups_of_truth(args.classes.as_deref(), &sweeps, &reading.hooks)?;
    let model = find_model(parameters)?;
    let mut inputs = args.model.files(parameters);
    inputs.extend(model.path().map(PathBuf::from));
    let picture = args.claim_picture(inputs.iter().chain(&sweeps))?;
    let mut settings = model.settings(parameters)?;
    settings.publish_interpolated = false; // They have no true label.
    let edges = args.bands.as_deref().unwrap_or(&Scorer::BAND_EDGES);
    let mut scorer = Scorer::for_settings(groups, &settings)?.with_bands(edges)?;
    let engine = Engine::open(&model, parameters)?;
    let mut vehicle = Vehicle::new(vec![engine.stream(settings)?]);

    let bar = console::progress_bar(sweeps.len() as u64, "sweeps");
    let added = bar.wrap_iter(sweeps.iter()).try_for_each(|sweep| {
        console::about(sweep, || add_sweep(sweep, reading, &mut vehicle, &mut scorer))
    });
    bar.finish_and_clear();
    console::report_withheld_warnings();
    added?;

    let (name, backend) = (model.name(), engine.backend_name());
    let about = json!({"model": name, "backend": backend});
    args.report(&scorer.scores()?, &format!("{name} on {backend}"), about, picture)
}

impl Args {
    fn claim_picture<'a>(
        &'a self,
        inputs: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Option<Output>> {
        let inputs = inputs.chain(&self.classes).chain(&self.label_ids);
        self.picture.as_ref().map(|path| interrupt::claim(path, self.force, inputs)).transpose()
    }

    /// `about` has the JSON's keys that say what was scored.
    fn report(
        &self,
        scores: &Scores,
        title: &str,
        about: Value,
        picture: Option<Output>,
    ) -> Result<()> {
        let title = printable(title);
        if self.json {
            let mut report = json!(scores);
            for (key, value) in about.as_object().into_iter().flatten() {
                report[key] = value.clone();
            }
            console::print_json(&report)?;
        } else {
            console::print(format!("{title}, {scores}"))?;
        }
        if let Some(picture) = picture {
            picture.write_report(&frnet_io::draw_scores(scores, &title)?)?;
        }
        Ok(())
    }

    /// Those of the one sensor. Refuses the options that would do nothing.
    fn parameters(&self) -> Result<Parameters> {
        let mut parameters = self.model.parameters()?;
        self.frames.apply(&mut parameters)?;
        let Ok([lidar]) = <[_; 1]>::try_from(parameters.lidars()?) else {
            bail!(
                "`lidars` names several sensors; give the values of these sweeps' own as options"
            );
        };
        ensure!(
            !self.frames.has("--sensor-frame") && !self.frames.has("--output-frame"),
            "a file has no TF frames; give the sensor's place in it with --sensor-pose"
        );
        ensure!(
            !self.frames.has("--model-height") || lidar.parameters.may_level(),
            "--model-height applies only with --level, or where that is left to be found; leave it out"
        );
        let is_png =
            |path: &PathBuf| path.extension().is_some_and(|e| e.eq_ignore_ascii_case("png"));
        ensure!(
            self.picture.as_ref().is_none_or(is_png),
            "give --picture a name that ends in .png"
        );
        Ok(lidar.parameters)
    }
}

fn add_sweep(
    sweep: &Path,
    reading: &ReadOptions,
    vehicle: &mut Vehicle<(Cloud, Stated)>,
    scorer: &mut Scorer,
) -> Result<()> {
    let cloud = frnet_io::read_stated(sweep, reading)?;
    let truth = frnet_io::read_truth(sweep, cloud.0.point_count())?;
    warn_if_model_labelled(&frnet_io::truth_path(sweep)?);
    // Each file is placed on its own.
    let stream = vehicle.stream(0);
    stream.restart(stream.settings().clone())?;
    let frame = vehicle.label(0, cloud, &TransformBuffer::default(), drop);
    let frame = frame.with_context(|| sweep.display().to_string())?;
    scorer.add_frame(&truth, &frame)?;
    vehicle.stream(0).recycle(frame);
    Ok(())
}
