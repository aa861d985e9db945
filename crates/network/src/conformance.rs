//! The suite that every backend runs. It judges by the plain [`reference`](mod@reference).

use std::collections::VecDeque;

use frnet_core::testing::{plan_in_pixels, seeded_plan};
use frnet_core::{
    Backend, ClassFilter, Grid, Label, Output, Plan, Want, group_probability, normalised_entropy,
};

use crate::{Network, reference};

/// Frames that each stress one thing, in an order that exposes state left by the frame before.
pub fn conformance_frames(grid: Grid) -> Vec<(&'static str, Plan)> {
    let count = grid.pixels() as u32;
    let columns = grid.columns as u32;
    let every: Vec<u32> = (0..count).collect();
    let crowded = [vec![count / 2; 700], vec![count / 2 + 1, 3]].concat();
    vec![
        ("every cell", plan_in_pixels(grid, &every, 1)),
        ("one point", plan_in_pixels(grid, &[columns + 1], 2)),
        ("the corners", plan_in_pixels(grid, &[0, columns - 1, count - columns, count - 1], 3)),
        ("scattered cells", seeded_plan(grid, 501, grid.pixels().div_ceil(4).min(200), 4)),
        ("a crowded cell", plan_in_pixels(grid, &crowded, 5)),
        ("colliding cells", plan_in_pixels(grid, &[0, 1, 1, columns, columns + 1, 2], 6)),
    ]
}

/// Panics unless the backend's probabilities are within `tolerance` of the reference's on every
/// conformance frame, and its labels, filter flags, entropies and sums over groups differ only as that allows.
///
/// Each frame runs alone for its probabilities. Then all run again as the node runs them: as many in
/// flight as the backend takes, and each with other wishes than the one before.
pub fn check_conformance(network: &Network, backend: &mut dyn Backend, tolerance: f32) {
    let classes = network.classes();
    let info = backend.info();
    // From one group of all classes, through groups that take turns.
    let groups = |turn: usize| Vec::from_iter((0..classes).map(|class| (class % (1 + turn)) as u8));
    // One output serves every frame, as in a stream.
    let mut output = Output::default();
    let mut cases = vec![];
    for (index, (name, plan)) in conformance_frames(network.grid).into_iter().enumerate() {
        let expected = reference::probabilities(network, &plan);
        let mut case = Case { name, plan, expected, classes, tolerance, own: vec![] };
        let filter = case.filter(index);
        let want = Want {
            filter,
            probabilities: true,
            entropy: true,
            groups: groups(index),
            first_points: None,
        };
        backend.submit(&case.plan, &want).expect(name);
        backend.collect(&case.plan, &mut output).expect(name);
        case.own.clone_from(&output.probabilities);
        case.check(&want, &output);
        cases.push(case);
    }

    let mut in_flight = VecDeque::new();
    for (index, case) in cases.iter().enumerate() {
        let want = Want {
            filter: case.filter(index + 1),
            probabilities: false,
            entropy: index % 3 != 1,
            groups: if index % 4 == 3 { vec![] } else { groups(index + 1) },
            first_points: (index % 2 == 0).then_some(case.plan.points().len().div_ceil(2)),
        };
        backend.submit(&case.plan, &want).expect(case.name);
        in_flight.push_back((case, want));
        let may_stay = if index + 1 == cases.len() { 0 } else { info.depth - 1 };
        for (case, want) in in_flight.drain(..in_flight.len().saturating_sub(may_stay)) {
            backend.collect(&case.plan, &mut output).expect(case.name);
            case.check(&want, &output);
        }
    }
}

struct Case {
    name: &'static str,
    plan: Plan,
    /// The reference's probabilities.
    expected: Vec<f32>,
    /// The backend's own, since an entropy or a sum magnifies the errors of small ones.
    own: Vec<f32>,
    classes: usize,
    tolerance: f32,
}

impl Case {
    const ENTROPY_TOLERANCE: f32 = 1e-4;
    /// A card may send a sum in ten bits.
    const SUM_TOLERANCE: f32 = 1e-3;

    /// Filters take turns: one that removes half of the points, one nearly all, and one none.
    fn filter(&self, turn: usize) -> ClassFilter {
        let class = Label::decide(&self.expected[..self.classes], &ClassFilter::default()).class_id;
        let mut values =
            Vec::from_iter(self.expected.chunks(self.classes).map(|row| row[usize::from(class)]));
        let median = frnet_core::median(&mut values, f32::total_cmp).unwrap_or_default();
        match turn % 3 {
            0 => ClassFilter { classes: vec![class], threshold: median },
            1 => ClassFilter { classes: vec![0, class, u8::MAX], threshold: median / 2.0 },
            _ => ClassFilter::default(),
        }
    }

