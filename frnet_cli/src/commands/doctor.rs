//! `frnet doctor`: checks what a first run needs, and tests a card.

use anyhow::{Context, Result, ensure};
use frnet_core::{Cloud, Parameters, Preprocessor, SensorModel};
use frnet_runtime::{Check, check_setup, p150_options};
use serde::Serialize;
use serde_json::json;
use tt_backend::Acceptance;

use super::demo::generated_sweep;
use crate::console::{log_text, print, print_json};
use crate::options::ModelOptions;
use crate::subject::Subject;

const CARD_REPLAYS: u32 = 1000;
/// A simulator takes minutes a frame. Three still end with the frame that was emulated.
const SIMULATOR_REPLAYS: u32 = 3;
/// A simulator gets one point of a sweep in this many.
const SIMULATOR_THINNING: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// Also run the p150's acceptance test, on --model or else on every shipped recipe
    #[arg(long)]
    card: bool,
    /// Frames that the acceptance test replays [default: 1000 on a card, 3 on a simulator]
    #[arg(long, value_name = "N", requires = "card")]
    #[arg(value_parser = clap::value_parser!(u32).range(3..))]
    replays: Option<u32>,
    /// Print JSON, to paste into a bug report
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let mut parameters = args.model.parameters()?;
    if args.card {
        parameters.backend = "p150".into();
    }
    let mut checks = check_setup(&parameters);
    let mut passed = Vec::new();
    if args.card {
        // The test finds its own network, and its own faults in the parameters.
        for check in &mut checks {
            check.required &= !["model", "backend"].contains(&check.name);
        }
        let finding = match checks.iter().find(|check| blocks(check)) {
            Some(obstacle) => Err(format!("not run, because `{}` failed", obstacle.name)),
            None => card_trials(&parameters, tt_backend::is_simulated())
                .iter()
                .try_for_each(|trial| test_card(trial, args.replays).map(|test| passed.push(test)))
                .map(|()| Vec::from_iter(passed.iter().map(|test| &*test.network)).join("; "))
                .map(|networks| format!("passed, with {networks}"))
                .map_err(|error| format!("{error:#}")),
        };
        checks.push(Check::new("acceptance", true, finding));
    }

    let failed: Vec<_> =
        checks.iter().filter(|check| blocks(check)).map(|check| check.name).collect();
    if args.json {
        let report = json!({
            "ok": failed.is_empty(), "version": env!("CARGO_PKG_VERSION"),
            "commit": env!("FRNET_COMMIT"), "system": system(),
            "environment": tenstorrent_variables(), "checks": checks,
            "acceptance": passed.first().filter(|_| failed.is_empty()), "acceptances": passed,
            "runtime_warnings": runtime_warnings(),
        });
        print_json(&report)?;
    } else {
        checks.iter().try_for_each(|check| print(row(check)))?;
        for Passed { network, acceptance } in &passed {
            print(format_args!("\nWith {network}:\n{acceptance}"))?;
        }
    }
    ensure!(failed.is_empty(), "these checks failed: {}", failed.join(", "));
    Ok(())
}

fn blocks(check: &Check) -> bool {
    check.required && !check.ok
}

fn row(check: &Check) -> String {
    let verdict = match (check.ok, check.required) {
        (true, _) => "ok",
        (false, false) => "note",
        (false, true) => "FAILED",
    };
    format!("{verdict:<8}{:<16}{}", check.name, log_text(&check.detail))
}

#[derive(Serialize)]
struct Passed {
    network: String,
    #[serde(flatten)]
    acceptance: Acceptance,
}

/// The parameters of each acceptance test. A card gets every recipe that it may be left to choose:
/// that of each precision, and without a model, of each sensor.
fn card_trials(parameters: &Parameters, is_simulated: bool) -> Vec<Parameters> {
    let mut trials = vec![parameters.clone()];
    if is_simulated && parameters.onnx_path.is_none() {
        // The full-size network would take it hours.
        trials[0].onnx_path = Some("demo".into());
        trials[0].sensor_model.get_or_insert(SensorModel::Qt128);
    }
    if is_simulated || parameters.p150_recipe.is_some() {
        return trials;
    }
    let mut add_copies = |change: fn(&mut Parameters)| {
        let mut copies = trials.clone();
        copies.iter_mut().for_each(change);
        trials.extend(copies);
    };
    if parameters.onnx_path.is_none() && parameters.sensor_model.is_none() {
        add_copies(|copy| copy.sensor_model = Some(SensorModel::Qt128));
    }
    if parameters.precision == "default" {
        add_copies(|copy| copy.precision = "precise".into());
    }
    trials
}

