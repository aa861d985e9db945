//! No choice of the planner may change the output.
//!
//! The emulator shows it for the order of sums and for who takes which blocks, and the memory audit
//! for addresses, lifetimes and rings. Only the device tests can show that the kernels walk a ring,
//! find a sharded page and multicast as the plan assumes.

use frnet_core::testing::seeded_plan;
use frnet_core::{Grid, Plan};

use super::Case;
use super::memory_audit::audit;
use crate::device_plan::{Buffer, DevicePlan, Memory, Op, Ownership};
use crate::lowering::Choice;
use crate::{Precision, planner};

/// Judges plans of one network against its plain plan.
struct Judge {
    case: Case,
    frame: Plan,
    expected: Vec<f32>,
}

impl Judge {
    fn new() -> Self {
        let mut case = Case::new(Grid::new(4, 36), 40, &[1, 1, 1], Precision::Fast);
        // So that every plane fits in L1 at once.
        case.target.point_capacity = 128;
        let frame = seeded_plan(case.network.grid, 100, 30, 1);
        let expected = case.emulate(case.plan(&case.plain()), &frame);
        Self { case, frame, expected }
    }

    /// The plan with one change to every node's plain choice.
    fn plan(&self, change: impl Fn(&mut Choice)) -> DevicePlan {
        let mut choices = self.case.plain();
        choices.iter_mut().for_each(change);
        self.case.plan(&choices)
    }

    fn verdict(&self, placed: DevicePlan) -> Result<(), String> {
        audit(&placed)?;
        let is_same = self.case.emulate(placed, &self.frame) == self.expected;
        is_same.then_some(()).ok_or("the bits differ".to_owned())
    }

    #[track_caller]
    fn rejects(&self, placed: DevicePlan, words: &str) {
        let fault = self.verdict(placed).unwrap_err();
        assert!(fault.contains(words), "{fault}");
    }
}

fn placed(mut plan: DevicePlan) -> DevicePlan {
    planner::placement::place(&mut plan.buffers).unwrap();
    plan
}

#[test]
fn no_choice_changes_a_bit() {
    let judge = Judge::new();
    let check = |name: &str, plan: DevicePlan| {
        assert!(plan != judge.plan(|_| ()), "{name} does not change the plan");
        assert_eq!(judge.verdict(placed(plan)), Ok(()), "{name}");
    };
    check("cores", judge.plan(|choice| choice.cores = 3));
    check("run", judge.plan(|choice| choice.run = 3));
    check("slots", judge.plan(|choice| choice.slots = 2));
    check("tiles", judge.plan(|choice| choice.tiles = 1));
    check("multicast", judge.plan(|choice| choice.multicast = true));
    check("resident", judge.plan(|choice| choice.resident = true));
    check("fused", judge.plan(|choice| choice.fused = true));
    check("cleared early", judge.plan(|choice| choice.cleared_early = true));
    let recomputing = judge.plan(|choice| (choice.fused, choice.recomputed) = (true, true));
    assert!(recomputing.buffers.iter().all(|buffer| !buffer.name.starts_with("embed.3 [")));
    check("recomputed", recomputing);
    for seed in 0..4 {
        check(&format!("seed {seed}"), judge.case.plan(&judge.case.varied(seed)));
    }
}

#[test]
fn a_warm_up_that_is_right_only_at_the_top_of_a_stripe_fails_for_shorter_runs() {
    let judge = Judge::new();
    let with_runs_of = |run| {
        let mut plan = judge.plan(|choice| choice.run = run);
        // The others cut a list of blocks into equal shares, whatever their run is.
        let taking_runs = plan.programs.iter_mut().filter(|program| program.needed.is_none());
        for op in taking_runs.flat_map(|program| &mut program.warm_up) {
            // The same place in the ring of three rows, but outside the image, and so zeros.
            if let Op::Window { row: crate::device_plan::RingRow { dy: dy @ -1, .. }, .. } = op {
                *dy += 3 * 100;
            }
        }
        placed(plan)
    };
    assert_eq!(judge.verdict(with_runs_of(4)), Ok(()));
    judge.rejects(with_runs_of(3), "the bits differ");
}

/// This is what `tiles` and `fused` could get wrong.
#[test]
fn another_order_of_a_sum_fails() {
    let judge = Judge::new();
    let mut plan = judge.plan(|choice| choice.fused = true);
    let is_product = |op: &Op| matches!(op, Op::Product { .. });
    for program in &mut plan.programs {
        program.ops.chunk_by_mut(|a, b| is_product(a) && is_product(b)).for_each(<[Op]>::reverse);
    }
    judge.rejects(placed(plan), "the bits differ");
}

/// On a card this is a race between the packer and the unpacker.
#[test]
fn a_product_that_does_not_wait_for_the_result_that_it_reads_fails() {
    let judge = Judge::new();
    let mut plan = judge.plan(|choice| choice.fused = true);
    let ops = plan.programs[0].ops.iter_mut();
    let mut waits = ops.filter_map(|op| match op {
        Op::Product { awaited_terms: terms @ 1.., .. } => Some(terms),
        _ => None,
    });
    *waits.next().unwrap() = 0;
    judge.rejects(placed(plan), "the bits differ");
}

#[test]
fn a_resident_plane_fails_if_it_is_freed_early_or_dealt_to_fewer_cores_than_it_has_room_on() {
    let judge = Judge::new();
    let resident = judge.plan(|choice| choice.resident = true);
    let with_each_sharded = |mut plan: DevicePlan, change: fn(&mut Buffer)| {
        let is_sharded = |buffer: &&mut Buffer| matches!(buffer.memory, Memory::Sharded(_));
        plan.buffers.iter_mut().filter(is_sharded).for_each(change);
        plan
    };
    let freed_early = with_each_sharded(resident.clone(), |buffer| {
        buffer.live = *buffer.live.start()..=*buffer.live.start();
    });
    judge.rejects(placed(freed_early), "is overwritten");
    let on_one_core = with_each_sharded(placed(resident), |buffer| {
        buffer.memory = Memory::Sharded(Ownership { cores: 1, run: 1 });
    });
    judge.rejects(on_one_core, "is overwritten");
}

#[test]
fn a_ring_fails_if_it_is_too_shallow_too_narrow_or_deeper_than_its_room() {
    let judge = Judge::new();
    let with_each_ring = |change: fn(&mut Buffer)| {
        let mut plan = placed(judge.plan(|_| ()));
        plan.programs.iter().for_each(|program| change(&mut plan.buffers[program.input_slots]));
        plan
    };
    judge.rejects(with_each_ring(|ring| ring.pages = 1), "lack 2 of");
    judge.rejects(with_each_ring(|ring| ring.page_bytes -= 64), "lack 1 of");
    judge.rejects(with_each_ring(|ring| ring.pages += 1), "is overwritten");
}

#[test]
fn multicast_weights_fail_if_only_their_sender_has_room() {
    let judge = Judge::new();
    let mut plan = judge.plan(|choice| choice.multicast = true);
    for weights in plan.programs.iter().filter_map(|program| program.weights) {
        plan.buffers[weights.l1].memory = Memory::Scratch { cores: 1 };
    }
    judge.rejects(placed(plan), "has no room on core 1");
}
