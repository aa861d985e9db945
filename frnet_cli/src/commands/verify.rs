//! `frnet verify`: runs the same sweeps through two backends, and fails if their labels differ.

mod comparison;

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use frnet_core::{Backend, Cloud, Output, Parameters, Preprocessor, Want};
use frnet_runtime::{AGREEMENT_GATE, Model, WhenMissing, cpu_products, open_backend, percent};
use serde_json::{Value, json};

use self::comparison::{Answer, Comparison};
use super::demo::generated_sweep;
use crate::console::{print, print_json};
use crate::input::for_each_cloud;
use crate::options::{FrameOptions, InputOptions, ModelOptions, backend_names, find_model};

const GENERATED_SWEEPS: u64 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Clouds, bags or folders [default: generated streets]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The backend that judges --backend; it is always precise, and ONNX Runtime on the CPU
    #[arg(long, value_name = "BACKEND", ignore_case = true, value_parser = backend_names())]
    #[arg(default_value = "onnxruntime")]
    against: String,
    /// Another model for the judge, such as the one that --model was converted from
    #[arg(long, value_name = "PATH")]
    against_model: Option<String>,
    /// Stop after this many sweeps [default: all of the inputs, or 3 generated ones]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sweeps: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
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
    let mut trial = Trial::open(&args, &parameters)?;
    if !args.json {
        print(format!("{}\n\n  labels   filter  correlation   points  sweep", trial.title))?;
    }
    let mut sweeps = vec![];
    let settings = trial.preprocessor.settings().clone();
    let mut visit = |name: &str, cloud: &Cloud| {
        match trial.compare(cloud).with_context(|| name.to_owned())? {
            None => log::warn!("{name} has no points to compare"),
            Some(comparison) => {
                if !args.json {
                    print(table_row(&frnet_io::printable(name), &comparison))?;
                }
                sweeps.push((name.to_owned(), comparison));
            }
        }
        let enough = args.sweeps == Some(sweeps.len() as u64);
        Ok(if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    };
    if args.inputs.is_empty() {
        for seed in 1..=args.sweeps.unwrap_or(GENERATED_SWEEPS) {
            let cloud = Cloud::from_points(&generated_sweep(&settings, &parameters, seed).points);
            let _ = visit(&format!("generated street {seed}"), &cloud)?;
        }
    }
    for input in &args.inputs {
        if for_each_cloud(input, &args.reading, &mut visit)?.is_break() {
            break;
        }
    }
    conclude(&trial, &sweeps, args.json)
}

struct Trial {
    title: String,
    precision: String,
    /// What the subject multiplies, if it is the CPU at the precision `fast`.
    products: Option<&'static str>,
    preprocessor: Preprocessor,
    subject: Box<dyn Backend>,
    judge: Box<dyn Backend>,
}

impl Trial {
    fn open(args: &Args, parameters: &Parameters) -> Result<Self> {
        let model = find_model(parameters)?;
        let settings = model.settings(parameters)?;

        let mut judging = parameters.clone();
        judging.precision = "precise".into();
        judging.onnxruntime_provider = "cpu".into();
        judging.onnx_path.clone_from(&args.against_model);
        judging.sensor_model = frnet_core::SensorModel::with_grid(model.network.grid);
        let find_other = |_| Model::find(&judging, WhenMissing::Refuse);
        let other = args.against_model.as_ref().map(find_other).transpose()?;
        let judges_model = other.as_ref().unwrap_or(&model);
        let network = &judges_model.network;
        settings
            .check_shape(network.grid, network.classes())
            .context("--against-model does not fit")?;

        let judge = open_backend(&args.against.to_lowercase(), judges_model, &judging)
            .context("cannot open the judge, which --against chooses")?;
        let subject = open_backend(&parameters.backend, &model, parameters)?;
        let products = cpu_products(parameters)?.filter(|_| subject.info().name == "cpu");
        if products == Some("float") {
            log::warn!(
                "the precision fast is fp32 on this CPU, so this says nothing of a machine where \
                 it takes integers; set FRNET_FAST_PRODUCTS=integer to check those"
            );
        }
        if subject.info() == judge.info() && other.is_none() {
            log::warn!(
                "{} is its own judge, so a fault that repeats goes unseen",
                judge.info().name
            );
        }
        let side = |model: &Model, backend: &dyn Backend| {
            format!("{} on {}", model.name(), backend.info().name)
        };
        let precision = parameters.precision.clone();
        let title = format!(
            "{} at the precision {precision}{}, against {} at its most precise",
            side(&model, &*subject),
            products.map(|kind| format!(" with {kind} products")).unwrap_or_default(),
            side(judges_model, &*judge)
        );
        let preprocessor = Preprocessor::new(settings);
        Ok(Self { title, precision, products, preprocessor, subject, judge })
    }