fn test_card(parameters: &Parameters, replays: Option<u32>) -> Result<Passed> {
    let is_simulated = tt_backend::is_simulated();
    let Subject { name, network, settings, .. } = if parameters.onnx_path.is_some() {
        let model = Subject::model(parameters)?;
        Subject { name: format!("the model {}", model.name), ..model }
    } else {
        Subject::full_size(parameters)?
    };
    let precision = if parameters.precision == "precise" { "precise" } else { "fast" };
    let name = format!("{name} on a grid of {}, at precision {precision}", network.grid);
    log::info!("testing {name}");

    let thinning = if is_simulated { SIMULATOR_THINNING } else { 1 };
    let mut as_it_is = settings.clone();
    as_it_is.frames.check_pose = false;
    let mut preprocessor = Preprocessor::new(as_it_is);
    let [first, second, third] = [1, 2, 3].map(|seed| {
        let points =
            generated_sweep(&settings, parameters, seed).points.into_iter().step_by(thinning);
        preprocessor.prepare(&Cloud::from_points(&points.collect::<Vec<_>>()), None)
    });
    let sweeps = [first?, second?, third?];
    let plans = sweeps.each_ref().map(|sweep| sweep.scan().plan());
    let replays = replays.unwrap_or(if is_simulated { SIMULATOR_REPLAYS } else { CARD_REPLAYS });
    let acceptance = Acceptance::run(&network, plans, replays as usize, &p150_options(parameters)?);
    Ok(Passed { acceptance: acceptance.with_context(|| format!("with {name}"))?, network: name })
}

/// The distribution, the kernel and the architecture.
fn system() -> String {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let release = read("/etc/os-release");
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let name = name.unwrap_or(std::env::consts::OS).trim_matches('"');
    let kernel = read("/proc/sys/kernel/osrelease");
    let kernel = kernel.lines().next().unwrap_or("unknown");
    format!("{name}, kernel {kernel}, {}", std::env::consts::ARCH)
}

/// The runtime's settings. No other variable is shown, since the report is meant to be shared.
fn tenstorrent_variables() -> serde_json::Value {
    let text = |value: std::ffi::OsString| value.to_string_lossy().into_owned();
    let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
    variables
        .filter(|(name, _)| name.starts_with("TT_METAL_") || name == "TT_VISIBLE_DEVICES")
        .collect()
}

/// The last lines of the runtime's own log that are more than information.
fn runtime_warnings() -> Vec<String> {
    const MOST: usize = 40;
    let file = std::env::var_os("TT_METAL_LOGGER_FILE").map(std::path::PathBuf::from);
    let log =
        file.filter(|file| file.is_file()).and_then(|file| std::fs::read_to_string(file).ok());
    let levels = [" | warning ", " | error ", " | critical "];
    let is_warning = |line: &&str| levels.iter().any(|level| line.contains(level));
    let lines: Vec<_> = log.iter().flat_map(|log| log.lines()).filter(is_warning).collect();
    lines[lines.len().saturating_sub(MOST)..].iter().map(|&line| line.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use tt_backend::planner::{Question, Report};

    use super::*;

    #[test]
    #[ignore = "is slow"]
    fn slow_a_card_is_tested_with_every_shipped_recipe_unless_the_user_chooses() {
        let origin = |trial: &Parameters| {
            let network = Subject::full_size(trial).unwrap().network;
            let report = Report::new(&network, &p150_options(trial).unwrap(), Question::default());
            json!(report.unwrap())["origin"].as_str().unwrap().replace("the shipped recipe ", "")
        };
        let mut parameters = Parameters::default();
        let origins = Vec::from_iter(card_trials(&parameters, false).iter().map(origin));
        assert_eq!(origins, ["ot128", "qt128", "ot128-precise", "qt128-precise"]);

        assert_eq!(card_trials(&parameters, true).len(), 1);
        parameters.sensor_model = Some(SensorModel::Qt128);
        assert_eq!(card_trials(&parameters, false).len(), 2);
        parameters.precision = "fast".into();
        assert_eq!(card_trials(&parameters, false).len(), 1);
    }
}
