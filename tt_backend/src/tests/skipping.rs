//! Leaving out the blocks that no label depends on changes no bit.

use frnet_core::testing::{plan_in_pixels, seeded_plan};
use frnet_core::{Backend, Grid, Plan, Want};

use super::Case;
use crate::device_plan::{Blocks, DevicePlan, REACHES, Table};
use crate::emulator::Emulator;
use crate::frame::{DeviceFrame, Tables, Wanted};
use crate::{Precision, emulated};

/// Five stripes, the last of them ragged, and room for gaps between the needed blocks.
pub fn case() -> Case {
    Case::new(Grid::new(12, 132), 8, &[1, 1], Precision::Fast)
}

/// A frame with a point in every block; lone points in opposite corners; points on both sides of a
/// stripe's edge and far from each other; and a scattering.
pub fn frames(grid: Grid) -> Vec<Plan> {
    let last = grid.pixels() as u32 - 1;
    let columns = grid.columns as u32;
    let everywhere: Vec<u32> = (0..=last).filter(|pixel| pixel % columns % 32 == 3).collect();
    let apart = [columns + 31, columns + 32, 10 * columns + 31, 5 * columns + 128];
    let placed =
        [&everywhere[..], &[last], &[0], &apart].map(|pixels| plan_in_pixels(grid, pixels, 1));
    placed.into_iter().chain([seeded_plan(grid, 70, 9, 2)]).collect()
}

fn with_tables(mut plan: DevicePlan, table: impl Fn(Table) -> Option<Table>) -> DevicePlan {
    for program in &mut plan.programs {
        program.needed = program.needed.and_then(|mut needed| {
            needed.table = table(needed.table)?;
            Some(needed)
        });
    }
    plan
}

#[test]
fn frames_of_any_occupancy_give_the_bits_of_a_plan_that_skips_nothing() {
    let case = case();
    let skipping = case.plan(&case.varied(3));
    let whole = with_tables(skipping.clone(), |_| None);
    assert!(skipping != whole);
    for frame in frames(case.network.grid) {
        assert_eq!(case.emulate(skipping.clone(), &frame), case.emulate(whole.clone(), &frame));
    }

    let needed = |frame: &Plan| {
        let tables = Tables::new(&skipping, frame, None).unwrap();
        std::array::from_fn::<_, REACHES, _>(|reach| tables.blocks(Table::Needed { reach }))
    };
    let frames = frames(case.network.grid);
    assert_eq!([needed(&frames[0]), needed(&frames[1])], [[60; 3], [1, 4, 9]]);
}

#[test]
fn wanting_only_the_first_points_leaves_out_the_others_and_changes_no_bit() {
    let case = case();
    let plan = case.plan(&case.varied(3));
    // Cells of wanted points, of others and of both, and a crowded one of both.
    let pixels = [&[7; 45][..], &[9, 9, 40, 40, 40], &[7; 60], &[9, 40], &[1500; 30]].concat();
    let frame = plan_in_pixels(case.network.grid, &pixels, 1);
    let backend: &mut dyn Backend =
        &mut emulated(case.graph.clone(), plan.clone(), Precision::Fast).unwrap();
    let all = Want { entropy: true, ..Want::default() };
    let expected = backend.run(&frame, &all).unwrap();
    for (wanted, blocks) in [(0, [1, 1]), (1, [1, 1]), (50, [2, 2]), (90, [3, 2]), (500, [5, 3])] {
        let want = Want { first_points: Some(wanted), ..all.clone() };
        let found = backend.run(&frame, &want).unwrap();
        for row in want.rows(&frame).iter().map(|&row| row as usize) {
            let of = |out: &frnet_core::Output| (out.labels[row], out.entropy[row]);
            assert_eq!(of(&found), of(&expected), "row {row} of {wanted}");
        }
        let tables = Tables::new(&plan, &frame, Some(wanted)).unwrap();
        assert_eq!(
            [Table::Wanted, Table::Needed { reach: 0 }].map(|table| tables.blocks(table)),
            blocks
        );
    }
    assert_eq!(plan.programs.last().unwrap().blocks, Blocks::Table(Table::Wanted));
}

/// The emulator holds only what a frame has written, so the test above shows that nothing else is read.
#[test]
#[should_panic(expected = "out of")]
fn reading_a_block_that_was_left_out_fails() {
    let case = case();
    let too_few = with_tables(case.plan(&case.plain()), |_| Some(Table::Needed { reach: 1 }));
    let mut frame = DeviceFrame::default();
    frame.rebuild(&too_few, &frames(case.network.grid)[1], Wanted::default()).unwrap();
    Emulator::new(&case.graph, too_few).run(&frame);
}
