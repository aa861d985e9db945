//! The parameters `lidars.NAME.*`, which give each of a vehicle's sensors values of its own.

use std::path::Path;

use super::{Parameters, Value, nearest};
use crate::{Error, Result, SensorModel};

pub(super) const PREFIX: &str = "lidars.";
const TOPIC: &str = "topic";
const MAX_LIDARS: usize = 32;
/// The beginnings of the names that concern all sensors together.
const SHARED: [&str; 7] = [
    "merge.",
    "threads",
    "use_sim_time",
    "build_only",
    "validation_callback_interval_ms",
    "output_reliability",
    "diagnostic_updater.",
];

/// These say where a sensor is, so two cannot inherit them.
const OF_ONE_SENSOR: [&str; 3] = ["sensor_frame", "sensor_pose", "extrinsics"];

/// One of a vehicle's sensors. Made by [`Parameters::lidars`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Lidar {
    /// `None` for the one input that there is without `lidars`.
    pub name: Option<String>,
    pub topic: Option<String>,
    /// The shared parameters, overridden by its own.
    pub parameters: Parameters,
}

/// What was set under one name.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct OwnValues {
    name: String,
    values: Vec<(String, Value)>,
}

impl Parameters {
    /// The sensors in the order in which they were first named, or else one with no name.
    pub fn lidars(&self) -> Result<Vec<Lidar>> {
        if self.lidars.is_empty() {
            return Ok(vec![Lidar { name: None, topic: None, parameters: self.clone() }]);
        }
        for key in OF_ONE_SENSOR.into_iter().filter(|key| self.get(key).is_some()) {
            let inherits = |own: &&OwnValues| own.values.iter().all(|(name, _)| name != key);
            if self.lidars.iter().filter(inherits).count() > 1 {
                return Err(Error::Parameter(format!(
                    "{key} would put several sensors in one place; set it for each, as {PREFIX}NAME.{key}"
                )));
            }
        }
        self.lidars.iter().map(|own| self.lidar(own)).collect()
    }

    /// Every `lidars.NAME.*` that was set, by its whole name.
    pub fn lidar_values(&self) -> impl Iterator<Item = (String, Value)> {
        self.lidars.iter().flat_map(|OwnValues { name, values }| {
            values.iter().map(move |(key, value)| (format!("{PREFIX}{name}.{key}"), value.clone()))
        })
    }

    /// `path` is what follows `lidars.`. The error says what is wrong.
    pub(super) fn set_for_lidar(&mut self, path: &str, value: &Value) -> Result<(), String> {
        let (name, key) = path.split_once('.').unwrap_or((path, ""));
        let is_token = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_token {
            return Err(
                "a sensor's name goes into topics, so give a letter, then letters, digits and _"
                    .into(),
            );
        }
        if SHARED.iter().any(|shared| key.starts_with(shared)) {
            return Err(format!("{key} concerns all sensors together; move it out of `lidars`"));
        }
        let is_known = match (key, value) {
            ("", Value::String(text)) if text.is_empty() => false,
            ("", _) => {
                return Err(format!("give its values by name, as in {PREFIX}{name}.{TOPIC}"));
            }
            (TOPIC, Value::String(_)) => true,
            (TOPIC, _) => return Err("give a topic's name".into()),
            _ => Self::default().assign(key, value)?,
        };
        if !is_known && !key.is_empty() {
            let nearest = nearest(key, Self::NAMES.iter().copied().chain([TOPIC]));
            log::warn!(
                "ignoring the unknown parameter `{PREFIX}{path}`; the nearest name is `{nearest}`"
            );
        }

        let index =
            self.lidars.iter().position(|own| own.name == name).unwrap_or(self.lidars.len());
        if index == MAX_LIDARS {
            return Err(format!("give at most {MAX_LIDARS} sensors"));
        }
        if index == self.lidars.len() {
            self.lidars.push(OwnValues { name: name.into(), values: vec![] });
        }
        if is_known {
            let values = &mut self.lidars[index].values;
            values.retain(|(earlier, _)| earlier != key);
            values.push((key.into(), value.clone()));
        }
        Ok(())
    }

    fn lidar(&self, own: &OwnValues) -> Result<Lidar> {
        let mut topic = None;
        let mut parameters = Self { lidars: vec![], ..self.clone() };
        let mut alone = Self::default();
        for (key, value) in &own.values {
            alone.assign(key, value).map_err(Error::Parameter)?;
        }
        parameters.leave_shared_model(&alone);
        for (key, value) in &own.values {
            match value {
                Value::String(name) if key == TOPIC => {
                    topic = Some(name.clone()).filter(|name| !name.is_empty())
                }
                _ => drop(parameters.assign(key, value).map_err(Error::Parameter)?),
            }
        }
        Ok(Lidar { name: Some(own.name.clone()), topic, parameters })
    }

    /// Autoware's launch files name one sensor's model file and its grid. A sensor of another kind
    /// takes its own file from the same folder, and that file's grid.
    fn leave_shared_model(&mut self, own: &Self) {
        let shared_file = self.onnx_path.as_deref().map(Path::new);
        let sensor_of_file = SensorModel::ALL.iter().copied().find(|sensor| {
            shared_file.is_some_and(|path| path.ends_with(format!("frnet_{sensor}.onnx")))
        });
        let shared_sensor = self.sensor_model.or(sensor_of_file);
        let has_other_sensor = own.sensor_model.zip(shared_sensor).is_some_and(|(a, b)| a != b);
        let has_other_file = own.onnx_path.is_some() && own.onnx_path != self.onnx_path;
        if let (Some(file), Some(sensor), Some(_)) = (shared_file, own.sensor_model, sensor_of_file)
        {
            let beside = file.with_file_name(format!("frnet_{sensor}.onnx"));
            self.onnx_path = Some(beside.to_string_lossy().into_owned());
        }
        if has_other_sensor || has_other_file {
            self.fov_up_deg = None;
            self.fov_down_deg = None;
            self.frustum_width = None;
            self.frustum_height = None;
            self.interpolation_width = None;
            self.interpolation_height = None;
        }
    }
}
