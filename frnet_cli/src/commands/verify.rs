//! `frnet verify`: runs the same sweeps through two backends, and fails if their labels differ.

mod comparison;
mod trial;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use frnet_core::Cloud;
use frnet_io::Sweep;
use frnet_runtime::{AGREEMENT_GATE, SensorSetup, percent};
use serde_json::{Value, json};

use self::comparison::Comparison;
use self::trial::Trial;
use super::demo::generated_sweep;
use crate::console::{print, print_json};
use crate::input;
use crate::options::{SweepOptions, backend_names};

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
    /// Stop after this many sweeps of each sensor [default: all of the inputs, or 3 generated ones]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sweeps: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sweep: SweepOptions,
}

pub fn run(args: Args) -> Result<()> {
    let sensors = input::load_sensors(&args.sweep, &args.inputs)?;
    let concluded = sensors.iter().map(|sensor| verify_sensor(&args, sensor));
    let (reports, verdicts): (_, Vec<_>) = concluded.collect::<Result<_>>()?;
    if args.json {
        let mut report = input::joined_reports(&sensors, reports);
        report["passed"] = verdicts.iter().all(Result::is_ok).into();
        print_json(&report)?;
    }
    let mut failures = sensors.iter().zip(verdicts).filter_map(|(sensor, verdict)| {
        Some(format!("{}{}", input::heading(sensor), verdict.err()?))
    });
    failures.next().map_or(Ok(()), |failure| bail!(failure))
}

/// Gives the report, and whether the sensor passes the gate.
fn verify_sensor(args: &Args, sensor: &SensorSetup) -> Result<(Value, Result<()>)> {
    let mut trial = Trial::open(sensor, &args.against, args.against_model.as_ref())?;
    if !args.json {
        let heading = input::heading(sensor);
        print(format!(
            "{heading}{}\n\n  labels   filter  correlation   points  sweep",
            trial.title
        ))?;
    }
    let streets = if args.inputs.is_empty() { args.sweeps.unwrap_or(GENERATED_SWEEPS) } else { 0 };
    let generated = (1..=streets).map(|seed| {
        let points = generated_sweep(&sensor.settings, &sensor.lidar.parameters, seed).points;
        Ok(Rc::new(Sweep::new(format!("generated street {seed}"), Cloud::from_points(&points))))
    });
    let read =
        args.inputs.iter().flat_map(|input| input::sweeps(input, &args.sweep, &sensor.lidar));
    let mut sweeps = vec![];
    for sweep in generated.chain(read) {
        let sweep = sweep?;
        let name = &sweep.name;
        let Some(comparison) = trial.compare(&sweep).with_context(|| name.clone())? else {
            log::warn!("{name} has no points to compare");
            continue;
        };
        if !args.json {
            print(table_row(&frnet_io::printable(name), &comparison))?;
        }
        sweeps.push((name.clone(), comparison));
        if args.sweeps == Some(sweeps.len() as u64) {
            break;
        }
    }
    Ok((report(sensor, &trial, &sweeps, args.json)?, verdict(&trial, &sweeps)))
}

fn table_row(name: &str, comparison: &Comparison) -> String {
    let correlation = comparison.correlation.map_or("none".into(), |value| format!("{value:.6}"));
    let labels = percent(comparison.labels());
    let filter = percent(comparison.filter());
    format!("{labels:>8} {filter:>8} {correlation:>12} {:>8}  {name}", comparison.points)
}

/// Unless it is wanted as JSON, it is also printed.
fn report(
    sensor: &SensorSetup,
    trial: &Trial,
    sweeps: &[(String, Comparison)],
    as_json: bool,
) -> Result<Value> {
    let comparisons = || sweeps.iter().map(|(_, comparison)| comparison);
    let (class, class_agreement) = comparison::worst_class(comparisons())
        .context("the inputs hold no point to compare; `frnet info` describes them")?;
    let class = &sensor.settings.classes.names()[usize::from(class)];
    let least = comparisons().map(Comparison::labels).fold(1.0, f64::min);
    let difference = comparisons().map(|each| each.largest_difference).fold(0.0, f32::max);
    let passed = comparisons().all(Comparison::passes);

    if !as_json {
        let verdict = if passed { "passed" } else { "FAILED" };
        print(format!("\nworst class: {class}, {} of its points agree", percent(class_agreement)))?;
        print(format!("largest difference in a probability: {difference:.1e}"))?;
        let [least, gate] = [least, AGREEMENT_GATE].map(percent);
        print(format!("{verdict}: the least label agreement is {least}; the gate is {gate}"))?;
    }
    let entry = |(name, each): &(String, Comparison)| {
        json!({
            "name": name, "points": each.points, "agreement": each.labels(),
            "filter_agreement": each.filter(), "correlation": each.correlation,
        })
    };
    Ok(json!({
        "backend": trial.subject.name, "against": trial.judge.name, "gate": AGREEMENT_GATE,
        "precision": sensor.lidar.parameters.precision, "arithmetic": trial.subject.arithmetic,
        "cpu_products": trial.products,
        "passed": passed, "agreement": least, "largest_difference": difference,
        "correlation": comparisons().filter_map(|each| each.correlation).reduce(f64::min),
        "worst_class": { "name": class, "agreement": class_agreement },
        "sweeps": Value::from_iter(sweeps.iter().map(entry)),
    }))
}

fn verdict(trial: &Trial, sweeps: &[(String, Comparison)]) -> Result<()> {
    let failed = sweeps.iter().filter(|(_, comparison)| !comparison.passes()).count();
    let unscored: usize = sweeps.iter().map(|(_, comparison)| comparison.unscored).sum();
    ensure!(
        failed == 0 || unscored == 0,
        "{unscored} points got no valid probability, which fails the gate; check the model's \
         weights and the sweeps' units"
    );
    ensure!(
        failed == 0,
        "{failed} of {} sweeps are under the gate of {}; do not trust {} with this model and \
         these options (try --precision precise)",
        sweeps.len(),
        percent(AGREEMENT_GATE),
        trial.subject.name
    );
    Ok(())
}
