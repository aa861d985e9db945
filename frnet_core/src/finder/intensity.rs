//! Finds the field that holds intensity, and what brings its values into the model's range.

use super::points::{are_multiples, share};
use crate::{Cloud, Field, FieldType, Point, Result, quantile};

const BYTE: f64 = 255.0;
/// The value that the brightest 2 % of a usual 8-bit sweep exceed.
const USUALLY_BRIGHT: f64 = 120.0;
const BRIGHT: f64 = 0.98;
const LEAST_MARK: f64 = 4095.0;

/// The network gets `(value + offset) * scale`, clipped.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Intensity {
    /// `None` if the cloud has none, or only NaN.
    pub field: Option<String>,
    pub offset: f32,
    pub scale: f32,
    pub bounds: [f32; 2],
    /// Whether the cloud has a field for it, but only zeros or NaN there.
    pub is_blank: bool,
}

impl Default for Intensity {
    fn default() -> Self {
        Self {
            field: None,
            offset: 0.0,
            scale: 1.0,
            bounds: [f32::NEG_INFINITY, f32::INFINITY],
            is_blank: false,
        }
    }
}

impl Intensity {
    /// The named field or the usual one, times `scale`.
    pub fn as_given(cloud: &Cloud, name: Option<&str>, scale: f32) -> Result<Self> {
        let has_numbers =
            cloud.reader_with_intensity(name)?.values().any(|point| !point[3].is_nan());
        let field = cloud.chosen_intensity(name)?.filter(|_| has_numbers);
        Ok(Self { field: field.map(|field| field.name.clone()), scale, ..Self::default() })
    }

    /// For a model whose intensities reach `top`.
    pub fn find(cloud: &Cloud, name: Option<&str>, top: f32) -> Result<Self> {
        let Some(usual) = cloud.chosen_intensity(name)? else { return Ok(Self::default()) };
        let mut chosen = (usual, values_of(cloud, usual)?);
        // Ouster's drivers publish a photon count as `intensity`, and `reflectivity` beside it.
        if name.is_none() && (chosen.1.is_empty() || chosen.1.iter().any(|&value| value > BYTE)) {
            let mut others = cloud.intensity_candidates().filter(|field| *field != usual);
            if let Some(other) = others.find(|field| field.name.to_lowercase().contains("refl"))
                && let Ok(values) = values_of(cloud, other)
                && values.iter().any(|&value| value != values[0])
            {
                chosen = (other, values);
            }
        }
        let (field, values) = chosen;
        if values.is_empty() {
            return Ok(Self { is_blank: true, ..Self::default() });
        }
        let (offset, scale) = conversion(&values, field.datatype, top.into());
        // A driver may mark a return with -1, which has always passed as it is.
        let bounds = [if offset == 0.0 { -top } else { 0.0 }, top];
        let field = Some(field.name.clone());
        let is_blank = values.iter().all(|&value| value == 0.0);
        Ok(Self { field, offset: offset as f32, scale: scale as f32, bounds, is_blank })
    }

    /// Whether the two would give the network much the same values.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_shifted_alike =
            (self.offset - other.offset).abs() * self.scale <= self.bounds[1] / 4.0;
        let is_scaled_alike = (0.4..2.5).contains(&(self.scale / other.scale));
        self.field == other.field && is_shifted_alike && is_scaled_alike
    }
}

/// The finite ones, of the points that are returns.
fn values_of(cloud: &Cloud, field: &Field) -> Result<Vec<f64>> {
    let reader = cloud.reader_with_intensity(Some(&field.name))?;
    let mut values = Vec::with_capacity(cloud.point_count());
    let mut run = [[0.0; 4]; 256];
    for first in (0..cloud.point_count()).step_by(run.len()) {
        let points = &mut run[..(cloud.point_count() - first).min(256)];
        reader.read(first, points);
        let is_return =
            |point: &&Point| point[..3] != [0.0; 3] && point.iter().all(|v| v.is_finite());
        values.extend(points.iter().filter(is_return).map(|point| f64::from(point[3])));
    }
    Ok(values)
}

/// The offset, and then the scale.
fn conversion(values: &[f64], datatype: FieldType, top: f64) -> (f64, f64) {
    let at = |share: f64| quantile(values.iter().copied(), share);
    let from_byte = top / BYTE;
    if datatype == FieldType::U8 || values.iter().all(|&value| value == f64::from(value as u8)) {
        return (0.0, from_byte);
    }
    let are_whole = values.iter().all(|value| *value == (*value as i64) as f64);
    let negatives = || values.iter().filter(|&&value| value < 0.0);
    let is_signed = share(values.iter().map(|&value| value < 0.0)) > 0.05
        && negatives().any(|value| Some(value) != negatives().next());
    // Saturated returns may be marked with a value far above all others.
    let most = at(0.9);
    let has_marks = (f64::MIN_POSITIVE..=BYTE).contains(&most)
        && !values.iter().any(|&v| v > BYTE && v < LEAST_MARK);
    let unmarked = values.iter().copied().filter(|&value| !has_marks || value < LEAST_MARK);
    let bright = quantile(unmarked, BRIGHT);
    // A count has no top, so it is made as bright as a usual sweep.
    let like_usual = |bright: f64| two_digits(USUALLY_BRIGHT * from_byte / bright);
    if is_signed {
        let dark = at(1.0 - BRIGHT);
        let holds = |half: &f64| -half <= dark && bright <= *half;
        return match [128.0, 2048.0, 32768.0].into_iter().find(holds) {
            Some(half) if are_whole => (half, 128.0 / half * from_byte),
            _ if holds(&1.0) => (1.0, top / 2.0),
            _ => (-two_digits(dark), like_usual((bright - dark).max(-dark / 100.0))),
        };
    }
    let have_step =
        |step: f64| are_multiples(values.iter().copied().filter(|&v| v > step / 2.0), step);
    let scale = if bright <= 0.0 || are_whole && bright <= BYTE {
        from_byte
    } else if !are_whole && most <= 1.0 {
        let is_fraction = bright > 1.0 / 16.0 || have_step(1.0 / BYTE) || have_step(0.01);
        if is_fraction { top } else { like_usual(bright) }
    } else if bright <= BYTE {
        from_byte
    } else if (top / 16.0..=top).contains(&bright) {
        1.0
    } else if let Some(step) =
        [257.0, 256.0].into_iter().find(|s| values.iter().all(|v| v % s == 0.0))
    {
        from_byte / step
    } else if (8192.0..65536.0).contains(&bright) {
        top / 65535.0
    } else {
        like_usual(bright)
    };
    (0.0, scale)
}

fn two_digits(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}