    fn check(&self, want: &Want, found: &Output) {
        let Self { name, classes, tolerance, .. } = *self;
        let rows = self.plan.points().len();
        assert_eq!(
            [
                found.labels.len(),
                found.probabilities.len(),
                found.entropy.len(),
                found.group_probability.len()
            ],
            [
                1,
                usize::from(want.probabilities) * classes,
                usize::from(want.entropy),
                usize::from(!want.groups.is_empty()),
            ]
            .map(|per_row| per_row * rows),
            "{name}: the numbers of labels, probabilities, entropies and sums"
        );
        for row in want.rows(&self.plan).iter().map(|&row| row as usize) {
            let expected = &self.expected[row * classes..][..classes];
            for (found, expected) in found.probabilities.iter().skip(row * classes).zip(expected) {
                let close = (found - expected).abs() <= tolerance;
                assert!(close, "{name}: row {row} has {found}, not {expected}");
            }
            let (label, own) = (found.labels[row], &self.own[row * classes..][..classes]);
            if let Some(found) = found.group_probability.get(row) {
                let expected = group_probability(own, label.class_id, &want.groups);
                let close = (found - expected).abs() <= Self::SUM_TOLERANCE;
                assert!(close, "{name}: row {row} has a sum of {found}, not {expected}");
            }
            if let Some(found) = found.entropy.get(row) {
                let expected = normalised_entropy(own);
                let close = (found - expected).abs() <= Self::ENTROPY_TOLERANCE;
                assert!(close, "{name}: row {row} has an entropy of {found}, not {expected}");
            }
            let allowed = [-tolerance, tolerance].map(|error| {
                let threshold = want.filter.threshold + error;
                Label::decide(expected, &ClassFilter { threshold, ..want.filter.clone() })
            });
            let right = (label.score - allowed[0].score).abs() <= tolerance
                && (label.score - expected[usize::from(label.class_id)]).abs() <= tolerance
                && allowed.iter().any(|allowed| allowed.keep == label.keep);
            assert!(right, "{name}: row {row} has {label:?}, not {:?}", allowed[0]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use frnet_core::{Info, Result};

    use super::*;
    use crate::seeded_network;

    /// Changes what a frame's wishes are taken to be, given those of the frame behind it.
    type Slip = fn(&mut Want, Option<&Want>);
    type Damage = fn(&Want, &mut Output);

    struct Faulty<'a>(&'a Network, VecDeque<Want>, Slip, Damage);

    impl Backend for Faulty<'_> {
        fn info(&self) -> Info {
            Info::new("faulty").with_depth(2)
        }

        fn submit(&mut self, _: &Plan, want: &Want) -> Result<()> {
            self.1.push_back(want.clone());
            Ok(())
        }

        fn collect(&mut self, plan: &Plan, out: &mut Output) -> Result<()> {
            let mut want = self.1.pop_front().unwrap();
            self.2(&mut want, self.1.front());
            out.set_from(reference::probabilities(self.0, plan), self.0.classes(), &want);
            self.3(&want, out);
            Ok(())
        }
    }

    #[test]
    fn the_suite_catches_what_only_a_stream_would_meet() {
        let network = seeded_network(Grid::new(4, 8), 4, &[1], 5, 1);
        let passes = |slip: Slip, damage: Damage| {
            let mut backend = Faulty(&network, VecDeque::new(), slip, damage);
            catch_unwind(AssertUnwindSafe(|| check_conformance(&network, &mut backend, 1e-5)))
                .is_ok()
        };
        assert!(passes(|_, _| (), |_, _| ()));
        let newest_filter: Slip =
            |want, next| want.filter = next.map_or(want.filter.clone(), |next| next.filter.clone());
        assert!(!passes(newest_filter, |_, _| ()));
        assert!(!passes(|want, _| want.entropy &= want.probabilities, |_, _| ()));
        assert!(!passes(
            |_, _| (),
            |_, out| out.entropy.iter_mut().for_each(|value| *value *= 1.01)
        ));
        let score_for_sum: Damage = |_, out| {
            let pairs = out.group_probability.iter_mut().zip(&out.labels);
            pairs.for_each(|(sum, label)| *sum = label.score);
        };
        assert!(!passes(|_, _| (), score_for_sum));
        let first_rows_for_first_points: Damage = |want, out| {
            let wanted = want.first_points.unwrap_or(out.labels.len());
            out.labels[wanted..].fill(Label::default());
        };
        assert!(!passes(|_, _| (), first_rows_for_first_points));
    }
}
