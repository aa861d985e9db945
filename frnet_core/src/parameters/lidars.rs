//! The parameters `lidars.NAME.*`, which give each of a vehicle's sensors values of its own.

use std::path::Path;

use super::Value;
use super::table::{OwnValues, Parameters};
use crate::{Error, Result, SensorModel};

pub(super) const PREFIX: &str = "lidars.";
pub(super) const TOPIC: &str = "topic";
const MAX_LIDARS: usize = 32;
/// The values that belong to one model file.
const GRID_KEYS: [&str; 6] = [
    "fov_up_deg",
    "fov_down_deg",
    "frustum_width",
    "frustum_height",
    "interpolation_width",
    "interpolation_height",
];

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

impl Parameters {
    /// The sensors in the order in which they were first named, or else one with no name.
    pub fn lidars(&self) -> Result<Vec<Lidar>> {
        if self.lidars.is_empty() {
            return Ok(vec![Lidar { name: None, topic: None, parameters: self.clone() }]);
        }
        let places = Self::DECLARATIONS.iter().filter(|declared| declared.is_place);
        for key in places.map(|declared| declared.name).filter(|key| self.get(key).is_some()) {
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
        self.lidars.iter().flat_map(|OwnValues { name, values, .. }| {
            values.iter().map(move |(key, value)| (format!("{PREFIX}{name}.{key}"), value.clone()))
        })
    }

    /// Drops the sensors that are not wanted, by name and topic. False if that would leave none of
    /// those that were named, which then all stay.
    pub fn keep_lidars(&mut self, is_wanted: impl Fn(&str, Option<&str>) -> bool) -> bool {
        let is_wanted = |own: &OwnValues| is_wanted(&own.name, topic_of(own));
        let is_any_left = self.lidars.is_empty() || self.lidars.iter().any(is_wanted);
        self.lidars.retain(|own| !is_any_left || is_wanted(own));
        is_any_left
    }

    /// Lets a typed value for all sensors win over what files gave each.
    pub(super) fn overrule_lidars(&mut self, key: &str, typed: &Value) {
        for own in self.lidars.iter_mut().filter(|own| !own.typed.contains(key)) {
            own.values.retain(|(name, value)| name != key || value == typed);
            // As its own, since a sensor with another model does not inherit these.
            if GRID_KEYS.contains(&key) {
                own.values.push((key.into(), typed.clone()));
            }
        }
    }

    /// `Ok(false)` for an unknown key. The error says what is wrong.
    pub(super) fn set_for_lidar(
        &mut self,
        name: &str,
        key: &str,
        value: &Value,
        is_typed: bool,
    ) -> Result<bool, String> {
        let is_token = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_token {
            return Err(
                "a sensor's name goes into topics, so give a letter, then letters, digits and _"
                    .into(),
            );
        }
        if Self::DECLARATIONS.iter().any(|declared| declared.is_shared && declared.name == key) {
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
        let index =
            self.lidars.iter().position(|own| own.name == name).unwrap_or(self.lidars.len());
        if index == MAX_LIDARS {
            return Err(format!("give at most {MAX_LIDARS} sensors"));
        }
        if index == self.lidars.len() {
            self.lidars.push(OwnValues { name: name.into(), ..OwnValues::default() });
        }
        if is_known {
            let OwnValues { values, typed, .. } = &mut self.lidars[index];
            values.retain(|(earlier, _)| earlier != key);
            values.push((key.into(), value.clone()));
            typed.extend(is_typed.then(|| key.into()));
        }
        Ok(is_known)
    }

    fn lidar(&self, own: &OwnValues) -> Result<Lidar> {
        let mut parameters = Self { lidars: vec![], ..self.clone() };
        let mut alone = Self::default();
        for (key, value) in &own.values {
            alone.assign(key, value).map_err(Error::Parameter)?;
        }
        parameters.leave_shared_model(&alone);
        for (key, value) in &own.values {
            parameters.assign(key, value).map_err(Error::Parameter)?;
        }
        Ok(Lidar { name: Some(own.name.clone()), topic: topic_of(own).map(From::from), parameters })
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
            GRID_KEYS.iter().for_each(|key| self.unset(key));
        }
    }
}

fn topic_of(own: &OwnValues) -> Option<&str> {
    own.values.iter().find_map(|(key, value)| match value {
        Value::String(topic) if key == TOPIC && !topic.is_empty() => Some(topic.as_str()),
        _ => None,
    })
}
