//! The lowering and the emulator, judged by the plain fp32 network.

use frnet_core::testing::{check_conformance, plan_in_pixels, seeded_network, seeded_plan};
use frnet_core::{Backend, Grid, Plan, reference};

use super::Case;
use crate::lowering::Choice;
use crate::{Options, Precision, emulated, open_emulated};

fn probabilities(case: &Case, choices: &[Choice], frame: &Plan) -> Vec<f32> {
    let mut backend = emulated(case.graph.clone(), case.plan(choices)).unwrap();
    backend.probabilities(frame).unwrap().unwrap()
}

fn worst_error(case: &Case, frame: &Plan) -> f32 {
    let (found, expected) =
        (probabilities(case, &case.plain(), frame), reference::probabilities(&case.network, frame));
    assert!(found.len() == expected.len() && found.iter().all(|value| value.is_finite()));
    found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[test]
fn both_precisions_conform() {
    let network = seeded_network(Grid::new(8, 40), 16, &[1, 1, 1], 27, 1);
    for (precision, tolerance) in [(Precision::Precise, 0.004), (Precision::Default, 0.04)] {
        let options = Options { precision, point_capacity: 1000, ..Options::default() };
        check_conformance(&network, &mut *open_emulated(&network, &options).unwrap(), tolerance);
    }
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
fn no_choice_changes_a_bit() {
    let case = Case::new(Grid::new(4, 36), 40, &[1, 1, 1], Precision::Default);
    let frame = seeded_plan(case.network.grid, 100, 30, 1);
    let plain = probabilities(&case, &case.plain(), &frame);
    for seed in 0..4 {
        assert_eq!(probabilities(&case, &case.varied(seed), &frame), plain, "seed {seed}");
    }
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
