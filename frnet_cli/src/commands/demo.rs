//! `frnet demo`: labels a generated street, and draws it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use frnet_core::{Cloud, Segmentation, Sensor};
use frnet_models::{Lidar, Sweep, street_sweep};
use frnet_runtime::{Model, WhenMissing, open_pipeline};

use crate::console::print;
use crate::options::ModelOptions;
use crate::output::write_atomically;
use crate::{formats, picture};

#[derive(clap::Args)]
pub struct Args {
    /// The picture to write
    #[arg(short, long, value_name = "PNG", default_value = "frnet_demo.png")]
    output: PathBuf,
    /// Which street to generate
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Also save the unlabelled sweep, to try other commands on
    #[arg(long, value_name = "PCD")]
    save_sweep: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    for (path, wanted) in [(Some(&args.output), "png"), (args.save_sweep.as_ref(), "pcd")] {
        let Some(path) = path else { continue };
        let fits = path.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
        ensure!(fits, "cannot write {}: give a name that ends in .{wanted}", path.display());
    }
    let mut parameters = args.model.parameters()?;
    parameters.onnx_path.get_or_insert_with(|| "demo".into());
    let model = Model::find(&parameters, WhenMissing::Refuse)?;
    let mut pipeline = open_pipeline(&model, &parameters)?;
    let (settings, backend) = (pipeline.settings().clone(), pipeline.backend_name());

    let sweep = generated_sweep(&settings.sensor, args.seed);
    let cloud = Cloud::from_points(&sweep.points);
    // A first frame also pays for its buffers, so the second is the one to time.
    pipeline.segment(&cloud, None)?;
    let frame = pipeline.segment(&cloud, None)?;

    let labeller =
        if model.is_demo() { "the demo model (not Autoware's)".into() } else { model.name() };
    let title = format!("Generated street {}, labelled by {labeller}", args.seed);
    write_atomically(&args.output, &picture::png(frame, &settings, &title)?)?;
    print(format!("{title}\n\n{}\n{}", class_table(frame, &sweep), time_table(frame, backend)))?;
    if let Some(path) = args.save_sweep {
        write_atomically(&path, &formats::write_pcd(&cloud))?;
        print(format!("wrote {}", path.display()))?;
    }
    Ok(print(format!("wrote {}", args.output.display()))?)
}

/// A street, scanned by the built-in sensor that suits this field of view.
pub fn generated_sweep(sensor: &Sensor, seed: u64) -> Sweep {
    let is_wide = sensor.fov_up_deg - sensor.fov_down_deg > 70.0;
    street_sweep(&if is_wide { Lidar::qt128() } else { Lidar::ot128() }, seed)
}

fn class_table(frame: &Segmentation, sweep: &Sweep) -> String {
    let mut table = format!("{:<22}{:>8}\n", "class", "points");
    for (class, count) in picture::class_counts(frame) {
        table += &format!("{:<22}{count:>8}\n", frame.classes().names()[usize::from(class)]);
    }
    let (found, total) = (frame.input_classes(), sweep.labels.len());
    let right = found.iter().zip(&sweep.labels).filter(|(found, truth)| found == truth).count();
    let share = 100.0 * right as f64 / total as f64;
    table + &format!("{share:.1} % of the {total} points have the class that the scene gave them\n")
}

fn time_table(frame: &Segmentation, backend: &str) -> String {
    let times = frame.times();
    let mut table = format!("{:<22}{:>8}\n", format!("stage, on {backend}"), "ms");
    for (stage, time) in [
        ("preprocess", times.preprocess),
        ("inference", times.inference),
        ("postprocess", times.postprocess),
    ] {
        table += &format!("{stage:<22}{:>8.1}\n", time.as_secs_f64() * 1e3);
    }
    table
}
