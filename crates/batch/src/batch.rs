//! What every item of a run has in common: the options, the models and their engines.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use frnet_core::{Classes, Lidar, Selection, Settings};
use frnet_io::{
    Format, Hooks, InputIdentity, LabelIds, LabelReader, Provenance, WriteOptions, sha256,
};
use frnet_runtime::{Engine, SensorSetup, WhenMissing};
use parking_lot::Mutex;

use crate::spec::Spec;
use crate::warnings::about_nothing;
use crate::work::Item;
use crate::{given, input_ids, recorded};

pub struct Batch {
    pub spec: Spec,
    /// One, unless the parameters have `lidars`.
    pub sensors: Vec<BatchSensor>,
    /// The first sensor's. Any other's is among the recorded parameters.
    pub model_sha256: Option<String>,
    /// What it reads beside the inputs, and so never replaces.
    pub files: Vec<PathBuf>,
    /// Gives an engine for each sensor, or none if the labels come with the input.
    pub open_engines: Box<dyn Fn() -> frnet_core::Result<Vec<Engine>> + Send + Sync>,
    /// Opened for the first item that needs them, since preparing a model takes time.
    pub engines: Mutex<Option<Vec<Engine>>>,
    /// The part of each output's provenance that is the same for all.
    pub recorded_parameters: BTreeMap<String, String>,
    pub label_reader: LabelReader,
}

pub struct BatchSensor {
    pub lidar: Lidar,
    pub settings: Settings,
    pub write_options: WriteOptions,
    /// A file cannot add a cloud, so `--obstacles` and `--ground` choose among its points.
    file_selection: Selection,
}

impl BatchSensor {
    fn new(spec: &Spec, lidar: Lidar, settings: Settings) -> Result<Self> {
        let mut write_options = WriteOptions::for_settings(&settings);
        write_options.picture_range = spec.picture_range;
        if let Some(table) = &spec.label_ids {
            write_options.label_ids =
                Some(LabelIds::open(table, &settings.classes, &Hooks::default())?);
        } else if let Some(format) = spec.drive.data_set {
            write_options.label_ids = Some(format.label_ids(&settings.classes)?);
        }
        let file_selection = match (spec.obstacles, spec.ground) {
            (true, _) => settings.obstacle_selection(),
            (_, true) => settings.ground_selection(),
            _ => settings.selection.clone(),
        };
        Ok(Self { lidar, settings, write_options, file_selection })
    }

    /// Empty unless the parameters have `lidars`.
    pub fn name(&self) -> &str {
        self.lidar.name.as_deref().unwrap_or_default()
    }

    /// The settings to label with, for the item's kind of output.
    pub fn settings_for(&self, item: &Item) -> Settings {
        let mut settings = self.settings.clone();
        if item.format().is_some() {
            settings = settings.for_files();
            settings.selection = self.file_selection.clone();
        }
        settings
    }
}

impl Batch {
    /// Loads and checks everything that is not an input, but opens no engine.
    pub fn new(spec: Spec) -> Result<Self> {
        let lidars = spec.lidars()?;
        let mut sensors = Vec::new();
        let mut setups = Vec::new();
        let mut recorded_parameters = BTreeMap::new();
        // With --use-labels, a named model still gives the classes and the field of view.
        if spec.use_labels && lidars[0].parameters.onnx_path.is_none() {
            recorded_parameters = recorded::recorded_parameters(&lidars[0].parameters);
            let settings = lidars[0].parameters.settings()?;
            sensors.push(BatchSensor::new(&spec, lidars[0].clone(), settings)?);
        } else {
            setups = SensorSetup::load(lidars, WhenMissing::Refuse)?;
        }
        for setup in &setups {
            recorded_parameters.extend(recorded_values(setup)?);
            sensors.push(BatchSensor::new(&spec, setup.lidar.clone(), setup.settings.clone())?);
        }
        let mut files = spec.parameter_files.clone();
        files.extend(spec.parameters.p150_recipe.iter().map(PathBuf::from));
        files.extend(spec.drive.pose_files());
        files.extend(spec.label_ids.iter().chain(&spec.input_ids).cloned());
        files.extend(setups.iter().filter_map(|setup| setup.model.path().map(PathBuf::from)));
        setups.retain(|_| !spec.use_labels);

        let counts_by_class = spec.stats.is_some() || spec.json;
        let names = |sensor: &BatchSensor| sensor.settings.classes.names().to_vec();
        ensure!(
            !counts_by_class || sensors.iter().all(|sensor| names(sensor) == names(&sensors[0])),
            "the sensors' models have different classes, which --stats and --json cannot count together; \
             choose one sensor with --topic"
        );
        let label_reader = input_ids::label_reader(&spec, &sensors[0].settings.classes)?;
        recorded_parameters.extend(input_ids::recorded(&label_reader));
        let model_sha256 = setups.first().map(|setup| sha256(setup.model.bytes()));
        let open_engines = Box::new(move || SensorSetup::open_engines(&setups));
        let engines = Mutex::default();
        Ok(Self {
            spec,
            sensors,
            model_sha256,
            files,
            open_engines,
            engines,
            recorded_parameters,
            label_reader,
        })
    }

