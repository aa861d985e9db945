//! What every item of a run has in common: the options, the model and its settings.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use frnet_core::{Parameters, Settings};
use frnet_io::{Hooks, LabelIds, WriteOptions};
use frnet_runtime::{Engine, Model};

use super::args::Args;
use super::given;
use super::work::Item;
use crate::options::find_model;
use crate::provenance::{self, InputIdentity, Provenance};

pub struct Request {
    pub args: Args,
    pub parameters: Parameters,
    pub settings: Settings,
    pub write_options: WriteOptions,
    /// `None` if the labels come with the input.
    pub model: Option<Model>,
    pub model_sha256: Option<String>,
    /// The part of each output's provenance that is the same for all.
    recorded_parameters: BTreeMap<String, String>,
}

impl Request {
    /// Loads and checks everything that is not an input, but opens no engine.
    pub fn new(args: Args, parameters: Parameters) -> Result<Self> {
        let use_labels = args.points.use_labels;
        // With --use-labels, a named model still gives the classes and the field of view.
        let is_wanted = !use_labels || parameters.onnx_path.is_some();
        let model = is_wanted.then(|| find_model(&parameters)).transpose()?;
        let (settings, completed) = match &model {
            Some(model) => (model.settings(&parameters)?, model.complete(&parameters)?),
            None => (parameters.settings()?, parameters.clone()),
        };
        let model = model.filter(|_| !use_labels);

        let mut write_options = WriteOptions::for_settings(&settings);
        write_options.picture_range = args.files.picture_range;
        if let Some(table) = &args.files.label_ids {
            write_options.label_ids =
                Some(LabelIds::open(table, &settings.classes, &Hooks::default())?);
        }
        Ok(Self {
            recorded_parameters: provenance::recorded_parameters(&completed),
            model_sha256: model.as_ref().map(|model| provenance::sha256(model.bytes())),
            args,
            parameters,
            settings,
            write_options,
            model,
        })
    }

    pub fn open_engine(&self) -> Result<Engine> {
        let model = self.model.as_ref().context("--use-labels runs no model")?;
        Ok(Engine::open(model, &self.parameters)?)
    }

    /// The parameters and options that the item's output depends on.
    pub fn recorded_options(&self, item: &Item) -> BTreeMap<String, String> {
        let mut options = self.recorded_parameters.clone();
        options.extend(given::recorded(&self.args, item));
        // The table counts, and not the name of its file.
        if let Some((recorded, table)) =
            options.get_mut(given::LABEL_IDS).zip(self.write_options.label_ids.as_ref())
        {
            let classes = (0..=self.settings.classes.last()).map(Some).chain([None]);
            let ids = Vec::from_iter(classes.map(|class| table.id_of(class).to_string()));
            *recorded = provenance::shortened(ids.join(","));
        }
        options
    }

    /// For an output that has lost nothing, and has no counts yet.
    pub fn provenance(
        &self,
        item: &Item,
        input: InputIdentity,
        engine: Option<&Engine>,
    ) -> Provenance {
        Provenance {
            version: env!("CARGO_PKG_VERSION").into(),
            model_sha256: self.model_sha256.clone(),
            backend: engine.map(|engine| engine.backend_name().into()),
            options: self.recorded_options(item),
            input,
            lost: None,
            partial: false,
            counts: Vec::new(),
        }
    }
}
