//! Checks that intensity is there, and on the model's scale.

use super::{Evidence, Hint, Kind, LEAST_POINTS, setting, share, spread_over};
use crate::{Field, Point};

pub(super) fn check(frame: &Evidence, sample: &[Point]) -> Option<Hint> {
    let field = frame.cloud.chosen_intensity(frame.settings.intensity_field.as_deref()).ok()?;
    let brightest = sample.iter().map(|point| point[3]).fold(0.0, f32::max);
    let enough = sample.len() >= LEAST_POINTS;
    let scale = setting("intensity_scale");

    let (kind, message) = if field.is_none() && !sample.is_empty() || enough && brightest == 0.0 {
        let message = format!(
            "the cloud has no intensity, so the model sees 0 and labels may suffer; its fields are \
             [{}], so name one with {}, or set the driver to publish it",
            frame.cloud.field_names(),
            setting("intensity_field")
        );
        (Kind::NoIntensity, message)
    } else if enough && brightest <= 1.0 {
        let message =
            format!("intensity looks like 0..1, and the model expects 0..255; set {scale} to 255");
        (Kind::UnitIntensity, message)
    } else if enough && share(sample, |point| point[3] > 255.0) > 0.02 {
        let remedy = match other_field_in_range(frame, field) {
            Some(other) => {
                format!(
                    "its field `{}` is within that, so name it with {}",
                    other.name,
                    setting("intensity_field")
                )
            }
            None => format!("multiply {scale} by about {:.4}", 255.0 / brightest),
        };
        let message = format!(
            "intensity reaches {brightest:.0} and looks like 16-bit, but the model expects 0..255; {remedy}"
        );
        (Kind::WideIntensity, message)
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
        brightest > 1.0 && brightest <= 255.0
    })
}
