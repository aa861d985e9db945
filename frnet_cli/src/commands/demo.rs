//! `frnet demo`: labels a generated street, and draws it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use frnet_core::{Classes, Cloud, Parameters, Segmentation, Settings, TransformBuffer};
use frnet_io::{Format, WriteOptions, class_counts, printable};
use frnet_models::Sweep;
use frnet_runtime::{Engine, Vehicle};

use crate::console::print;
use crate::interrupt;
use crate::options::{ModelOptions, find_model};

#[derive(clap::Args)]
pub struct Args {
    /// The picture to write
    #[arg(short, long, value_name = "PNG", default_value = "frnet_demo.png")]
    output: PathBuf,
    /// Which street to generate
    #[arg(long, value_name = "N", default_value_t = 2)]
    seed: u64,
    /// Also save the unlabelled sweep, to try other commands on
    #[arg(long, value_name = "PCD")]
    save_sweep: Option<PathBuf>,
    /// Replace files that are not unchanged outputs of frnet too
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let picture_format = require_format(&args.output, "png")?;
    let sweep_format =
        args.save_sweep.as_deref().map(|path| require_format(path, "pcd")).transpose()?;
    let mut parameters = args.model.parameters()?;
    parameters.onnx_path.get_or_insert_with(|| "demo".into());
    let model = find_model(&parameters)?;
    let mut inputs = args.model.files(&parameters);
    inputs.extend(model.path().map(PathBuf::from));
    let claim = |path: &Path| interrupt::claim(path, args.force, &inputs);
    let picture = claim(&args.output)?;
    let saved_sweep = args.save_sweep.as_deref().map(claim).transpose()?;
    let settings = model.settings(&parameters)?;
    let engine = Engine::open(&model, &parameters)?;
    let backend = engine.backend_name();

    let sweep = generated_sweep(&settings, &parameters, args.seed);
    let cloud = Cloud::from_points(&sweep.points);
    // The first frame also allocates the buffers, so the second is the one to time.
    let mut vehicle = Vehicle::new(vec![engine.stream(settings.clone())?]);
    let warm_up = vehicle.label(0, &cloud, &TransformBuffer::default(), drop)?;
    vehicle.stream(0).recycle(warm_up);
    let frame = &vehicle.label(0, &cloud, &TransformBuffer::default(), drop)?;

    let labeller =
        if model.is_demo() { "the demo model (not Autoware's)".into() } else { model.name() };
    let title = format!("Generated street {}, labelled by {labeller}", args.seed);
    let mut options = WriteOptions::for_settings(&settings);
    options.title.clone_from(&title);
    picture.write(None, |comment| {
        options.comment = comment;
        picture_format.encode_frame(frame, &options)
    })?;
    print(format!("{title}\n\n{}\n{}", class_table(frame, &sweep), time_table(frame, backend)))?;
    if let Some(((path, format), output)) = args.save_sweep.zip(sweep_format).zip(saved_sweep) {
        output.write(None, |comment| {
            options.comment = comment;
            format.encode_cloud(&cloud, &options)
        })?;
        print(format!("wrote {}", path.display()))?;
    }
    Ok(print(format!("wrote {}", args.output.display()))?)
}

fn require_format(path: &Path, wanted: &str) -> Result<Format> {
    let fits = path.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
    Format::named(wanted).filter(|_| fits).with_context(|| {
        format!("cannot write {}: give a name that ends in .{wanted}", path.display())
    })
}

/// The built-in sweep, with its intensity in the range
/// that the model's description expects of a cloud, unless the user has set the scale.
pub fn generated_sweep(settings: &Settings, parameters: &Parameters, seed: u64) -> Sweep {
    let Settings { sensor, intensity_max, intensity_scale, .. } = settings;
    let mut sweep = frnet_runtime::built_in_sweep(sensor, seed);
    if !parameters.is_set("intensity_scale") {
        let factor = intensity_max / intensity_scale / 255.0;
        sweep.points.iter_mut().for_each(|point| point[3] *= factor);
    }
    sweep
}

fn class_table(frame: &Segmentation, sweep: &Sweep) -> String {
    let mut table = format!("{:<22}{:>8}\n", "class", "points");
    for (class, count) in class_counts(frame) {
        let name = printable(&frame.classes().names()[usize::from(class)]);
        table += &format!("{name:<22}{count:>8}\n");
    }
    // The scene's ids are Autoware's.
    if frame.classes().names() != Classes::default().names() {
        return table;
    }
    let found = frame.input_classes();
    let total = sweep.labels.len();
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
