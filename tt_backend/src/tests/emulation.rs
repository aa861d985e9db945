//! The lowering and the emulator, judged by the plain fp32 network.

use frnet_core::testing::{plan_in_pixels, seeded_plan};
use frnet_core::{Grid, Plan};
use frnet_network::conformance::{check_conformance, conformance_frames};
use frnet_network::seeded_network;
use frnet_network::{Network, reference};

use super::Case;
use crate::{Options, Precision, open_emulated};

fn worst_error(case: &Case, frame: &Plan) -> f32 {
    let found = case.emulate(case.plan(&case.plain()), frame);
    let expected = reference::probabilities(&case.network, frame);
    assert!(found.len() == expected.len() && found.iter().all(|value| value.is_finite()));
    found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

/// Three strides, and a ragged second stripe.
fn conformance_case(precision: Precision) -> Case {
    Case::new(Grid::new(8, 40), 16, &[1, 1, 1], precision)
}

/// The largest `|ln(found / expected)|` of any probability on the conformance frames.
fn worst_relative_error(case: &Case, network: &Network) -> f32 {
    let errors = conformance_frames(network.grid).into_iter().flat_map(|(_, frame)| {
        let found = case.emulate(case.plan(&case.plain()), &frame);
        let pairs = found.into_iter().zip(reference::probabilities(network, &frame));
        pairs.map(|(found, expected)| (found / expected).ln().abs())
    });
    errors.max_by(f32::total_cmp).unwrap()
}

/// Rounding moves a probability by up to 0.0018 here, at either precision. Their mean is 0.037.
#[test]
fn both_precisions_conform() {
    for precision in [Precision::Precise, Precision::Fast] {
        let network = conformance_case(precision).network;
        let options = Options { precision, point_capacity: 1000, ..Options::default() };
        check_conformance(&network, &mut *open_emulated(&network, &options).unwrap(), 0.0025);
    }
}

/// Most probabilities are far below any absolute bound. Rounding moves them by up to 1.6 %.
#[test]
fn small_probabilities_are_right_too_by_a_bound_that_a_slightly_wrong_convolution_breaks() {
    const BOUND: f32 = 0.02;
    let case = conformance_case(Precision::Fast);
    let error = worst_relative_error(&case, &case.network);
    assert!(error < BOUND, "{error}");

    let mut wrong = case.network.clone();
    wrong.pixel_neck[0].weights.iter_mut().for_each(|weight| *weight *= 1.05);
    let error = worst_relative_error(&case, &wrong);
    assert!(error > BOUND, "{error}");
}

#[test]
fn layers_cut_into_parts_and_odd_chunks_are_right() {
    let case = Case::new(Grid::new(2, 4), 200, &[1, 1], Precision::Precise);
    let plan = case.plan(&case.plain());
    assert!(plan.programs.iter().any(|program| program.name.contains("sum")));
    let error = worst_error(&case, &seeded_plan(case.network.grid, 20, 6, 1));
    assert!(error < 0.004, "{error}");
}

#[test]
fn a_cell_of_more_than_a_block_of_pieces_is_right() {
    let mut case = Case::new(Grid::new(2, 4), 8, &[1], Precision::Precise);
    case.target.point_capacity = 1533;
    let pixels = [vec![5; 1500], vec![2; 33]].concat();
    let error = worst_error(&case, &plan_in_pixels(case.network.grid, &pixels, 1));
    assert!(error < 0.004, "{error}");
}

#[test]
fn what_cannot_run_is_refused_with_its_remedy() {
    let refusal = |classes, point_capacity| {
        let network = seeded_network(Grid::new(2, 4), 8, &[1], classes, 1);
        open_emulated(&network, &Options { point_capacity, ..Options::default() })
            .err()
            .map(|e| e.to_string())
    };
    assert_eq!(refusal(32, 1), None);
    assert!(refusal(33, 1).unwrap().contains("at most 32 classes"));
    assert!(refusal(27, 0).unwrap().contains("`p150.point_capacity`"));
    assert!(refusal(27, usize::MAX).unwrap().contains("`p150.point_capacity`"));
}
