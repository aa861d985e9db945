//! The library through its public interface. A unit test would optimise again all that it reaches.

mod clouds;
mod descriptions;
mod frames;
mod hints;
mod kept_fields;
mod lidars;
mod merged;
mod one_sweep;
mod outputs;
mod parameters;
mod placement;
mod refusals;
mod scores;
mod settling;
mod support;
mod transforms;
mod yaml;

/// Property tests draw the same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
