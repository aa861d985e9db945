//! The search for the p150's layers that need two terms, with the CPU as its judge.

use cpu_backend::{CpuBackend, ThreadPool};
use frnet_core::{Backend, Error, Parameters, Plan, Result, Scan, Settings, Want};
use frnet_network::Network;
use tt_backend::planner::{TermSearch, TwoTerms};

use super::proof::{measured_points, proof_scan, thinned};
use super::{AGREEMENT_GATE, p150_options, percent};

/// The layers are ranked on one in so many of a sweep's points, and of the grid's columns.
const SAMPLE_THINNING: usize = 8;

/// The convolutions that need two terms to pass the gate on `scan`, and on the sweep of the proof,
/// which a card will ask of the recipe.
pub fn search_two_terms(
    network: &Network,
    settings: &Settings,
    parameters: &Parameters,
    scan: Option<&Scan>,
) -> Result<TwoTerms> {
    let options = &p150_options(parameters)?;
    let built_in = proof_scan(&settings.sensor, settings.intensity_max, options.point_capacity)?;
    let scans = Vec::from_iter(scan.into_iter().chain([&built_in]));
    let wants = Vec::from_iter(scans.iter().copied().map(measured_points));
    let frames = &Vec::from_iter(scans.iter().map(|scan| scan.plan()).zip(&wants));

    let mut narrow = settings.sensor;
    let coarsest = network.stages.last().map_or(1, |stage| stage.stride);
    narrow.frustum.columns =
        narrow.frustum.columns.div_ceil(SAMPLE_THINNING).next_multiple_of(coarsest);
    let measured = &scans[0].points()[..scans[0].sources().len()];
    let sample = Scan::of_points(&thinned(measured, SAMPLE_THINNING), &narrow)?;

    let pool = ThreadPool::new(parameters.threads)?;
    let fp32 = &|network: &Network, plan: &Plan, want: &Want| {
        <dyn Backend>::run(&mut CpuBackend::on_pool(network, &pool)?, plan, want)
    };
    let (sample, gate) = (sample.plan(), AGREEMENT_GATE);
    let found = TermSearch { network, options, frames, sample, gate, fp32 }.run()?;
    if found.agreement < gate {
        return Err(Error::Backend(format!(
            "with two terms in every layer, the p150 keeps only {} of the CPU's labels, and the gate is {}; \
             use the backend cpu",
            percent(found.agreement),
            percent(gate)
        )));
    }
    Ok(found)
}
