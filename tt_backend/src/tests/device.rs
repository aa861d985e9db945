//! Real kernels through Tenstorrent's runtime. scripts/test-p150 builds and runs these, each in a
//! process of its own, on the machine that its environment names.

use std::collections::VecDeque;
use std::time::Duration;

use frnet_core::testing::{plan_in_pixels, seeded_plan};
use frnet_core::{Backend, ClassFilter, Grid, Output, Plan, Want};
use frnet_network::seeded_network;
use tt_metal_sys::{self as metal, Pages};

use super::{Case, skipping};
use crate::answer::Answer;
use crate::backend::Device;
use crate::card::{Card, DEPTH, device_settings};
use crate::device_plan::{Arena, CoreGrid, DevicePlan, Family, Memory, PAGE_BYTES, Table};
use crate::emulator::Emulator;
use crate::frame::{DeviceFrame, Tables, Wanted};
use crate::graph::Graph;
use crate::lowering::{Choice, Target};
use crate::planner::cost::{self, Counts};
use crate::{Options, Precision, planner};

/// The names of the tests that need no more than the mock device start with `mock`.
#[test]
fn mock_compiles_and_allocates_two_plans_on_one_device() {
    share_one_device(8, &[1], [64, 32]);
}

#[test]
fn mock_slow_compiles_and_allocates_both_full_size_plans_on_one_device() {
    share_one_device(128, &[3, 4, 6, 3], [1024, 256]);
}

fn share_one_device(width: usize, blocks: &[usize], columns: [usize; 2]) {
    let open = |columns| {
        let network = seeded_network(Grid::new(128, columns), width, blocks, 27, 1);
        let graph = Graph::new(&network).unwrap();
        let options = Options::default();
        let target = Target { profiling: true, ..Target::new(&options).unwrap() };
        let card = Card::open(&graph, &options, |cores| {
            assert_eq!(cores, CoreGrid { columns: 11, rows: 10 });
            planner::plan(&graph, &target, None)
        });
        card.unwrap()
    };
    let [mut first, second] = columns.map(open);
    for card in [&first, &second] {
        assert!(card.is_open() && (10..=120).contains(&card.plan().programs.len()));
    }
    let dram_range = |card: &Card| {
        let buffers = &card.plan().buffers;
        let start = Arena::Dram.buffers(buffers).map(|buffer| buffer.address).min().unwrap();
        start..Arena::Dram.peak_bytes(buffers)
    };
    let (lower, upper) = (dram_range(&first), dram_range(&second));
    assert!(lower.end <= upper.start, "{lower:?} overlaps {upper:?}");

    // A network that leaves gives its memory back, and the other stays.
    drop(second);
    let second = open(columns[1]);
    assert!(first.is_open() && dram_range(&second) == upper);
    first.close();
    assert!(!second.is_open());
}

#[test]
fn mock_refuses_a_second_device_and_a_read_from_a_closed_one() {
    let settings = device_settings(&Options::default());
    let mut closed = metal::Device::open(&settings).unwrap();
    let refusal = metal::Device::open(&settings).err().unwrap().to_string();
    assert!(refusal.contains("has a device open already"), "{refusal}");
    let begin_read = |device: &mut metal::Device| {
        let pages = Pages { address: device.reserve_dram(64).unwrap(), page_bytes: 64, pages: 1 };
        device.begin_read(pages, Vec::new()).unwrap()
    };
    let stale = begin_read(&mut closed);
    drop(closed);

    let mut device = metal::Device::open(&settings).unwrap();
    let own = begin_read(&mut device);
    let refusal = device.poll(stale).err().unwrap().to_string();
    assert!(refusal.contains("has since been closed"), "{refusal}");
    assert!(device.poll(own).is_ok());
}

/// The libraries under the runtime set variables too, unless they find them set.
#[test]
fn mock_leaves_a_prepared_environment_as_it_is() {
    crate::prepare_environment(&Options::default());
    let prepared: Vec<_> = std::env::vars_os().collect();
    let _device = metal::Device::open(&device_settings(&Options::default())).unwrap();
    let changed: Vec<_> = std::env::vars_os().filter(|pair| !prepared.contains(pair)).collect();
    assert_eq!(changed, []);
}

