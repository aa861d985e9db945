//! Parameters from the command line, and as ROS shows them.

use anyhow::{Context, Result};
use frnet_core::{Parameters, Settings, Value};
use r2r::rcl_interfaces::msg::{ParameterType, ParameterValue};

use crate::arguments::Source;
use crate::logging::without_nul;
use crate::parameter_services::Values;

/// `node` is the full name, such as `/front/lidar_frnet`.
pub fn load(sources: &[Source], node: &str) -> Result<Parameters> {
    let is_this_node = |name: &str| name == node || node.rsplit('/').next() == Some(name);
    let mut parameters = Parameters::default();
    for source in sources {
        match source {
            Source::File(path) => parameters.load_file(path, Some(node))?,
            Source::Override { node: Some(target), .. } if !is_this_node(target) => {}
            Source::Override { name, value, .. } => {
                let value = value.parse().with_context(|| format!("parameter {name}"))?;
                parameters.set(name, &value)?;
            }
        }
    }
    Ok(parameters)
}

/// Every parameter that has a value, including those that the model or the sensor supplied.
pub fn in_effect(parameters: &Parameters, settings: &Settings) -> Values {
    let mut all = parameters.clone();
    let sensor = &settings.sensor;
    all.fov_up_deg = Some(sensor.fov_up_deg);
    all.fov_down_deg = Some(sensor.fov_down_deg);
    all.frustum_height = Some(sensor.frustum.rows);
    all.frustum_width = Some(sensor.frustum.columns);
    all.interpolation_height = Some(sensor.interpolation.rows);
    all.interpolation_width = Some(sensor.interpolation.columns);
    all.class_names = Some(settings.classes.names().to_vec());
    all.palette = Some(settings.classes.colours().as_flattened().to_vec());

    let unset = |name: &str| (name == "filter.output_format").then(|| Value::String(String::new()));
    let entry = |name: &&str| Some((name.to_string(), to_ros(all.get(name).or(unset(name))?)));
    Parameters::NAMES.iter().filter_map(entry).collect()
}

fn to_ros(value: Value) -> ParameterValue {
    let mut ros = ParameterValue::default();
    let kind = match value {
        Value::Bool(value) => {
            ros.bool_value = value;
            ParameterType::PARAMETER_BOOL as u8
        }
        Value::Integer(value) => {
            ros.integer_value = value;
            ParameterType::PARAMETER_INTEGER as u8
        }
        Value::Double(value) => {
            ros.double_value = value;
            ParameterType::PARAMETER_DOUBLE as u8
        }
        Value::String(value) => {
            ros.string_value = without_nul(&value);
            ParameterType::PARAMETER_STRING as u8
        }
        // Every list parameter holds either whole numbers or names.
        Value::List(items) if matches!(items.first(), Some(Value::Integer(_))) => {
            ros.integer_array_value = items.into_iter().map(|i| to_ros(i).integer_value).collect();
            ParameterType::PARAMETER_INTEGER_ARRAY as u8
        }
        Value::List(items) => {
            ros.string_array_value = items.into_iter().map(|i| to_ros(i).string_value).collect();
            ParameterType::PARAMETER_STRING_ARRAY as u8
        }
    };
    ParameterValue { type_: kind, ..ros }
}
