//! The sensors and sweeps of the commands that write no labels.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use frnet_core::{Lidar, Segmentation};
use frnet_io::{InputKind, Sweep};
use frnet_runtime::{Notice, SensorSetup, Vehicle, WhenMissing};
use serde_json::{Value, json};

use crate::console::warn_once;
use crate::options::SweepOptions;

/// For a vehicle with one sensor.
pub fn label(
    vehicle: &mut Vehicle<Rc<Sweep>>,
    sweep: &Rc<Sweep>,
) -> frnet_core::Result<Segmentation> {
    vehicle.label(0, Rc::clone(sweep), sweep.transforms(), warn_uncropped)
}

pub fn warn_uncropped(notice: Notice) {
    warn_once(&format!("{notice}; give --extrinsics to crop it, or --no-crop"));
}

/// The parameters' sensors, or those on the `--topic`.
pub fn lidars(options: &SweepOptions) -> Result<Vec<Lidar>> {
    frnet_batch::lidars_on(options.reading.topic.as_deref(), &options.parameters()?)
}

/// Several sensors need a topic each, and so bags.
pub fn load_sensors(options: &SweepOptions, inputs: &[PathBuf]) -> Result<Vec<SensorSetup>> {
    let lidars = lidars(options)?;
    for input in inputs.iter().filter(|_| lidars.len() > 1) {
        ensure!(
            InputKind::of(input)? == InputKind::Bag,
            "`lidars` names several sensors, and only a bag has topics to tell their clouds apart; \
             choose the sensor of {} with --topic",
            input.display()
        );
        if let Some(name) =
            lidars.iter().find(|lidar| lidar.topic.is_none()).and_then(|lidar| lidar.name.as_ref())
        {
            bail!("the sensor `{name}` has no topic; set lidars.{name}.topic");
        }
    }
    Ok(SensorSetup::load(lidars, WhenMissing::Refuse)?)
}

/// A sensor's sweeps in a file, a bag or a folder.
pub fn sweeps(
    path: &Path,
    options: &SweepOptions,
    lidar: &Lidar,
) -> impl Iterator<Item = Result<Rc<Sweep>>> + use<> {
    let mut options = options.reading.to_read_options();
    options.topic = lidar.topic.clone().or(options.topic);
    options.with_transforms = true;
    frnet_io::sweeps(path, &options).map(|sweep| Ok(Rc::new(sweep?)))
}

pub fn first_sweep(path: &Path, options: &SweepOptions, lidar: &Lidar) -> Result<Rc<Sweep>> {
    let first = sweeps(path, options, lidar).next();
    first.with_context(|| format!("{} holds no readable cloud", path.display()))?
}

/// The one sensor's report, or else each under its name in `lidars`.
pub fn joined_reports(sensors: &[SensorSetup], mut reports: Vec<Value>) -> Value {
    if reports.len() == 1 {
        return reports.remove(0);
    }
    let names = sensors.iter().map(|sensor| sensor.lidar.name.clone().unwrap_or_default());
    json!({ "lidars": Value::Object(names.zip(reports).collect()) })
}

/// What a named sensor's report begins with.
pub fn heading(sensor: &SensorSetup) -> String {
    sensor.lidar.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default()
}
