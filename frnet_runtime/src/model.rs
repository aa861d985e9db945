//! Finds the model that the parameters mean, and the sensor values that go with it.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use frnet_core::{Error, GraphHash, Network, Parameters, Result, SensorModel, Settings};

/// What to do when no model is named and Autoware's folder has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenMissing {
    UseDemo,
    Refuse,
}

/// A loaded ONNX file.
pub struct Model {
    pub network: Network,
    hash: GraphHash,
    bytes: Cow<'static, [u8]>,
    /// `None` for the built-in demo model.
    path: Option<PathBuf>,
}

/// Where Autoware's installer and `frnet download` put the models.
pub fn autoware_model_folder() -> PathBuf {
    std::env::home_dir().unwrap_or_default().join("autoware_data/ml_models/lidar_frnet")
}

impl Model {
    /// Loads `onnx_path`: a file, Autoware's model folder or `demo`. A named model that is missing
    /// is always an error.
    pub fn find(parameters: &Parameters, when_missing: WhenMissing) -> Result<Self> {
        let demo_option = match when_missing {
            WhenMissing::UseDemo => "--model demo",
            WhenMissing::Refuse => "onnx_path:=demo",
        };
        Self::find_or_advise(parameters, when_missing, demo_option)
    }

    /// As [`Model::find`]. `demo_option` is how the caller's user would ask for the demo model.
    pub fn find_or_advise(
        parameters: &Parameters,
        when_missing: WhenMissing,
        demo_option: &str,
    ) -> Result<Self> {
        let sensor = parameters.sensor_model.unwrap_or(SensorModel::Ot128);
        let named = parameters.onnx_path.as_deref().filter(|name| !name.is_empty());
        // A file may be called `Demo`.
        let is_demo = |name: &str| name.eq_ignore_ascii_case("demo") && !Path::new(name).exists();
        if named.is_some_and(|name| name == "demo" || is_demo(name)) {
            return Self::demo(sensor);
        }
        let mut path = named.map_or_else(autoware_model_folder, |name| expand(name, sensor));
        if named.is_none() || path.is_dir() {
            path = file_in(&path, parameters.sensor_model);
        }
        if path.try_exists().unwrap_or(true) {
            return Self::open(path);
        }
        if named.is_none() && when_missing == WhenMissing::UseDemo {
            let path = path.display();
            log::warn!(
                "{path} is missing, so this is the demo model, whose labels are not for real use; \
                 `frnet download` gets Autoware's"
            );
            return Self::demo(sensor);
        }
        Err(Error::Model(format!(
            "there is no model at {}; run `frnet download` to get Autoware's, or try the demo \
             model with {demo_option}",
            path.display()
        )))
    }

    fn demo(sensor: SensorModel) -> Result<Self> {
        let bytes = demo_bytes(sensor);
        let (network, hash) = Network::from_onnx_with_hash(bytes)?;
        Ok(Self { network, hash, bytes: bytes.into(), path: None })
    }

    fn open(path: PathBuf) -> Result<Self> {
        let in_file = |why: String| Error::Model(format!("{}: {why}", path.display()));
        let bytes =
            read(&path).map_err(|error| in_file(format!("cannot read the model: {error}")))?;
        let loaded = Network::from_onnx_with_hash(&bytes);
        let (network, hash) = loaded.map_err(|error| in_file(error.to_string()))?;
        let model = Self { network, hash, bytes: bytes.into(), path: Some(path) };
        if hash.is_tested() {
            log::info!("{}: graph {hash} is the one that the tests run", model.name());
        } else if !model.is_demo() {
            log::warn!(
                "{} is an FRNet, but its graph ({hash}) is not node for node the released one; \
                 check it once with `frnet verify --against onnxruntime`",
                model.name()
            );
        }
        Ok(model)
    }

    /// The ONNX file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The file's path, or `demo`.
    pub fn name(&self) -> String {
        self.path.as_ref().map_or_else(|| "demo".into(), |path| path.display().to_string())
    }

    /// Whether this is a demo model, built in or copied to a file.
    pub fn is_demo(&self) -> bool {
        SensorModel::ALL.iter().any(|&sensor| demo_bytes(sensor) == self.bytes())
    }

    pub fn graph_hash(&self) -> GraphHash {
        self.hash
    }

    /// The settings for this model. A sensor value comes from the parameters, or else from an
    /// `ml_package` file beside the model, or else from the sensor, which defaults to the one with
    /// the model's grid.
    pub fn settings(&self, parameters: &Parameters) -> Result<Settings> {
        let parameters = self.complete(parameters)?;
        if let Some(file) = self.package_file(parameters.sensor_model) {
            log::info!("sensor values come from {}", file.display());
        }
        let settings = parameters.settings()?;
        settings.check_network(&self.network)?;
        Ok(settings)
    }

    /// The parameters, with those that are not set filled from the model and its `ml_package` file.
    pub fn complete(&self, parameters: &Parameters) -> Result<Parameters> {
        let mut parameters = parameters.clone();
        let grid = self.network.grid;
        parameters.sensor_model = parameters.sensor_model.or(SensorModel::with_grid(grid));
        if let Some(file) = self.package_file(parameters.sensor_model) {
            let mut package = Parameters::default();
            package.load_file(&file, None)?;
            parameters.fill_from(&package)?;
        }
        Ok(parameters)
    }

    fn package_file(&self, sensor: Option<SensorModel>) -> Option<PathBuf> {
        let path = self.path.as_ref()?;
        let own = path.file_stem().map(|stem| stem.to_string_lossy().into_owned());
        let names = own.into_iter().chain(sensor.map(|sensor| format!("frnet_{sensor}")));
        let mut files =
            names.map(|name| path.with_file_name(format!("ml_package_{name}.param.yaml")));
        files.find(|file| file.exists())
    }
}

fn demo_bytes(sensor: SensorModel) -> &'static [u8] {
    if sensor == SensorModel::Qt128 { frnet_models::DEMO_QT128 } else { frnet_models::DEMO_OT128 }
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

/// The sensor's file in a model folder. With no sensor, the first that is there.
fn file_in(folder: &Path, sensor: Option<SensorModel>) -> PathBuf {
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
