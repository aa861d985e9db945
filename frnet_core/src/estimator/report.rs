//! What was found out about a sweep, from what evidence, and what was done about it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finder::{CENTIMETRE, DECIMETRE, FOOT, INCH, MILLIMETRE};

/// How a sweep was shown to the network. Its text is the line in the log.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PlacementReport {
    pub status: PlacementStatus,
    /// Of the sensor, in the cloud's frame and in metres.
    pub origin: [f64; 3],
    pub origin_from: Evidence,
    /// The TF frame that lies there.
    pub sensor_frame: Option<String>,
    /// In the cloud's frame, if it is known.
    pub up: Option<[f64; 3]>,
    pub up_from: Evidence,
    /// Between `up` and the sensor's axis.
    pub tilt_deg: Option<f64>,
    /// Of the sensor above the ground, in metres.
    pub height: Option<f64>,
    /// Whether the view was turned upright, or turned over.
    pub levelled: bool,
    /// The metres by which the viewpoint was raised.
    pub raised: f64,
    /// The metres in one unit of the coordinates.
    pub unit_scale: f64,
    pub unit_from: Evidence,
    pub intensity_field: Option<String>,
    /// The network gets `(intensity + intensity_offset) * intensity_scale`.
    pub intensity_offset: f32,
    pub intensity_scale: f32,
    pub intensity_from: Evidence,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlacementStatus {
    /// The sweep is right as it is.
    Unchanged,
    Corrected,
    /// It passes as it is, since it does not show its origin, or which way is up.
    Unverified,
    /// `check_pose` is off, so only the parameters placed it.
    #[default]
    Unchecked,
}

/// Where a value comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evidence {
    Parameters,
    Tf,
    RangeField,
    /// A PCD file's `VIEWPOINT`, or the unit of a LAS file.
    Header,
    /// Those that a driver put at the sensor.
    MissingReturns,
    Rings,
    Ground,
    /// The ranges or the intensities themselves.
    Values,
    /// There is no evidence, so the value is the usual one.
    #[default]
    Assumed,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parameters => "by the parameters",
            Self::Tf => "by TF",
            Self::RangeField => "by its range field",
            Self::Header => "by its header",
            Self::MissingReturns => "by its missing returns",
            Self::Rings => "by its rings",
            Self::Ground => "by the ground",
            Self::Values => "by its values",
            Self::Assumed => "assumed",
        })
    }
}

impl fmt::Display for PlacementStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unchanged => "unchanged",
            Self::Corrected => "corrected",
            Self::Unverified => "unverified",
            Self::Unchecked => "unchecked",
        })
    }
}

impl fmt::Display for PlacementReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { origin: [x, y, z], origin_from, up_from, unit_from, intensity_from, .. } = self;
        write!(f, "{}: ", self.status)?;
        match &self.sensor_frame {
            Some(frame) => write!(f, "seen from `{}`", frame.escape_debug())?,
            None if self.origin == [0.0; 3] => write!(f, "seen from its origin")?,
            None => write!(f, "seen from ({x:.2}, {y:.2}, {z:.2}) m")?,
        }
        write!(f, " ({origin_from}); ")?;
        if let Some(tilt) = self.tilt_deg.map(f64::round) {
            write!(f, "tilted by {tilt} degree{}", if tilt == 1.0 { "" } else { "s" })?;
            if let Some(height) = self.height {
                write!(f, " and {height:.1} m high")?;
            }
            write!(f, " ({up_from})")?;
        } else {
            write!(f, "up is unknown")?;
        }
        if self.levelled {
            write!(f, ", levelled")?;
        }
        if self.raised.abs() >= 0.05 {
            let way = if self.raised > 0.0 { "raised" } else { "lowered" };
            write!(f, ", {way} by {:.1} m", self.raised.abs())?;
        }
        match self.unit_scale {
            1.0 => {}
            MILLIMETRE => write!(f, "; in millimetres ({unit_from})")?,
            CENTIMETRE => write!(f, "; in centimetres ({unit_from})")?,
            INCH => write!(f, "; in inches ({unit_from})")?,
            DECIMETRE => write!(f, "; in decimetres ({unit_from})")?,
            FOOT => write!(f, "; in feet ({unit_from})")?,
            other => write!(f, "; in units of {other} m ({unit_from})")?,
        }
        let Some(field) = self.intensity_field.as_deref().map(str::escape_debug) else {
            return Ok(());
        };
        match (self.intensity_offset, self.intensity_scale) {
            (0.0, 1.0) => write!(f, "; `{field}` as it is"),
            (0.0, scale) => write!(f, "; `{field}` times {scale} ({intensity_from})"),
            (offset, scale) => {
                write!(f, "; `{field}` plus {offset}, times {scale} ({intensity_from})")
            }
        }
    }
}

impl PlacementReport {
    /// Whether the two say the same, figures aside.
    pub(super) fn is_of_a_kind_with(&self, other: &Self) -> bool {
        let kind = |report: &Self| {
            let Self { status, origin_from, up_from, levelled, unit_scale, .. } = *report;
            (status, origin_from, up_from, levelled, unit_scale, report.intensity_scale == 1.0)
        };
        kind(self) == kind(other)
    }
}

/// For a report, in which more digits would only be noise. It also drops the sign of a zero.
pub(super) fn rounded(value: f64, decimals: i32) -> f64 {
    let steps = 10f64.powi(decimals);
    (value * steps).round() / steps + 0.0
}
