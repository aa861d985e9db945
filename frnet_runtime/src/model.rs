//! Finds the model that the parameters mean, and the description that goes with it.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use frnet_core::{Description, Error, Parameters, Result, SensorModel, Settings, StatedValues};
use frnet_models::{DEMO_OT128, DEMO_QT128, DEMO_SMALL};
use frnet_network::{GraphHash, Network, OnnxFile};

use onnx_backend::with_true_precision;

/// The names of a model in its folder, after Autoware's two: training's, and Autoware's first release's.
const OTHER_FILE_NAMES: [&str; 2] = ["model.onnx", "frnet.onnx"];

/// The models that are built in, by name, with the file for each sensor in `SensorModel::ALL`.
const BUILT_IN: [(&str, [&[u8]; 2]); 2] =
    [("demo", [DEMO_OT128, DEMO_QT128]), ("demo-small", [DEMO_SMALL; 2])];

/// What to do when no model is named and Autoware's folder has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenMissing {
    /// Fail, since the demo model's labels must never pass for a real model's.
    Refuse,
}

/// A loaded ONNX file.
pub struct Model {
    pub network: Network,
    hash: GraphHash,
    ends_in_logits: bool,
    stated: StatedValues,
    bytes: Cow<'static, [u8]>,
    /// `None` for a built-in model.
    path: Option<PathBuf>,
}

/// Where Autoware's installer and `frnet download` put the models.
pub fn autoware_model_folder() -> PathBuf {
    std::env::home_dir().unwrap_or_default().join("autoware_data/ml_models/lidar_frnet")
}

impl Model {
    /// Loads `onnx_path`: a file, a model folder, `demo` or `demo-small`. A named model that is
    /// missing is always an error.
    pub fn find(parameters: &Parameters, when_missing: WhenMissing) -> Result<Self> {
        let demo_option = "--model demo, or the parameter onnx_path:=demo";
        Self::find_or_advise(parameters, when_missing, demo_option)
    }

    /// As [`Model::find`]. `demo_option` is how the caller's user would ask for the demo model.
    pub fn find_or_advise(
        parameters: &Parameters,
        WhenMissing::Refuse: WhenMissing,
        demo_option: &str,
    ) -> Result<Self> {
        let sensor = parameters.sensor_model.unwrap_or(SensorModel::Ot128);
        let named = parameters.onnx_path.as_deref().filter(|name| !name.is_empty());
        if let Some(files) = named.and_then(|name| built_in_files(name.as_ref())) {
            return Self::from_bytes(files[usize::from(sensor == SensorModel::Qt128)].into(), None);
        }
        let mut path = named.map_or_else(autoware_model_folder, |name| expand(name, sensor));
        let mut also_sought = String::new();
        if named.is_none() {
            path = autoware_file_in(&path, parameters.sensor_model);
        } else if path.is_dir() {
            let usual = autoware_file_in(&path, parameters.sensor_model);
            let mut files =
                [usual.clone()].into_iter().chain(OTHER_FILE_NAMES.map(|name| path.join(name)));
            path = files.find(|file| file.exists()).unwrap_or(usual);
            also_sought = format!(", nor a {} beside it", OTHER_FILE_NAMES[0]);
        }
        if path.try_exists().unwrap_or(true) {
            return Self::open(path, parameters.sensor_model);
        }
        let message = format!(
            "there is no model at {}{also_sought}; run `frnet download` to get Autoware's, or try the demo \
             model with {demo_option}",
            shown(&path)
        );
        Err(Error::NoModel { path, message })
    }

    /// Whether this is the name of a built-in model, and so no path.
    pub fn is_built_in(name: &Path) -> bool {
        built_in_files(name).is_some()
    }

    fn from_bytes(bytes: Cow<'static, [u8]>, path: Option<PathBuf>) -> Result<Self> {
        let OnnxFile { network, hash, ends_in_logits, metadata, .. } = OnnxFile::read(&bytes)?;
        let mut stated = StatedValues::from_metadata(&metadata)?;
        stated.is_demo = built_in_name(&bytes).is_some();
        Ok(Self { network, hash, ends_in_logits, stated, bytes, path })
    }

    fn open(path: PathBuf, sensor: Option<SensorModel>) -> Result<Self> {
        let in_file = |why: String| Error::Model(format!("{}: {why}", shown(&path)));
        let bytes =
            read(&path).map_err(|error| in_file(format!("cannot read the model: {error}")))?;
        let loaded = Self::from_bytes(bytes.into(), Some(path.clone()));
        let mut model = loaded.map_err(|error| in_file(error.to_string()))?;
        model.log_graph();

        // Autoware's file for a sensor is not about a model that describes itself.
        let sensor = sensor.or(SensorModel::with_grid(model.network.grid));
        match package_file(&path, sensor.filter(|_| model.stated.is_empty())) {
            Some(file) => model.stated.add_file(&file)?,
            None => warn_of_orphaned_package_files(&path),
        }
        Ok(model)
    }

    fn log_graph(&self) {
        let name = self.name();
        let hash = self.hash;
        if hash.is_tested() {
            log::info!("{name}: graph {hash} is the one that the tests run");
        } else if !self.is_demo() {
            // Each shape that our own training exports has another hash.
            let level =
                if self.stated.is_trained_here() { log::Level::Info } else { log::Level::Warn };
            log::log!(
                level,
                "{name} is an FRNet, but its graph ({hash}) is not node for node the released one; \
                 check it once with `frnet verify --against onnxruntime`"
            );
        }
    }

