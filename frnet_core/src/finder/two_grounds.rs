//! Notices one ground above another, which sweeps of two places leave when they are joined.

use nalgebra::Matrix2;

use super::cones::Cones;
use super::points::{Local, Points, share};
use crate::quantile;

const TAKEN: usize = 56_000;
/// The sine of an elevation below which most points are ground.
const DOWN: f32 = -0.14;
/// These are in heights of the sensor: the ground that is judged, and the width of its tiles.
const REACH: f32 = 8.0;
const TILE: f32 = 0.6;
/// A ground's thickness in a tile, which a crop's top exceeds.
const THIN: f32 = 0.05;
/// The step between two grounds. A desk is higher, for a sensor under 2.5 m.
const STEP: std::ops::Range<f32> = 0.02..0.3;
/// Points of one ground in a tile.
const LEAST_POINTS: usize = 5;
/// Tiles with two grounds, and their share. Kerbs and furniture give up to 0.025.
const LEAST_TILES: usize = 20;
const LEAST_SHARE: f64 = 0.06;
/// A wide step over a narrow one. Two grounds slope apart, whereas even grass follows its own.
const LEAST_SPREAD: f64 = 1.6;

/// Whether many tiles below the sensor with these cones hold two thin, level sheets.
pub(super) fn has_two_grounds(points: &Points, cones: &Cones) -> bool {
    let ([ahead, aside], up) = (cones.sides(), cones.axis * cones.axis.z.signum());
    let seen =
        |point: &Local| Local::from([ahead, aside, up].map(|it| (point - cones.apex).dot(&it)));
    let mut rays = Vec::from_iter(points.first(TAKEN).iter().map(seen));
    let down = rays.iter().filter(|ray| ray.z < DOWN * ray.norm());
    let height = -quantile(down.map(|ray| ray.z.into()), 0.3) as f32;
    // Rounding cuts any ground into sheets.
    if points.rounding() as f32 > STEP.start * height / 2.0 {
        return false;
    }
    rays.iter_mut().for_each(|ray| *ray /= height);
    rays.retain(|ray| ray.z < -0.5 && ray.xy().norm() < REACH);

    let tile = |ray: &Local| [ray.x, ray.y].map(|at| ((at + REACH) / TILE) as u8);
    radsort::sort_by_key(&mut rays, |ray| (u16::from_be_bytes(tile(ray)), ray.z));
    let tiles = rays.chunk_by(|a, b| tile(a) == tile(b)).filter(|it| it.len() > 2 * LEAST_POINTS);
    let steps = Vec::from_iter(tiles.map(step_between_sheets));
    let found = || steps.iter().flatten().map(|&step| f64::from(step));
    found().count() > LEAST_TILES
        && share(steps.iter().map(Option::is_some)) > LEAST_SHARE
        && quantile(found(), 0.9) > LEAST_SPREAD * quantile(found(), 0.1)
}

/// `tile` is in the order of height.
fn step_between_sheets(tile: &[Local]) -> Option<f32> {
    let step = |at: usize| tile[at].z - tile[at - 1].z;
    let widest = (1..tile.len()).max_by(|&a, &b| step(a).total_cmp(&step(b)))?;
    let middle = |sheet: &[Local]| sheet.iter().sum::<Local>().xy() / sheet.len() as f32;
    // One ring on a wall is thin too, but is a line.
    let is_sheet = |sheet: &[Local]| {
        let centre = middle(sheet);
        let offsets = sheet.iter().map(|point| point.xy() - centre);
        let moments =
            offsets.map(|it| it * it.transpose()).sum::<Matrix2<f32>>() / sheet.len() as f32;
        sheet.len() >= LEAST_POINTS
            && sheet[sheet.len() - 1].z - sheet[0].z < THIN
            && moments.symmetric_eigenvalues().min() > (0.1 * TILE).powi(2)
    };
    let (lower, upper) = tile.split_at(widest);
    // A kerb's two sheets lie side by side.
    let overlap = (middle(lower) - middle(upper)).norm() < TILE / 4.0;
    Some(step(widest))
        .filter(|it| STEP.contains(it) && overlap && is_sheet(lower) && is_sheet(upper))
}
