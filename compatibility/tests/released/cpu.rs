//! `cpu_backend`, and the conformance suite.

use cpu_backend::{CpuBackend, FamilyCost};
use frnet_core::testing::{check_conformance, conformance_frames, seeded_network};
use frnet_core::{Backend, Grid};

#[test]
fn it_conforms_and_says_where_the_time_went() {
    let network = seeded_network(Grid::new(8, 16), 8, &[1, 1], 5, 1);
    let mut backend = CpuBackend::new(&network, 1).unwrap();
    assert_eq!(backend.name(), "cpu");
    check_conformance(&network, &mut backend, 1e-4);

    let (_, plan) = &conformance_frames(network.grid)[0];
    assert_eq!(backend.probabilities(plan).unwrap().unwrap().len(), 5 * plan.points().len());
    let costs: &[FamilyCost] = backend.costs();
    let did_work = |&FamilyCost { name, time, multiply_adds, .. }| {
        name == "embedding" && !time.is_zero() && multiply_adds > 0
    };
    assert!(costs.iter().any(did_work), "{costs:?}");
}
