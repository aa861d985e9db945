//! What one cloud's points show of their sensor: its origin and axis, the ground, the unit, or that
//! they are not one sweep at all. Each finding is a pure function of the set of points.

mod cones;
mod disparity;
mod gaps;
mod ground;
mod intensity;
mod motion;
mod neighbours;
mod no_sweep;
mod points;
mod range_field;
mod rays;
mod rings;
mod rival;
mod standing;
mod thinning;
mod tracing;
mod two_grounds;
mod unit;
mod viewpoint;

pub(crate) use disparity::has_layers;
pub(crate) use ground::{Ground, LEVEL_DEGREES, degrees_between};
pub(crate) use intensity::Intensity;
pub(crate) use no_sweep::NoSweep;
pub(crate) use points::{LEAST_POINTS, Points, Position};
pub(crate) use range_field::origin_from_ranges;
pub(crate) use rings::{CLEAR_SUPPORT, Rings};
pub(crate) use thinning::check_thinning;
pub(crate) use unit::{CENTIMETRE, DECIMETRE, FOOT, INCH, MILLIMETRE, UnclearUnit, find_unit};
pub(crate) use viewpoint::{
    check_viewpoint, fill_a_frustum, is_narrow, is_pixel_grid, look_along_z,
};

/// More distinct points than 128 beams give at 5 Hz, with second returns.
const MOST_IN_A_TURN: usize = 750_000;

/// The rings of a cloud of at least [`LEAST_POINTS`], if it has any.
pub(crate) fn examine(points: &Points) -> Result<Option<Rings>, NoSweep> {
    if points.is_flat() {
        return Err(NoSweep::Flat);
    }
    if is_pixel_grid(points.sample()) {
        return Err(NoSweep::DepthCamera);
    }
    let rings = Rings::find(points)?;
    let is_all_around = |rings: Rings| !viewpoint::look_one_way(&points.rays(rings.origin));
    match points.in_all() > MOST_IN_A_TURN && rings.is_some_and(is_all_around) {
        true => Err(NoSweep::TooDense),
        false => Ok(rings),
    }
}

/// How much some points look like one sweep of one LiDAR, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Likeness {
    /// They show that they are something else.
    NoSweep,
    /// There are under 1,000, which say nothing.
    TooFew,
    /// They have no rings, but a solid-state sensor at their origin could have seen them.
    Possible,
    /// They follow the rings of one spinning sensor, in whatever frame and unit. The figure is how
    /// many neighbours a point has on its ring: from 0.2 for a trace to about 4, and infinite if
    /// the rings are exact, as a driver gives them.
    Rings(f64),
}

impl Likeness {
    /// It takes up to 30 ms, and does not depend on the order of the positions.
    pub fn of(positions: &[[f64; 3]]) -> Self {
        let positions = &positions[..positions.len().min(crate::MAX_POINTS)];
        let points = Points::new(positions.len(), |index| positions[index]);
        if points.len() < LEAST_POINTS {
            return Self::TooFew;
        }
        match examine(&points) {
            Ok(Some(rings)) => Self::Rings(rings.support),
            Ok(None) if check_viewpoint(&points, Position::zeros()).is_ok() => Self::Possible,
            _ => Self::NoSweep,
        }
    }
}