    /// The ONNX file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The file's path, or the built-in name, for showing: its control characters are escaped.
    pub fn name(&self) -> String {
        self.path().map_or_else(|| built_in_name(&self.bytes).unwrap_or_default().into(), shown)
    }

    /// `None` for a built-in model.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Whether this is a demo model, built in or copied to a file.
    pub fn is_demo(&self) -> bool {
        self.stated.is_demo
    }

    pub fn graph_hash(&self) -> GraphHash {
        self.hash
    }

    /// Whether the file's graph stops before the softmax. Every backend gives probabilities anyway.
    pub fn ends_in_logits(&self) -> bool {
        self.ends_in_logits
    }

    /// The model's description. The parameters win over the `ml_package` file beside the model,
    /// that over its metadata, and that over what its shape suggests.
    pub fn description(&self, parameters: &Parameters) -> Result<Description> {
        let Self { network, stated, .. } = self;
        Description::new(network.grid, network.classes(), stated, &with_true_precision(parameters))
    }

    /// The settings that its [description](Model::description) gives. It logs what was assumed.
    pub fn settings(&self, parameters: &Parameters) -> Result<Settings> {
        let description = self.description(parameters)?;
        let settings = description.settings()?;
        let name = self.name();
        for note in description.notes().iter().filter(|_| self.path.is_some()) {
            log::info!("{name}: {note}");
        }
        for warning in description.warnings() {
            log::warn!("{name}: {warning}");
        }
        Ok(settings)
    }

    /// The parameters, with those that are not set filled from the model's description.
    pub fn complete(&self, parameters: &Parameters) -> Result<Parameters> {
        Ok(self.description(parameters)?.into_completed())
    }
}

/// A line break in a name would forge a line of a report.
fn shown(path: &Path) -> String {
    let escaped = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    path.to_string_lossy().chars().map(escaped).collect()
}

fn package_name(stem: &str) -> String {
    format!("ml_package_{stem}.param.yaml")
}

/// The model's own `ml_package` file, or else the sensor's. A broken link counts, so that it is reported.
fn package_file(model: &Path, sensor: Option<SensorModel>) -> Option<PathBuf> {
    let own = model.file_stem().map(|stem| stem.to_string_lossy().into_owned());
    let stems = own.into_iter().chain(sensor.map(|sensor| format!("frnet_{sensor}")));
    let mut files = stems.map(|stem| model.with_file_name(package_name(&stem)));
    files.find(|file| file.symlink_metadata().is_ok())
}

/// A model that was renamed without its `ml_package` file would lose that file's values.
fn warn_of_orphaned_package_files(model: &Path) {
    let folder = model.parent().filter(|folder| !folder.as_os_str().is_empty());
    let entries = folder.unwrap_or(".".as_ref()).read_dir().into_iter().flatten().flatten();
    let names =
        Vec::from_iter(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()));
    let claimed = names.iter().filter_map(|name| name.strip_suffix(".onnx")).map(package_name);
    let claimed = Vec::from_iter(claimed);
    let is_orphan = |name: &&String| name.starts_with("ml_package") && !claimed.contains(name);
    if let Some(orphan) = names.iter().filter(is_orphan).min() {
        log::warn!(
            "{}: ignoring {orphan} beside it; if that describes this model, name it {}",
            model.display(),
            package_name(&model.file_stem().unwrap_or_default().to_string_lossy())
        );
    }
}

fn built_in_files(name: &Path) -> Option<[&'static [u8]; 2]> {
    // A file may be called `Demo`.
    let is_meant = |known: &str| {
        name.as_os_str() == known || name.as_os_str().eq_ignore_ascii_case(known) && !name.exists()
    };
    BUILT_IN.into_iter().find(|(known, _)| is_meant(known)).map(|(_, files)| files)
}

fn built_in_name(bytes: &[u8]) -> Option<&'static str> {
    BUILT_IN.into_iter().find(|(_, files)| files.contains(&bytes)).map(|(name, _)| name)
}

/// Autoware's parameter file has launch substitutions, which outside a launch take their defaults.
fn expand(name: &str, sensor: SensorModel) -> PathBuf {
    let name = name
        .replace("$(var model_path)", &autoware_model_folder().to_string_lossy())
        .replace("$(var sensor_model)", &sensor.to_string());
    match (name.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => name.into(),
    }
}

/// The sensor's file in a folder of Autoware's models. With no sensor, the first that is there.
fn autoware_file_in(folder: &Path, sensor: Option<SensorModel>) -> PathBuf {
    let file = |sensor: SensorModel| folder.join(format!("frnet_{sensor}.onnx"));
    let present = || SensorModel::ALL.iter().copied().find(|&sensor| file(sensor).exists());
    file(sensor.or_else(present).unwrap_or(SensorModel::Ot128))
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    // Opening a pipe can wait for ever.
    if !path.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not an ordinary file; save it to one first"));
    }
    let file = std::fs::File::open(path)?;
    let limit = Network::MAX_FILE_BYTES as u64;
    let length = file.metadata()?.len();
    if length > limit {
        return Err(std::io::Error::other(format!("it is over the limit of {limit} bytes")));
    }
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
