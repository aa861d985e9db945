//! Seeded frames, for the tests of backends. Not part of the stable interface.

use fastrand::Rng;

use crate::cache::row_slots;
use crate::{Grid, Plan, Point};

/// A plan with a random point in each listed pixel, once for each time that it is listed.
pub fn plan_in_pixels(grid: Grid, pixels: &[u32], seed: u64) -> Plan {
    let mut rng = Rng::with_seed(seed);
    let mut within = |low: f32, high: f32| low + (high - low) * rng.f32();
    let point =
        |_| [within(-40.0, 40.0), within(-40.0, 40.0), within(-3.0, 5.0), within(0.0, 255.0)];
    let points: Vec<Point> = pixels.iter().map(point).collect();
    let mut plan = Plan::empty(grid);
    let slot = |pixel: usize| pixel / grid.columns * row_slots(grid) + pixel % grid.columns;
    let mut slots = pixels.iter().map(|&pixel| slot(pixel as usize) as u32).collect();
    plan.rebuild(grid, &points, &mut slots);
    plan
}

/// A plan of `points` random points in at most `cells` random cells.
pub fn seeded_plan(grid: Grid, points: usize, cells: usize, seed: u64) -> Plan {
    let mut rng = Rng::with_seed(seed);
    let chosen: Vec<u32> = (0..cells).map(|_| rng.u32(..grid.pixels() as u32)).collect();
    let pixels: Vec<u32> = (0..points).map(|_| chosen[rng.usize(..cells)]).collect();
    plan_in_pixels(grid, &pixels, seed)
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
pub(crate) fn seeded_config(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
