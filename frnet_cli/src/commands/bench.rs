//! `frnet bench`: times the stages of a warm frame.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use frnet_core::{Cloud, Segmentation};
use frnet_io::Sweep;
use frnet_runtime::{Engine, Event, SensorSetup, Vehicle};
use serde_json::{Value, json};

use crate::console::{print, print_json};
use crate::input;
use crate::interrupt;
use crate::options::SweepOptions;

const STAGES: [&str; 4] = ["preprocess", "inference", "postprocess", "total"];

#[derive(clap::Args)]
pub struct Args {
    /// A cloud; of a bag or a folder, each sensor's first
    input: PathBuf,
    /// Timed frames
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Untimed frames before them
    #[arg(long, value_name = "N", default_value_t = 2)]
    warmup: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Save the card's cycle samples, for `frnet plan`
    #[arg(long, value_name = "FILE", help_heading = "p150")]
    profile: Option<PathBuf>,
    /// Replace a --profile that is not an unchanged output of frnet too
    #[arg(long, requires = "profile", help_heading = "p150")]
    force: bool,
    #[command(flatten)]
    sweep: SweepOptions,
}

pub fn run(args: Args) -> Result<()> {
    let mut sensors = input::load_sensors(&args.sweep, std::slice::from_ref(&args.input))?;
    let mut profile = None;
    if let Some(path) = &args.profile {
        let [SensorSetup { lidar, model, .. }] = &mut sensors[..] else {
            bail!("--profile holds the samples of one sensor; choose it with --topic");
        };
        let files = args.sweep.model.files(&lidar.parameters);
        let inputs = files.iter().chain([&args.input]).map(PathBuf::as_path).chain(model.path());
        // The card saves its samples after each frame, and the last become the output.
        let scratch = tempfile::tempdir()?;
        let samples = scratch.path().join("profile.json");
        lidar.parameters.p150_profile = Some(samples.to_string_lossy().into());
        profile = Some((interrupt::claim(path, args.force, inputs)?, samples, scratch));
    }
    let first_sweep =
        |sensor: &SensorSetup| input::first_sweep(&args.input, &args.sweep, &sensor.lidar);
    let sweeps: Vec<_> = sensors.iter().map(first_sweep).collect::<Result<_>>()?;
    let engines = SensorSetup::open_engines(&sensors)?;
    let each = sensors.iter().zip(&engines).zip(sweeps);
    let timed = each.map(|((sensor, engine), sweep)| time_sensor(&args, sensor, engine, sweep));
    let (reports, texts): (_, Vec<_>) = timed.collect::<Result<_>>()?;
    if let Some((output, samples, _scratch)) = profile {
        match samples.exists() {
            true => output.adopt(&samples)?,
            false => log::warn!("ignoring --profile, which applies only to the p150"),
        }
    }
    let report = input::joined_reports(&sensors, reports);
    Ok(if args.json { print_json(&report) } else { print(texts.join("\n\n")) }?)
}

