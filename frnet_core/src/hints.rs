//! Warnings about input that is placed rightly, but would give poor outputs. Each is given once.

use crate::projection::Projection;
use crate::wording::{option, setting};
use crate::{Cloud, Evidence, FieldType, PlacementReport, Segmentation, SensorModel, Settings};

/// Points examined in a frame.
const SAMPLE: usize = 509;
/// Fewer say nothing about the sensor.
const LEAST_POINTS: usize = 32;
/// The share of points outside the field of view that suggests a wrong sensor.
const OUTSIDE_SHARE: f32 = 0.25;
/// Allows for a rounded scale, such as 0.004 for 1/255.
const SLACK: f32 = 1.03;
/// The factor by which a cloud's range must fall short of the model's. A dark scene's does by less.
const FAR_TOO_DIM: f32 = 16.0;
/// From here on, in metres, fp32 rounds a coordinate by a millimetre or more.
const COARSE_FROM: f64 = 16_384.0;

type Check = fn(&Cloud, &Segmentation, &Settings) -> Option<String>;
const CHECKS: [Check; 5] =
    [outside_view, wild_points, no_intensity, unsuited_intensity, rounded_outputs];

#[derive(Debug, Default)]
pub(crate) struct Hints {
    is_given: [bool; CHECKS.len()],
}

impl Hints {
    /// Logs the warnings that this frame earns and no earlier one did.
    pub(crate) fn review(&mut self, cloud: &Cloud, frame: &Segmentation, settings: &Settings) {
        for (check, is_given) in CHECKS.iter().zip(&mut self.is_given).filter(|(_, given)| !**given)
        {
            if let Some(hint) = check(cloud, frame, settings) {
                log::warn!("{}{hint}", settings.log_prefix());
                *is_given = true;
            }
        }
    }
}

/// Of the measured points. Golden-ratio steps do not fall in with the period of a sensor's beams.
fn sample(frame: &Segmentation) -> impl ExactSizeIterator<Item = &crate::Point> {
    let count = frame.sources().len();
    let place = move |k| ((k as f64 * 0.618_034).fract() * count as f64) as usize;
    (0..SAMPLE.min(count)).map(move |k| &frame.scan.points()[place(k)])
}

fn outside_view(_: &Cloud, frame: &Segmentation, settings: &Settings) -> Option<String> {
    let sensor = &settings.sensor;
    let projection = Projection::new(sensor);
    let is_outside = |point: &&_| !(0.0..=1.0).contains(&projection.exact_position(point)[0]);
    let count = sample(frame).len();
    let outside = sample(frame).filter(is_outside).count() as f32 / count as f32;
    (count >= LEAST_POINTS && outside > OUTSIDE_SHARE).then(|| {
        let choice = match SensorModel::ALL.iter().any(|model| model.sensor() == *sensor) {
            true => format!("choose the right sensor ({}, or the parameter sensor_model)", option("sensor")),
            false => "choose a model for this sensor, or correct its fov_up_deg and fov_down_deg".into(),
        };
        format!(
            "{:.0} % of the points lie outside the model's field of view ({} to {} degrees); {choice}",
            100.0 * outside,
            sensor.fov_down_deg,
            sensor.fov_up_deg,
        )
    })
}

fn wild_points(_: &Cloud, frame: &Segmentation, settings: &Settings) -> Option<String> {
    let count = frame.scan.wild_points();
    (count > 0).then(|| {
        format!(
            "dropping {count} point(s) over {} m from the sensor, which would change the others' \
             labels; if the sensor reaches that far, raise max_range",
            settings.max_range
        )
    })
}

fn no_intensity(cloud: &Cloud, frame: &Segmentation, _: &Settings) -> Option<String> {
    let is_absent = match frame.placement.intensity_field {
        None => sample(frame).len() > 0,
        Some(_) => {
            sample(frame).len() >= LEAST_POINTS && sample(frame).all(|point| point[3] == 0.0)
        }
    };
    is_absent.then(|| {
        format!(
            "the cloud has no intensity, or only zeros, and labels may suffer; its fields are \
             [{}], so name one with {}, or set the driver to publish it",
            cloud.field_names(),
            setting("intensity_field")
        )
    })
}

/// For a scale that was stated, or that a cloud had too few points to show.
fn unsuited_intensity(_: &Cloud, frame: &Segmentation, settings: &Settings) -> Option<String> {
    let PlacementReport { intensity_scale: scale, intensity_from, .. } = frame.placement;
    if intensity_from == Evidence::Values || sample(frame).len() < LEAST_POINTS {
        return None;
    }
    let expected = settings.intensity_max;
    let brightest = sample(frame).map(|point| point[3]).fold(0.0, f32::max);
    let unscaled = brightest / scale;
    let top = [1.0, 255.0].into_iter().find(|top| unscaled <= top * SLACK).unwrap_or(unscaled);
    let is_dim = brightest > 0.0 && top * scale * FAR_TOO_DIM <= expected;
    let too_bright = sample(frame).filter(|point| point[3] > expected * SLACK).count();
    (is_dim || 50 * too_bright > sample(frame).len()).then(|| {
        let digits = |value: f32| format!("{value:.2e}").parse().unwrap_or(value);
        let before = match scale {
            1.0 => String::new(),
            _ => format!(" before it is multiplied by {}", digits(scale)),
        };
        format!(
            "intensity looks like 0..{}{before}, and the model expects 0..{expected}; set {} to {}",
            digits(top),
            setting("intensity_scale"),
            digits(expected / top)
        )
    })
}

/// A topic rounds a survey's fp64 coordinates by as much as a quarter of a metre.
fn rounded_outputs(cloud: &Cloud, frame: &Segmentation, settings: &Settings) -> Option<String> {
    let is_fp64 = cloud.field("x")?.datatype == FieldType::F64;
    if !is_fp64 || settings.keep_fields || settings.is_for_files || frame.view.moves_outputs() {
        return None;
    }
    let (position, _) = cloud.reader().ok()?.precise(*frame.sources().first()? as usize);
    let largest =
        position.map(f64::abs).into_iter().fold(0.0, f64::max) * frame.placement.unit_scale;
    (largest >= COARSE_FROM).then(|| {
        format!(
            "the coordinates reach {largest:.0} m, and a topic's float32 rounds them by up to \
             {:.3} m; set {} to keep them exactly",
            largest * f64::from(f32::EPSILON) / 2.0,
            setting("keep_fields")
        )
    })
}