/// Keeps the queue of frames full, and asks for the emulator's output from each, and for the cost
/// model's counts from the last.
fn check(graph: &Graph, mut plan: DevicePlan, frames: &[Plan]) {
    planner::placement::place(&mut plan.buffers).unwrap();
    let emulator = Emulator::new(graph, plan.clone());
    let mut card = Card::open(graph, &Options::default(), |_| Ok(plan.clone())).unwrap();
    let filter = ClassFilter { classes: vec![0, 7, 26], threshold: 0.04 };
    let mut frame = DeviceFrame::default();
    let mut found = Answer::default();
    let mut queued = VecDeque::new();
    let mut unsent = frames.iter().enumerate();
    for index in 0..frames.len() {
        for (index, points) in unsent.by_ref().take(DEPTH - queued.len()) {
            // Wanting half of the points cuts cells into two runs of rows.
            let first_points = (index % 2 == 0).then_some(points.points().len().div_ceil(2));
            // The cost model's counts leave probabilities out.
            let probabilities = index == 0 || index + 1 < frames.len();
            let wanted = Wanted { probabilities, first_points, ..Wanted::labels(&filter) };
            frame.rebuild(&plan, points, wanted).unwrap();
            card.submit(&frame).unwrap();
            queued.push_back(emulator.run(&frame));
        }
        let expected = &queued.pop_front().unwrap();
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
        let costs = cost::estimate(&plan, &planner::Workload::new(&plan, &frame.tables));
        for ((program, cost), cores) in plan.programs.iter().zip(costs).zip(card.samples().unwrap())
        {
            let counted: Counts = cores.iter().map(Counts::from).sum();
            assert_eq!(cost.counts, counted, "{}", program.name);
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

/// The least that has every family of kernels, a crowded cell and a multicast.
#[test]
fn a_whole_network_gives_the_emulators_bits() {
    let mut case = Case::new(Grid::new(2, 2), 8, &[1, 1], Precision::Fast);
    (case.target.cores, case.target.point_capacity) = (CoreGrid { columns: 2, rows: 1 }, 64);
    let mut choices = case.plain();
    choices.iter_mut().for_each(|choice| (choice.cores, choice.fused) = (1, true));
    (choices[1].cores, choices[1].multicast) = (2, true);
    let pixels = [&[0, 3][..], &[1; 33]].concat();
    check(&case.graph, case.plan(&choices), &[plan_in_pixels(case.network.grid, &pixels, 1)]);
}

#[test]
fn choices_of_every_kind_give_the_emulators_bits() {
    // The embedding is two tiles wide, so its maximum takes two rounds at a time.
    let mut case = Case::new(Grid::new(2, 36), 32, &[1, 1], Precision::Fast);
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
    assert_eq!(Tables::new(&plan, &frames[0], None).unwrap().blocks(Table::Pieces), 1);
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
    for precision in [Precision::Fast, Precision::Precise] {
        let mut case = Case::new(Grid::new(8, 40), 128, &[1, 1, 1, 1], precision);
        case.target.profiling = true;
        let plan = planner::plan(&case.graph, &case.target, None).unwrap();
        check(&case.graph, plan, &two_frames(case.network.grid));
    }
}

/// Each frame finds the blocks that it leaves out holding another frame's values.
#[test]
fn heavy_changes_of_occupancy_under_one_trace_give_the_emulators_bits() {
    let mut case = skipping::case();
    case.target.profiling = true;
    check(&case.graph, case.plan(&case.varied(3)), &skipping::frames(case.network.grid));
}

/// A full-size image has more blocks than a page of their list holds, and so has this thin one.
#[test]
fn heavy_lists_of_needed_blocks_that_cross_a_page_give_the_emulators_bits() {
    let mut case = Case::new(Grid::new(2070, 1), 8, &[1], Precision::Fast);
    case.target.profiling = true;
    let pixels: Vec<u32> = (1..2070).step_by(3).collect();
    let frame = plan_in_pixels(case.network.grid, &pixels, 1);
    let plan = case.plan(&case.plain());
    let table = Table::Needed { reach: 1 };
    assert!(
        Tables::new(&plan, &frame, None).unwrap().blocks(table) * table.block_bytes() > PAGE_BYTES
    );
    // Only a later frame's counts can be compared.
    check(&case.graph, plan, &[frame.clone(), frame]);
}

/// Multicasts cross the NoC's columns 8 and 9, which hold no cores, and every core loads the NoC.
#[test]
fn heavy_traffic_on_the_full_grid_gives_the_emulators_bits() {
    let mut case = Case::new(Grid::new(32, 128), 8, &[1, 1], Precision::Fast);
    case.target = Target { profiling: true, ..Target::new(&Options::default()).unwrap() };
    case.target.point_capacity = 4000;
    let busy = |choice| Choice { run: 1, multicast: true, resident: true, fused: true, ..choice };
    let plan = case.plan(&case.plain().into_iter().map(busy).collect::<Vec<_>>());
    assert!(plan.programs.iter().all(|program| program.owners.cores == 110));
    let frames = [4000, 500].map(|points| seeded_plan(case.network.grid, points, 3600, 1));
    check(&case.graph, plan, &frames);
}

#[test]
fn heavy_use_of_one_device_by_two_networks_survives_a_time_out() {
    let want = Want::default();
    let options = Options { point_capacity: 1000, ..Options::default() };
    let networks = [36, 64].map(|columns| seeded_network(Grid::new(2, columns), 8, &[1, 1], 27, 1));
    let frames = networks.each_ref().map(|network| two_frames(network.grid));
    let finish = |backend: &mut dyn Backend, network: usize, frame: usize| {
        let mut out = Output::default();
        backend.collect(&frames[network][frame], &mut out).map(|()| out.labels)
    };
    let expected = |network: usize, frame: usize| {
        let mut emulated = crate::open_emulated(&networks[network], &options).unwrap();
        emulated.submit(&frames[network][frame], &want).unwrap();
        finish(&mut *emulated, network, frame)
    };
    let mut backends = networks.each_ref().map(|network| crate::open(network, &options).unwrap());
    // In the second round each half of the upload buffers gets the other frame.
    for interleaved in [[(0, 0), (1, 0), (0, 1), (1, 1)], [(1, 1), (0, 1), (1, 0), (0, 0)]] {
        for (network, frame) in interleaved {
            backends[network].submit(&frames[network][frame], &want).unwrap();
        }
        for (network, frame) in interleaved {
            assert_eq!(finish(&mut *backends[network], network, frame), expected(network, frame));
        }
    }

    let hasty = Options { timeout: Some(Duration::ZERO), ..options.clone() };
    let mut hasty = crate::open(&networks[0], &hasty).unwrap();
    backends[1].submit(&frames[1][0], &want).unwrap();
    hasty.submit(&frames[0][0], &want).unwrap();
    assert!(finish(&mut *hasty, 0, 0).unwrap_err().to_string().contains("did not answer"));
    assert!(
        finish(&mut *backends[1], 1, 0).unwrap_err().to_string().contains("another one failed")
    );
    for (network, backend) in backends.iter_mut().enumerate() {
        backend.submit(&frames[network][1], &want).unwrap();
        assert_eq!(finish(&mut **backend, network, 1), expected(network, 1));
    }
}