/// Gives the report as JSON and as text.
fn time_sensor(
    args: &Args,
    sensor: &SensorSetup,
    engine: &Engine,
    sweep: Rc<Sweep>,
) -> Result<(Value, String)> {
    let vehicle = Vehicle::new(vec![engine.stream(sensor.settings.clone())?]);
    let mut bench = Bench { sweep, vehicle, outputs: Default::default(), size: [0; 2] };
    (0..args.warmup).try_for_each(|_| bench.time_frame().map(drop))?;
    let frames: Vec<_> = (0..args.runs).map(|_| bench.time_frame()).collect::<Result<_>>()?;
    let spreads = [0, 1, 2, 3].map(|stage| spread(frames.iter().map(|frame| frame[stage])));
    let frames_per_second = match engine.depth() {
        1 => 1e3 / spreads[3][1],
        _ => bench.overlapped_rate(args.runs)?,
    };

    let [points, cells] = bench.size;
    let input_points = bench.sweep.cloud.point_count();
    let backend = engine.backend_name();
    let arithmetic = engine.arithmetic();
    let runs = args.runs;
    let precision = &sensor.lidar.parameters.precision;
    let peak_memory = peak_memory_bytes();
    let mut report = json!({
        "backend": backend, "precision": precision, "runs": runs, "input_points": input_points,
        "points": points, "cells": cells, "frames_per_second": frames_per_second,
        "peak_memory_bytes": peak_memory, "arithmetic": arithmetic,
    });
    let heading = input::heading(sensor);
    let mut text = format!(
        "{heading}{input_points} points, {points} after interpolation, in {cells} cells\n\
         backend {backend}, precision {precision} ({arithmetic}), {runs} warm run(s)\n\n\
         ms              median     least      most\n"
    );
    for (stage, [least, median, most]) in STAGES.into_iter().zip(spreads) {
        report[format!("{stage}_ms")] = median.into();
        report[format!("{stage}_range_ms")] = json!([least, most]);
        text += &format!("{stage:<12}{median:>10.2}{least:>10.2}{most:>10.2}\n");
    }
    text += &format!("\n{frames_per_second:.1} frames/s");
    if let Some(bytes) = peak_memory {
        text += &format!(", peak memory {} MiB", bytes >> 20);
    }
    Ok((report, text))
}

struct Bench {
    sweep: Rc<Sweep>,
    vehicle: Vehicle<Rc<Sweep>>,
    outputs: [Cloud<'static>; 3],
    /// The network's points and cells.
    size: [usize; 2],
}

impl Bench {
    fn time_frame(&mut self) -> Result<[Duration; STAGES.len()]> {
        let start = Instant::now();
        let frame = input::label(&mut self.vehicle, &self.sweep)?;
        let labelled = Instant::now();
        ensure!(
            !frame.sources().is_empty(),
            "the cloud has no usable points, so the network would not be timed; choose another input"
        );
        build_clouds(&frame, &self.sweep.cloud, &mut self.outputs)?;
        let end = Instant::now();
        let times = frame.times();
        self.size = [frame.scan().points().len(), frame.scan().plan().cells().len()];
        self.vehicle.stream(0).recycle(frame);
        Ok([times.preprocess, times.inference, times.postprocess + (end - labelled), end - start])
    }

    /// Frames a second while the host prepares one frame and the device works on another.
    fn overlapped_rate(&mut self, runs: u32) -> Result<f64> {
        let start = Instant::now();
        for run in 1..=runs {
            self.vehicle.push(0, Rc::clone(&self.sweep), self.sweep.transforms());
            if run == runs {
                self.vehicle.flush();
            }
            while let Some(event) = self.vehicle.poll_sensors() {
                match event {
                    Event::Labelled(labelled) => {
                        build_clouds(&labelled.result, &self.sweep.cloud, &mut self.outputs)?;
                        self.vehicle.stream(0).recycle(labelled.result);
                    }
                    Event::Refused(refused) => bail!(frnet_core::Error::from(refused.cause)),
                    Event::Merged(_) | Event::Notice { .. } => {}
                }
            }
        }
        Ok(f64::from(runs) / start.elapsed().as_secs_f64())
    }
}

fn build_clouds(frame: &Segmentation, input: &Cloud, outputs: &mut [Cloud; 3]) -> Result<()> {
    let [segmentation, visualization, filtered] = outputs;
    frame.write_segmentation(segmentation);
    frame.write_visualization(visualization);
    Ok(frame.write_filtered(input, filtered)?)
}

/// The most that this process has had resident, where Linux tells.
fn peak_memory_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

/// The least, the median and the most, in milliseconds.
fn spread(times: impl Iterator<Item = Duration>) -> [f64; 3] {
    let mut times: Vec<_> = times.collect();
    let median = frnet_core::median(&mut times, Duration::cmp);
    [times.iter().min().copied(), median, times.iter().max().copied()]
        .map(|time| time.unwrap_or_default().as_secs_f64() * 1e3)
}
