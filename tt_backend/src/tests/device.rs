//! Real kernels through Tenstorrent's runtime. scripts/test-p150 builds and runs these, each in a
//! process of its own, on the machine that its environment names.

use frnet_core::testing::{plan_in_pixels, seeded_network};
use frnet_core::{ClassFilter, Grid, Plan};

use super::Case;
use crate::backend::Device;
use crate::card::Card;
use crate::device_plan::{CoreGrid, DevicePlan, Family, Memory, Table};
use crate::emulator::Emulator;
use crate::frame::{Answer, Frame, Request};
use crate::graph::Graph;
use crate::lowering::Target;
use crate::{Options, Precision, planner};

/// The names of the tests that need no more than the mock device start with `mock`.
#[test]
fn mock_compiles_and_allocates_the_full_size_plans() {
    for columns in [1024, 256] {
        let network = seeded_network(Grid::new(128, columns), 128, &[3, 4, 6, 3], 27, 1);
        let (graph, options) = (Graph::new(&network).unwrap(), Options::default());
        let target = Target { profiling: true, ..Target::new(&options).unwrap() };
        let card = Card::open(&graph, &options, |cores| {
            assert_eq!(cores, CoreGrid { columns: 11, rows: 10 });
            Ok(planner::plan(&graph, &target, None)?)
        });
        assert!((50..=120).contains(&card.unwrap().plan().programs.len()));
    }
}

/// Queues all frames before it collects any, and asks for the emulator's bits from each, and for
/// the cost model's counts from the last.
fn check(graph: &Graph, mut plan: DevicePlan, frames: &[Plan]) {
    planner::place(&mut plan).unwrap();
    let emulator = Emulator::new(graph, plan.clone());
    let mut card = Card::open(graph, &Options::default(), |_| Ok(plan.clone())).unwrap();
    let filter = ClassFilter { classes: vec![0, 7, 26], threshold: 0.04 };
    let (mut frame, mut found, mut expected) = (Frame::default(), Answer::default(), Vec::new());
    for (index, points) in frames.iter().enumerate() {
        let request = Request { probabilities: index == 0, ..Request::labels(&filter) };
        frame.rebuild(&plan, points, request).unwrap();
        card.submit(&frame).unwrap();
        expected.push(emulator.run(&frame));
    }
    for (index, expected) in expected.iter().enumerate() {
        card.collect(&mut found).unwrap();
        let [found, expected] = [&found, expected].map(|answer| {
            [&answer.probabilities, &answer.results]
                .map(|values| bytemuck::cast_slice::<_, u16>(values))
        });
        for (found, expected) in found.into_iter().zip(expected) {
            let wrong: Vec<_> =
                (0..expected.len()).filter(|&at| found[at] != expected[at]).collect();
            let first: Vec<_> =
                wrong.iter().take(8).map(|&at| (at, found[at], expected[at])).collect();
            assert!(
                wrong.is_empty(),
                "frame {index}: {} of {} differ: {first:x?}",
                wrong.len(),
                found.len()
            );
        }
    }
    if plan.samples.is_some() {
        for (name, predicted, counted) in
            planner::counts(&plan, &frame.tables, &card.samples().unwrap())
        {
            assert_eq!(predicted, counted, "{name}");
        }
    }
}

/// A ragged last block; a cell of 70 points, which spans blocks and cores; cells that collide at
/// stride 2; and all four corners, on both sides of a stripe's edge. Then a smaller frame.
fn two_frames(grid: Grid) -> [Plan; 2] {
    let (last, columns) = (grid.pixels() as u32 - 1, grid.columns as u32);
    let edges = [0, 1, 1, 31, 32, columns - 1, columns, columns + 1, last + 1 - columns, last];
    let large = plan_in_pixels(grid, &[&edges[..], &[5; 70], &[9; 3]].concat(), 1);
    [large, plan_in_pixels(grid, &[2, 3, 3, last - 1], 2)]
}

#[test]
fn a_whole_network_gives_the_emulators_bits_with_choices_of_every_kind() {
    let mut case = Case::tiny();
    case.target.profiling = true;
    let plan = case.plan(&case.varied(1));
    for family in [Family::PointChain, Family::SegmentMaximum, Family::Convolution, Family::Resize]
    {
        assert!(plan.programs.iter().any(|program| program.family == family));
    }
    assert!(plan.programs.iter().any(|program| program.multicast && program.owners.cores > 2));
    assert!(plan.programs.iter().any(|program| program.nodes.len() > 1));
    assert!(plan.buffers.iter().any(|buffer| matches!(buffer.memory, Memory::Sharded(_))));
    let frames = two_frames(case.network.grid);
    assert_eq!(crate::frame::Tables::new(&plan, &frames[0]).unwrap().blocks(Table::Pieces), 1);
    check(&case.graph, plan, &frames);
}

#[test]
fn a_searched_precise_plan_gives_the_emulators_bits() {
    let case = Case::new(Grid::new(4, 36), 8, &[1, 1, 1], Precision::Precise);
    let plan = planner::plan(&case.graph, &case.target, None).unwrap();
    check(&case.graph, plan, &two_frames(case.network.grid)[..1]);
}

/// Planes of every width, and layers cut into parts. The names of the tests that would take
/// Wolfpine hours start with `heavy`.
#[test]
fn heavy_layers_of_the_released_width_give_the_emulators_bits() {
    for precision in [Precision::Default, Precision::Precise] {
        let mut case = Case::new(Grid::new(8, 40), 128, &[1, 1, 1, 1], precision);
        case.target.profiling = true;
        let plan = planner::plan(&case.graph, &case.target, None).unwrap();
        check(&case.graph, plan, &two_frames(case.network.grid));
    }
}
