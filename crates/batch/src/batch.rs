//! What every item of a run has in common: the options, the model and its settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use frnet_core::{Classes, Lidar, Settings};
use frnet_io::{Hooks, InputIdentity, LabelIds, Provenance, WriteOptions, sha256};
use frnet_runtime::{Engine, SensorSetup, WhenMissing};

use crate::given;
use crate::recorded;
use crate::spec::Spec;
use crate::warnings::about_nothing;
use crate::work::{Item, is_label};

pub struct Batch {
    pub spec: Spec,
    /// One, unless the parameters have `lidars`.
    pub sensors: Vec<BatchSensor>,
    /// The first sensor's. Any other's is among the recorded parameters.
    pub model_sha256: Option<String>,
    /// What it reads beside the inputs, and so never replaces.
    pub files: Vec<PathBuf>,
    /// By sensor, or empty if the labels come with the input.
    setups: Vec<SensorSetup>,
    /// The part of each output's provenance that is the same for all.
    recorded_parameters: BTreeMap<String, String>,
}

pub struct BatchSensor {
    pub lidar: Lidar,
    pub settings: Settings,
    pub write_options: WriteOptions,
}

impl BatchSensor {
    fn new(spec: &Spec, lidar: Lidar, settings: Settings) -> Result<Self> {
        let mut write_options = WriteOptions::for_settings(&settings);
        write_options.picture_range = spec.picture_range;
        if let Some(table) = &spec.label_ids {
            write_options.label_ids =
                Some(LabelIds::open(table, &settings.classes, &Hooks::default())?);
        }
        Ok(Self { lidar, settings, write_options })
    }

    /// The settings to label with, for the item's kind of output.
    pub fn settings_for(&self, item: &Item) -> Settings {
        match item.format() {
            Some(_) => self.settings.clone().for_files(),
            None => self.settings.clone(),
        }
    }

    /// What the names of its values begin with, among the recorded ones.
    fn prefix(&self) -> String {
        self.lidar.name.as_ref().map(|name| format!("lidars.{name}.")).unwrap_or_default()
    }
}

impl Batch {
    /// Loads and checks everything that is not an input, but opens no engine.
    pub fn new(spec: Spec) -> Result<Self> {
        let use_labels = spec.use_labels;
        let lidars = spec.lidars()?;
        let mut sensors = Vec::new();
        let mut setups = Vec::new();
        let mut recorded_parameters = BTreeMap::new();
        // With --use-labels, a named model still gives the classes and the field of view.
        if use_labels && lidars[0].parameters.onnx_path.is_none() {
            recorded_parameters = recorded::recorded_parameters(&lidars[0].parameters);
            sensors.push(BatchSensor::new(
                &spec,
                lidars[0].clone(),
                lidars[0].parameters.settings()?,
            )?);
        } else {
            setups = SensorSetup::load(lidars, WhenMissing::Refuse)?;
        }
        for setup in &setups {
            recorded_parameters.extend(recorded_values(setup)?);
            sensors.push(BatchSensor::new(&spec, setup.lidar.clone(), setup.settings.clone())?);
        }
        let mut files = spec.parameter_files.clone();
        files.extend(spec.parameters.p150_recipe.iter().map(PathBuf::from));
        files.extend(spec.label_ids.clone());
        files.extend(setups.iter().filter_map(|setup| setup.model.path().map(PathBuf::from)));
        setups.retain(|_| !use_labels);

        let counts_by_class = spec.stats.is_some() || spec.json;
        let names = |sensor: &BatchSensor| sensor.settings.classes.names().to_vec();
        ensure!(
            !counts_by_class || sensors.iter().all(|sensor| names(sensor) == names(&sensors[0])),
            "the sensors' models have different classes, which --stats and --json cannot count together; \
             choose one sensor with --topic"
        );
        let model_sha256 = setups.first().map(|setup| sha256(setup.model.bytes()));
        Ok(Self { spec, sensors, model_sha256, files, setups, recorded_parameters })
    }

    /// False if the labels come with the input.
    pub fn runs_model(&self) -> bool {
        !self.setups.is_empty()
    }

    /// Those of every sensor, where classes are counted.
    pub fn classes(&self) -> &Classes {
        &self.sensors[0].settings.classes
    }

    /// One for each sensor, or none if no model runs.
    pub fn open_engines(&self) -> Result<Vec<Engine>> {
        Ok(about_nothing(|| SensorSetup::open_engines(&self.setups))?)
    }

    /// Differs between two requests whose models or parameters would give other outputs.
    pub fn identity(&self) -> String {
        let keeps = |sensor: &BatchSensor| {
            (sensor.settings.keep_fields, sensor.settings.clone().for_files().keep_fields)
        };
        let keeps_fields = Vec::from_iter(self.sensors.iter().map(keeps));
        format!("{:?} {:?} {keeps_fields:?}", self.model_sha256, self.recorded_parameters)
    }

    /// The parameters and options that the item's output depends on.
    pub fn recorded_options(&self, item: &Item) -> BTreeMap<String, String> {
        let mut options = self.recorded_parameters.clone();
        options.extend(given::recorded(&self.spec, item));
        for sensor in &self.sensors {
            let rows = recorded::rows(&sensor.settings_for(item), item.format());
            options.extend(rows.into_iter().map(|(name, value)| (sensor.prefix() + &name, value)));
        }
        if let Some(format) = item.format() {
            options.extend(recorded::write_options(format, &self.sensors[0].write_options));
        }
        options
    }

    /// With `--use-labels`, what the run that labelled the input lost. It also warns if a `.label`
    /// would not line up with the sweep.
    pub fn inherited_loss(&self, item: &Item) -> Option<String> {
        let earlier = Provenance::read(&item.input).filter(|_| !self.runs_model())?;
        let has = |key: &str| earlier.options.keys().any(|name| name.ends_with(key));
        let kept_rows = has("keep_fields") && !has("only") && !has("without");
        if item.format().is_some_and(is_label) && !kept_rows {
            log::warn!(
                "it was labelled without --keep-fields or with a selection, so these ids follow \
                 its own rows, and not those of the sweep that it came from"
            );
        }
        earlier.lost
    }

    /// With `--use-labels`, refuses an input whose ids stand for other classes than this run's,
    /// unless the user has named the classes.
    pub fn check_stored_classes(&self, item: &Item) -> Result<()> {
        if self.runs_model() || self.sensors[0].lidar.parameters.is_set("class_names") {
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
            ..Provenance::new(input)
        }
    }
}

/// A named sensor's values stand under `lidars.NAME.`.
fn recorded_values(setup: &SensorSetup) -> Result<BTreeMap<String, String>> {
    let SensorSetup { lidar, model, .. } = setup;
    let mut values = recorded::recorded_parameters(&model.complete(&lidar.parameters)?);
    let Some(name) = &lidar.name else { return Ok(values) };
    values.insert("topic".into(), lidar.topic.clone().unwrap_or_default());
    values.insert("backend".into(), lidar.parameters.backend.clone());
    values.insert("model_sha256".into(), sha256(model.bytes()));
    Ok(values.into_iter().map(|(key, value)| (format!("lidars.{name}.{key}"), value)).collect())
}
