//! What the node says about itself at start-up, so that a log alone shows how it was set up.

use frnet_core::{CropBox, Parameters};
use frnet_runtime::Stream;
use log::Level;

use crate::sensor::Sensor;
use crate::topics::Input;

pub fn describe_sensor(
    sensor: &Sensor,
    model_name: &str,
    stream: &Stream,
    parameters: &Parameters,
    input: &Input,
    output_topics: &[String],
) {
    let settings = stream.settings();
    for line in [
        format!(
            "Model: {model_name}, with a grid of {} and {} classes, on the backend {}",
            settings.sensor.frustum,
            settings.classes.names().len(),
            stream.engine().backend_name()
        ),
        format!("Input: {} ({})", input.topic, parameters.input_reliability),
        format!("Outputs: {} ({})", output_topics.join(", "), parameters.output_reliability),
        describe_crop_box(settings.crop_box, &parameters.reference_frame),
    ] {
        sensor.log(Level::Info, line);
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
