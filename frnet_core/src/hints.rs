//! Warnings about input that runs cleanly but would give poor labels. Each is given once.

use crate::projection::Projection;
use crate::{Scan, Sensor};

/// Points examined in a frame.
const SAMPLE: usize = 509;
/// Fewer say nothing about the sensor.
const LEAST_POINTS: usize = 32;
/// The share of points outside the field of view that suggests a wrong sensor or frame.
const OUTSIDE_SHARE: f32 = 0.25;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Hint {
    NoIntensity,
    UnitIntensity,
    WideIntensity,
    OutsideView,
}

#[derive(Debug, Default)]
pub(crate) struct Hints {
    given: Vec<Hint>,
}

impl Hints {
    /// The warnings that this frame earns and no earlier one did.
    pub(crate) fn review(
        &mut self,
        scan: &Scan,
        sensor: &Sensor,
        has_intensity: bool,
    ) -> Vec<String> {
        let measured = &scan.points()[..scan.sources().len()];
        // Golden-ratio steps do not fall in with the period of a sensor's beams.
        let pick =
            |k: usize| &measured[((k as f64 * 0.618_034).fract() * measured.len() as f64) as usize];
        let sample: Vec<_> = (0..SAMPLE.min(measured.len())).map(pick).collect();
        let share = |count: usize| count as f32 / sample.len() as f32;
        let projection = Projection::new(sensor);
        let in_view = |point| (0.0..=1.0).contains(&projection.exact_position(point)[0]);
        let outside = share(sample.iter().filter(|point| !in_view(point)).count());
        let over_255 = share(sample.iter().filter(|point| point[3] > 255.0).count());
        let brightest = sample.iter().map(|point| point[3]).fold(0.0, f32::max);

        let enough = sample.len() >= LEAST_POINTS;
        let earned = [
            (Hint::NoIntensity, !has_intensity && !sample.is_empty() || enough && brightest == 0.0),
            (Hint::UnitIntensity, enough && brightest > 0.0 && brightest <= 1.0),
            (Hint::WideIntensity, enough && over_255 > 0.02),
            (Hint::OutsideView, enough && outside > OUTSIDE_SHARE),
        ];
        let mut messages = vec![];
        for (hint, applies) in earned {
            if applies && !self.given.contains(&hint) {
                self.given.push(hint);
                messages.push(message(hint, sensor, brightest, outside));
            }
        }
        messages
    }
}

fn message(hint: Hint, sensor: &Sensor, brightest: f32, outside: f32) -> String {
    const OPTION: &str =
        "the intensity scale (--intensity-scale, or the parameter intensity_scale)";
    match hint {
        Hint::NoIntensity => {
            "the cloud has no intensity, so the model sees 0 and labels may suffer; \
                              set the driver to publish an `intensity` field"
                .into()
        }
        Hint::UnitIntensity => {
            format!("intensity looks like 0..1, and the model expects 0..255; set {OPTION} to 255")
        }
        Hint::WideIntensity => format!(
            "intensity reaches {brightest:.0} and looks like 16-bit, but the model expects 0..255; \
             multiply {OPTION} by about {:.4}",
            255.0 / brightest
        ),
        Hint::OutsideView => format!(
            "{:.0} % of the points lie outside the model's field of view ({} to {} degrees); choose \
             the right sensor (--sensor, or the parameter sensor_model), and give the cloud in the \
             sensor's own frame",
            100.0 * outside,
            sensor.fov_down_deg,
            sensor.fov_up_deg
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cloud, SensorModel};

    #[test]
    fn each_suspicious_input_is_named_once_and_ordinary_input_never() {
        let sensor = SensorModel::Ot128.sensor();
        let cases = [
            (-1.0, 80.0, true, None),
            (-1.0, 0.0, false, Some("no intensity")),
            (-1.0, 0.0, true, Some("no intensity")),
            (-1.0, 0.9, true, Some("to 255")),
            (-1.0, 5100.0, true, Some("by about 0.0500")),
            (9.0, 80.0, true, Some("100 % of the points lie outside")),
        ];
        for (z, intensity, has_intensity, expected) in cases {
            let points: Vec<_> = (0..100).map(|k| [10.0, k as f32 * 0.1, z, intensity]).collect();
            let mut scan = Scan::default();
            let mut hints = Hints::default();
            scan.prepare(&Cloud::from_points(&points), &sensor, 1.0, None).unwrap();
            let given = hints.review(&scan, &sensor, has_intensity);
            assert_eq!(given.len(), usize::from(expected.is_some()), "{given:?}");
            assert!(expected.is_none_or(|text| given[0].contains(text)), "{given:?}");
            assert!(hints.review(&scan, &sensor, has_intensity).is_empty());
        }
    }
}
