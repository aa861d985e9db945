//! Checks that intensity is there, and on the model's scale.

use super::evidence::{Evidence, Hint, Kind, LEAST_POINTS, share, spread_over};
use crate::wording::setting;
use crate::{Field, Point, Settings};

/// The ranges in which drivers give intensity, other than as a raw count.
const USUAL_TOPS: [f32; 2] = [1.0, 255.0];
/// Allows for a rounded scale, such as 0.004 for 1/255.
const SLACK: f32 = 1.03;
/// The factor by which a cloud must fall short of the model's range. A dark scene does by less.
const FAR_TOO_DIM: f32 = 16.0;

pub(super) fn check(frame: &Evidence, sample: &[Point]) -> Option<Hint> {
    let field = frame.cloud.chosen_intensity(frame.settings.intensity_field.as_deref()).ok()?;
    let brightest = sample.iter().map(|point| point[3]).fold(0.0, f32::max);
    let enough = sample.len() >= LEAST_POINTS;
    let Settings { intensity_scale, intensity_max: expected, .. } = *frame.settings;
    let scale = setting("intensity_scale");
    // The top of the range that the cloud's own values seem to have, and the scale that suits it.
    let unscaled = brightest / intensity_scale;
    let is_within = |top: &f32| unscaled <= top * SLACK;
    let top = USUAL_TOPS.into_iter().find(is_within).unwrap_or(unscaled);
    let suited = expected / top;
    let is_dim = brightest * FAR_TOO_DIM <= expected && suited >= FAR_TOO_DIM * intensity_scale;
    let found = format!("intensity looks like 0..{}", rounded(top));
    let found = match intensity_scale == 1.0 {
        true => found,
        false => format!("{found} before it is multiplied by {}", rounded(intensity_scale)),
    };

    let (kind, message) = if field.is_none() && !sample.is_empty() || enough && brightest == 0.0 {
        let message = format!(
            "the cloud has no intensity, so the model sees 0 and labels may suffer; its fields are \
             [{}], so name one with {}, or set the driver to publish it",
            frame.cloud.field_names(),
            setting("intensity_field")
        );
        (Kind::NoIntensity, message)
    } else if enough && is_dim {
        let suited = rounded(suited);
        let message =
            format!("{found}, and the model expects 0..{expected}; set {scale} to {suited}");
        (Kind::NarrowIntensity, message)
    } else if enough && share(sample, |point| point[3] > expected * SLACK) > 0.02 {
        let remedy = match other_field_in_range(frame, field) {
            Some(other) => format!(
                "its field `{}` is within that, so name it with {}",
                other.name,
                setting("intensity_field")
            ),
            None => format!("set {scale} to {}", rounded(suited)),
        };
        let found = match USUAL_TOPS.contains(&top) {
            true => found,
            false => format!("intensity reaches {unscaled:.0} and looks like 16-bit"),
        };
        (Kind::WideIntensity, format!("{found}, but the model expects 0..{expected}; {remedy}"))
    } else {
        return None;
    };
    Some(Hint { kind, message })
}

/// Ouster's drivers publish a photon count as `intensity`, and a calibrated `reflectivity` beside it.
fn other_field_in_range<'a>(frame: &Evidence<'a>, used: Option<&Field>) -> Option<&'a Field> {
    let sources = frame.scan.sources();
    frame.cloud.intensity_candidates().filter(|field| Some(*field) != used).find(|field| {
        let Ok(reader) = frame.cloud.reader_with_intensity(Some(&field.name)) else { return false };
        let values =
            spread_over(sources.len()).map(|index| reader.precise(sources[index] as usize).1);
        let brightest = values.fold(0.0, f32::max);
        let Settings { intensity_scale, intensity_max, .. } = *frame.settings;
        let filled = brightest * intensity_scale / intensity_max;
        filled > 1.0 / 255.0 && filled <= SLACK
    })
}

/// To three significant digits.
fn rounded(value: f32) -> f32 {
    format!("{value:.2e}").parse().unwrap_or(value)
}