    fn compare(&mut self, cloud: &Cloud) -> Result<Option<Comparison>> {
        let sweep = self.preprocessor.prepare(cloud, None)?;
        let plan = sweep.scan().plan();
        if plan.points().is_empty() {
            return Ok(None);
        }
        // A backend may take another way when it is asked for more, so the subject's labels are
        // fetched as a stream fetches them.
        let want = sweep.want();
        let thorough = Want { probabilities: true, ..want.clone() };
        let labels = self.subject.run(plan, want)?.labels;
        let found = Output { labels, ..self.subject.run(plan, &thorough)? };
        let judged = self.judge.run(plan, &thorough)?;
        let [found, judged] = [found, judged].map(|output| Answer::at(want.rows(plan), &output));
        let both = found.zip(judged).context("a backend lost points")?;
        Ok(Some(Comparison::new(&both.0, &both.1)))
    }
}

fn table_row(name: &str, comparison: &Comparison) -> String {
    let correlation = comparison.correlation.map_or("none".into(), |value| format!("{value:.6}"));
    let labels = percent(comparison.labels());
    let filter = percent(comparison.filter());
    format!("{labels:>8} {filter:>8} {correlation:>12} {:>8}  {name}", comparison.points)
}

fn conclude(trial: &Trial, sweeps: &[(String, Comparison)], as_json: bool) -> Result<()> {
    let comparisons = || sweeps.iter().map(|(_, comparison)| comparison);
    let (class, class_agreement) = comparison::worst_class(comparisons())
        .context("the inputs hold no point to compare; `frnet info` describes them")?;
    let class = &trial.preprocessor.settings().classes.names()[usize::from(class)];
    let least = comparisons().map(Comparison::labels).fold(1.0, f64::min);
    let difference = comparisons().map(|each| each.largest_difference).fold(0.0, f32::max);
    let failed: Vec<_> = sweeps.iter().filter(|(_, comparison)| !comparison.passes()).collect();
    let gate = percent(AGREEMENT_GATE);
    let count = sweeps.len();

    if as_json {
        let entry = |(name, each): &(String, Comparison)| {
            json!({
                "name": name, "points": each.points, "agreement": each.labels(),
                "filter_agreement": each.filter(), "correlation": each.correlation,
            })
        };
        let report = json!({
            "backend": trial.subject.info().name, "against": trial.judge.info().name, "gate": AGREEMENT_GATE,
            "precision": trial.precision, "arithmetic": trial.subject.info().arithmetic,
            "cpu_products": trial.products,
            "passed": failed.is_empty(), "agreement": least, "largest_difference": difference,
            "correlation": comparisons().filter_map(|each| each.correlation).reduce(f64::min),
            "worst_class": { "name": class, "agreement": class_agreement },
            "sweeps": Value::from_iter(sweeps.iter().map(entry)),
        });
        print_json(&report)?;
    } else {
        let verdict = if failed.is_empty() { "passed" } else { "FAILED" };
        print(format!("\nworst class: {class}, {} of its points agree", percent(class_agreement)))?;
        print(format!("largest difference in a probability: {difference:.1e}"))?;
        print(format!(
            "{verdict}: the least label agreement is {}; the gate is {gate}",
            percent(least)
        ))?;
    }
    let unscored: usize = comparisons().map(|comparison| comparison.unscored).sum();
    ensure!(
        failed.is_empty() || unscored == 0,
        "{unscored} points got no valid probability, which fails the gate; check the model's \
         weights and the sweeps' units"
    );
    ensure!(
        failed.is_empty(),
        "{} of {count} sweeps are under the gate of {gate}; do not trust {} with this model and \
         these options (try --precision precise)",
        failed.len(),
        trial.subject.info().name
    );
    Ok(())
}
