//! What a run is asked to do, and who follows it.

use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use frnet_core::{Lidar, Parameters};
use frnet_io::{Columns, Format, Hooks, ReadOptions};
use frnet_runtime::Demand;

use crate::drive_options::DriveOptions;
use crate::warnings::warn_once;

/// The fields are the options of `frnet segment`, whose help describes them.
#[derive(Default)]
pub struct Spec {
    pub input: PathBuf,
    pub output: PathBuf,
    pub force: bool,
    pub parameters: Parameters,
    /// Those that `parameters` came from, which are never replaced.
    pub parameter_files: Vec<PathBuf>,
    /// The options that set a parameter, as they were typed, each with that parameter's name.
    pub typed: Vec<(String, &'static str)>,
    pub topic: Option<String>,
    pub columns: Option<Columns>,
    pub filtered: bool,
    pub use_labels: bool,
    pub format: Option<Format>,
    pub label_ids: Option<PathBuf>,
    pub input_ids: Option<PathBuf>,
    pub picture_range: Option<f32>,
    pub output_topic: Option<String>,
    pub visualization: bool,
    pub obstacles: bool,
    pub ground: bool,
    pub segmented: bool,
    pub drive: DriveOptions,
    /// Which share of a folder to take, and of how many.
    pub shard: Option<(usize, usize)>,
    pub stats: Option<PathBuf>,
    /// Whether the report will be wanted as JSON, which counts points by class.
    pub json: bool,
    pub no_strict: bool,
    pub observer: Observer,
}

/// Called after each step of a stage, and dropped at its end.
pub type Progress = Box<dyn Fn() + Sync>;

/// How a front end follows a run, and stops it. By default it does neither.
#[derive(Clone, Copy)]
pub struct Observer {
    pub is_cancelled: fn() -> bool,
    /// Called once ending the process could leave a temporary file behind.
    pub before_writing: fn() -> io::Result<()>,
    /// Begins a stage of this many steps, each of which is one of the named things.
    pub begin: fn(u64, &'static str) -> Progress,
    /// Takes the summary of each bag of a folder, as soon as that is done.
    pub bag_done: fn(&str),
}

impl Default for Observer {
    fn default() -> Self {
        Self {
            is_cancelled: || false,
            before_writing: || Ok(()),
            begin: |_, _| Box::new(|| ()),
            bag_done: |_| (),
        }
    }
}

impl Spec {
    pub(crate) fn lidars(&self) -> Result<Vec<Lidar>> {
        lidars_on(self.topic.as_deref().filter(|_| !self.use_labels), &self.parameters)
    }

    pub(crate) fn has_typed(&self, option: &str) -> bool {
        self.typed.iter().any(|(name, _)| name == option)
    }

    pub(crate) fn read_options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.topic.clone_from(&self.topic);
        options.columns.clone_from(&self.columns);
        options.hooks =
            Hooks::default().on_warning(warn_once).cancel_when(self.observer.is_cancelled);
        options
    }

    pub(crate) fn format_or_default(&self) -> Format {
        self.format.or(Format::named("pcd")).expect("pcd is in the table of formats")
    }

    pub(crate) fn output_topic_or_default(&self) -> &str {
        self.output_topic.as_deref().unwrap_or("/lidar_frnet/segmentation")
    }

    pub(crate) fn demand(&self) -> Demand {
        Demand { obstacles: self.obstacles, ground: self.ground, segmented: self.segmented }
    }

    /// What the topics of the other clouds begin with.
    pub(crate) fn namespace(&self) -> &str {
        let topic = self.output_topic_or_default();
        topic.strip_suffix("/segmentation").unwrap_or(topic)
    }
}

/// Every sensor, or those on the `--topic`.
pub fn lidars_on(topic: Option<&str>, parameters: &Parameters) -> Result<Vec<Lidar>> {
    let mut parameters = parameters.clone();
    if let Some(wanted) = topic {
        let is_it = |topic: &str| topic.trim_start_matches('/') == wanted.trim_start_matches('/');
        ensure!(
            parameters.keep_lidars(|_, topic| topic.is_none_or(is_it)),
            "no sensor under `lidars` has the topic {wanted}; name one of theirs, or leave --topic out"
        );
    }
    Ok(parameters.lidars()?)
}
