//! What the node says about itself at start-up, so that a log alone shows how it was set up.

use frnet_core::{CropBox, Frames};
use frnet_runtime::VehicleSensor;
use log::Level;

use crate::float64_stamped::Float64Stamped;
use crate::shared::{SensorState, Shared};
use crate::time::milliseconds;
use crate::topics::{CloudTopic, Input};

pub fn describe_sensor(
    sensor: &SensorState,
    opened: &VehicleSensor,
    input: &Input,
    outputs: &[CloudTopic],
) {
    let settings = opened.stream.settings();
    let parameters = &opened.lidar.parameters;
    let say = |line: String| sensor.log(Level::Info, line);
    let (model, backend) = (opened.model.name(), opened.stream.engine().backend_name());
    let (grid, classes) = (settings.sensor.frustum, settings.classes.names().len());
    say(format!(
        "Model: {model}, with a grid of {grid} and {classes} classes, on the backend {backend}"
    ));
    let view = describe_view(&settings.frames);
    say(format!("Input: {} ({}), {view}", input.topic, parameters.input_reliability));
    say(format!("Outputs: {} ({})", names(outputs), parameters.output_reliability));
    say(describe_crop_box(settings.crop_box, &settings.frames.vehicle_frame));
}

pub fn describe_shared_outputs(shared: &Shared, outputs: &[CloudTopic], concatenated: &str) {
    let merge = shared.vehicle.merge_settings();
    let rule = format!(
        ", from clouds within {} ms, after a wait of at most {} ms",
        milliseconds(merge.window),
        milliseconds(merge.timeout)
    );
    let rule = if shared.sensors.len() > 1 { &rule } else { "" };
    log::info!("Merged outputs: {} in {}{rule}", names(outputs), merge.frame);
    log::info!("They take the stamps of any clouds on {concatenated}");
    if !Float64Stamped::is_installed() {
        log::info!(
            "autoware_internal_debug_msgs is not installed, so there are no timing topics; \
             stage times are in /diagnostics"
        );
    }
}

fn names(topics: &[CloudTopic]) -> String {
    topics.iter().map(|topic| topic.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn describe_view(frames: &Frames) -> String {
    let origin = match (&frames.sensor_pose, &frames.sensor_frame) {
        (Some(_), _) => "sensor_pose",
        (None, Some(frame)) => frame,
        (None, None) if frames.check_pose => "where its sensor is found to be",
        (None, None) => "the origin of its own frame",
    };
    match frames.level {
        frnet_core::Level::Always => {
            format!("seen from {origin}, levelled at {} m", frames.model_height)
        }
        _ => format!("seen from {origin}"),
    }
}

fn describe_crop_box(crop_box: Option<CropBox>, frame: &str) -> String {
    let Some(CropBox { min, max }) = crop_box else { return "Crop box: off".into() };
    format!(
        "Crop box: x {} to {}, y {} to {} and z {} to {} m in {frame}. Every point in it is \
         deleted, even a person's, so fit filter.ego_crop_box to your vehicle",
        min[0], max[0], min[1], max[1], min[2], max[2]
    )
}
