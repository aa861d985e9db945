//! Finds the unit of the coordinates, from how far a sensor reaches, how high it stands, and the
//! whole millimetres in which it measures.

use super::Ground;
use super::points::{Points, Position, are_multiples, whole_share};
use crate::quantile;

pub(crate) const MILLIMETRE: f64 = 0.001;
pub(crate) const CENTIMETRE: f64 = 0.01;
pub(crate) const INCH: f64 = 0.0254;
pub(crate) const DECIMETRE: f64 = 0.1;
pub(crate) const FOOT: f64 = 0.3048;

/// In metres, the range within which nearly all of a sweep lies: from a small room's to an open road's.
const REACHES: std::ops::Range<f64> = 1.5..500.0;
/// In metres, those of sensors on vehicles. A car's roof in feet lies just above them.
const HEIGHTS: std::ops::Range<f64> = 0.25..5.2;
/// In metres, the heights of a car's or a bus's roof. In inches they pass for a bumper's centimetres.
const ROOFS: std::ops::Range<f64> = 1.1..2.8;
/// In metres, the least range in a sweep.
const NEAREST: std::ops::Range<f64> = 0.1..7.0;
/// The steps in which sensors measure, in metres.
const RANGE_STEPS: [f64; 4] = [0.001, 0.002, 0.004, 0.005];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum UnclearUnit {
    /// A car's sweep in feet looks like a mast's in metres.
    FeetOrMetres,
    Reaching(f64),
}

/// The metres in one unit.
pub(crate) fn find_unit(
    points: &Points,
    origin: Position,
    ground: Option<Ground>,
) -> Result<f64, UnclearUnit> {
    let height = ground.filter(Ground::is_certain).map(|ground| ground.height);
    let ranges: Vec<_> = points.rays(origin).iter().map(Position::norm).collect();
    let [nearest, reach] = [0.01, 0.97].map(|share| quantile(ranges.iter().copied(), share));
    // A fitted origin is off by more than such a step, where the frame's own may be exact.
    let from_frame: Vec<_> = points.sample.iter().map(Position::norm).collect();
    let measures_in = |unit: f64| {
        // Chance gives 0.3, and a driver may correct the nearest ranges.
        let has_step = |step: f64| {
            [&ranges, &from_frame]
                .iter()
                .any(|all| whole_share(all.iter().copied(), step / unit) > 0.7)
        };
        RANGE_STEPS.into_iter().any(has_step)
    };
    let stands_in = |unit: f64| height.map(|height| HEIGHTS.contains(&(height * unit)));
    let is_possible =
        |&unit: &f64| REACHES.contains(&(reach * unit)) && stands_in(unit) != Some(false);
    let mut small: Vec<_> = [MILLIMETRE, CENTIMETRE].into_iter().filter(is_possible).collect();

    if let Some(&unit) = small.iter().find(|&&unit| measures_in(unit)) {
        return Ok(unit);
    }
    let was_rounded_in_metres =
        |unit: f64| are_multiples(points.sample.iter().map(|p| p.x * unit), MILLIMETRE);
    let mut imperial = [INCH, FOOT].into_iter().filter(is_possible);
    if let Some(unit) = imperial.find(|&unit| measures_in(unit) || was_rounded_in_metres(unit)) {
        return Ok(unit);
    }
    // Some old sensors measure in whole centimetres, which look like millimetres in decimetres.
    if is_possible(&DECIMETRE) && measures_in(DECIMETRE) {
        if stands_in(1.0) == Some(false) {
            return Ok(DECIMETRE);
        } else if are_multiples(ranges.iter().copied(), 2.0 * CENTIMETRE) {
            return Err(UnclearUnit::Reaching(reach));
        }
    }
    // A street this small is in kilometres, or was scaled to fit a unit sphere.
    if reach < REACHES.start && height.is_some_and(|height| height < NEAREST.start) {
        return Err(UnclearUnit::Reaching(reach));
    }
    if reach < REACHES.end {
        let is_usual = height.map_or(reach < REACHES.end / 2.0, |height| height < HEIGHTS.end);
        return if is_usual || measures_in(1.0) { Ok(1.0) } else { Err(UnclearUnit::FeetOrMetres) };
    }
    if stands_in(1.0) == Some(true) {
        return Ok(1.0);
    }
    // Even a faint ground tells two units apart that differ tenfold.
    let fits_ground = |unit: &f64| ground.is_some_and(|it| HEIGHTS.contains(&(it.height * unit)));
    if small.iter().any(fits_ground) {
        small.retain(fits_ground);
    }
    if small.len() > 1 {
        small.retain(|unit| NEAREST.contains(&(nearest * unit)));
    }
    let may_be_inches = height.is_some_and(|height| ROOFS.contains(&(height * INCH)));
    match small[..] {
        [unit] if unit == MILLIMETRE || !may_be_inches => Ok(unit),
        _ => Err(UnclearUnit::Reaching(reach)),
    }
}