    /// Those of every sensor, where classes are counted.
    pub fn classes(&self) -> &Classes {
        &self.sensors[0].settings.classes
    }

    /// One for each sensor, or none if no model runs.
    pub fn engines(&self) -> Result<Vec<Engine>> {
        match &mut *self.engines.lock() {
            Some(engines) => Ok(engines.clone()),
            closed => Ok(closed.insert(about_nothing(&self.open_engines)?).clone()),
        }
    }

    /// Until there is a temporary file to remove, Ctrl-C may simply end the process. A folder's run
    /// says so once for all of its items.
    pub fn before_writing(&self, item: &Item) -> std::io::Result<()> {
        if item.is_in_folder() { Ok(()) } else { (self.spec.observer.before_writing)() }
    }

    /// Those of a stream for the item. Interpolated points that its files cannot hold need no labels.
    pub fn stream_settings(&self, sensor: &BatchSensor, item: &Item) -> Settings {
        let mut settings = sensor.settings_for(item);
        if let Some(format) = item.format() {
            let has_input_rows = settings.keep_fields && format.holds_fields();
            settings.publish_interpolated &=
                !format.is_label() && (self.spec.filtered || !has_input_rows);
        }
        settings
    }

    /// The parameters and options that the item's output depends on.
    pub fn recorded_options(&self, item: &Item) -> BTreeMap<String, String> {
        let mut options = self.recorded_parameters.clone();
        options.extend(given::recorded(&self.spec, item));
        for sensor in &self.sensors {
            let rows = recorded::rows(&sensor.settings_for(item), item.format());
            options.extend(of_sensor(&sensor.lidar, rows));
        }
        if let Some(format) = item.format() {
            options.extend(recorded::write_options(format, &self.sensors[0].write_options));
        }
        options
    }

    /// With `--use-labels`, what the run that labelled the input lost. It also warns if a `.label`
    /// would not line up with the sweep.
    pub fn inherited_loss(&self, item: &Item) -> Option<String> {
        let earlier = self.earlier_run(&item.input)?;
        let has = |key: &str| earlier.options.keys().any(|name| name.ends_with(key));
        let kept_rows =
            has("keep_fields") && !["only", "without", "unlabelled"].into_iter().any(has);
        if item.format().is_some_and(Format::is_label) && !kept_rows {
            log::warn!(
                "it was labelled without --keep-fields or with a selection, so these ids follow \
                 its own rows, and not those of the sweep that it came from"
            );
        }
        earlier.lost
    }

    /// With `--use-labels`, whether the run that labelled the input dropped its points' times.
    pub fn has_lost_times(&self, item: &Item) -> bool {
        self.earlier_run(&item.input).is_some_and(|earlier| earlier.dropped_times)
    }

    /// With `--use-labels`, the record of the run that labelled the input.
    pub fn earlier_run(&self, input: &Path) -> Option<Provenance> {
        self.spec.use_labels.then(|| Provenance::read(input))?
    }

    /// With `--use-labels`, refuses an input whose ids stand for other classes than this run's,
    /// unless the user has named the classes.
    pub fn check_stored_classes(&self, item: &Item) -> Result<()> {
        if !self.spec.use_labels || self.sensors[0].lidar.parameters.is_set("class_names") {
            return Ok(());
        }
        let stored = Provenance::read(&item.input);
        ensure!(
            stored.is_none_or(|stored| recorded::may_have_classes(&stored, self.classes())),
            "its ids stand for other classes than this run's; name the --model that labelled it, \
             or give its class_names"
        );
        Ok(())
    }

    /// For an output that has lost nothing, and has no counts yet.
    pub fn provenance(
        &self,
        item: &Item,
        input: InputIdentity,
        engine: Option<&Engine>,
    ) -> Provenance {
        Provenance {
            model_sha256: self.model_sha256.clone(),
            backend: engine.map(|engine| engine.backend_name().into()),
            arithmetic: engine.map(|engine| engine.arithmetic().into()),
            options: self.recorded_options(item),
            dropped_times: self.has_lost_times(item),
            ..Provenance::new(input)
        }
    }
}

fn recorded_values(setup: &SensorSetup) -> Result<Vec<(String, String)>> {
    let SensorSetup { lidar, model, .. } = setup;
    let mut values = recorded::recorded_parameters(&model.complete(&lidar.parameters)?);
    if lidar.name.is_some() {
        values.insert("topic".into(), lidar.topic.clone().unwrap_or_default());
        values.insert("backend".into(), lidar.parameters.backend.clone());
        values.insert("model_sha256".into(), sha256(model.bytes()));
    }
    Ok(of_sensor(lidar, values.into_iter().collect()))
}

/// A named sensor's values stand under `lidars.NAME.`.
fn of_sensor(lidar: &Lidar, values: Vec<(String, String)>) -> Vec<(String, String)> {
    let Some(name) = &lidar.name else { return values };
    values.into_iter().map(|(key, value)| (format!("lidars.{name}.{key}"), value)).collect()
}
