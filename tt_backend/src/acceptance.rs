//! The test that a card's owner runs once: is it right, does it stay right, and how fast is it?

use std::fmt;
use std::time::Instant;

use frnet_core::{ClassFilter, Plan};
use frnet_network::Network;
use half::bf16;
use serde::Serialize;
use tt_metal_sys::Machine;

use crate::answer::Answer;
use crate::backend::Device;
use crate::card::{self, Card};
use crate::device_plan::{CoreGrid, Family, Sample};
use crate::emulator::Emulator;
use crate::frame::{DeviceFrame, Wanted};
use crate::graph::Graph;
use crate::lowering::Target;
use crate::planner::cost::{self, constants::CYCLES_PER_MS};
use crate::planner::{self, Workload};
use crate::{Error, Options};

/// What a device that passed has done. It prints as text, and serialises for `frnet doctor --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Acceptance {
    machine: &'static str,
    cores: CoreGrid,
    programs: usize,
    points: usize,
    compared_bytes: usize,
    replays: usize,
    /// On the host's clock, with transfers.
    ms_per_replay: f64,
    families: [FamilyTime; 4],
}

/// Each family of kernels, and its folder in `kernels/p150/`.
const FAMILIES: [(Family, &str); 4] = [
    (Family::PointChain, "point_chain"),
    (Family::SegmentMaximum, "segment_maximum"),
    (Family::Convolution, "convolution"),
    (Family::Resize, "resize"),
];

#[derive(Clone, Debug, Default, Serialize)]
struct FamilyTime {
    family: &'static str,
    programs: usize,
    estimated_ms: f64,
    /// The sum of each program's slowest core.
    measured_ms: f64,
}

impl Acceptance {
    /// Requires the emulator's bytes for the first sweep. Then it replays all three in turn, and
    /// requires that each always gives the same. Uploads alternate between two buffers, so with
    /// three sweeps a lost or late one shows.
    pub fn run(
        network: &Network,
        sweeps: [&Plan; 3],
        replays: usize,
        options: &Options,
    ) -> frnet_core::Result<Self> {
        crate::refuse_mock()?;
        if sweeps.iter().any(|sweep| sweep.grid() != network.grid || sweep.points().is_empty()) {
            let text = "the acceptance test needs three sweeps with points, on the model's grid";
            return Err(frnet_core::Error::Cloud(text.into()));
        }
        let graph = planner::graph(network, options)?;
        let target = Target { profiling: true, ..Target::new(options)? };
        let recipe = options.recipe.as_deref();
        let plan_for = |cores| planner::plan(&graph, &Target { cores, ..target }, recipe);
        let mut card = Card::open(&graph, &Options { profile: None, ..options.clone() }, plan_for)?;
        Self::examine(&mut card, &graph, sweeps, replays)
    }

    fn examine(
        device: &mut dyn Device,
        graph: &Graph,
        sweeps: [&Plan; 3],
        replays: usize,
    ) -> frnet_core::Result<Self> {
        let plan = device.plan().clone();
        let labels = Wanted::labels(&ClassFilter { classes: vec![0], threshold: 0.05 });
        let frame_of = |sweep: &Plan, wanted| {
            // As if the last quarter were interpolated, and in no output.
            let wanted = Wanted { first_points: Some(sweep.points().len() * 3 / 4), ..wanted };
            let mut frame = DeviceFrame::default();
            frame.rebuild(&plan, sweep, wanted).map(|()| frame)
        };

        let checked = frame_of(sweeps[0], Wanted { probabilities: true, ..labels })?;
        let mut found = Answer::default();
        device.submit(&checked)?;
        device.collect(&mut found)?;
        let costs = cost::estimate(&plan, &Workload::new(&plan, &checked.tables));
        let samples = device.samples()?;
        let families = FAMILIES.map(|(family, name)| {
            let mut time = FamilyTime { family: name, ..FamilyTime::default() };
            let programs = plan.programs.iter().zip(costs.iter().zip(&samples));
            for (_, (cost, cores)) in programs.filter(|(program, _)| program.family == family) {
                let slowest = cores.iter().map(Sample::cycles).fold(0, u32::max);
                time.programs += 1;
                time.estimated_ms += cost.cycles / CYCLES_PER_MS;
                time.measured_ms += f64::from(slowest) / CYCLES_PER_MS;
            }
            time
        });
        log::info!("emulating that frame on the host, which takes minutes at full size");
        let expected = Emulator::new(graph, plan.clone()).run(&checked);
        let what = "the probabilities differ from the emulator's";
        require_same(&found.probabilities, &expected.probabilities, what)?;
        require_same(&found.results, &expected.results, "the labels differ from the emulator's")?;

        log::info!("replaying {replays} frames");
        let frames = [
            frame_of(sweeps[1], labels)?,
            frame_of(sweeps[2], labels)?,
            frame_of(sweeps[0], labels)?,
        ];
        let clock = Instant::now();
        replay_in_turn(device, &frames, &expected.results, replays)?;
        Ok(Self {
            machine: Machine::current().name(),
            cores: plan.cores,
            programs: plan.programs.len(),
            points: sweeps[0].points().len(),
            compared_bytes: size_of::<bf16>() * (found.results.len() + found.probabilities.len()),
            replays,
            ms_per_replay: clock.elapsed().as_secs_f64() * 1e3 / replays.max(1) as f64,
            families,
        })
    }
}

/// Keeps the device's queue full. `last_results` are those of the last frame; the others' are
/// whatever they give the first time.
fn replay_in_turn(
    device: &mut dyn Device,
    frames: &[DeviceFrame; 3],
    last_results: &[bf16],
    replays: usize,
) -> Result<(), Error> {
    let mut known = [None, None, Some(last_results.to_vec())];
    let mut answer = Answer::default();
    let mut submitted = 0;
    for replay in 0..replays {
        while submitted < replays.min(replay + card::DEPTH) {
            device.submit(&frames[submitted % frames.len()])?;
            submitted += 1;
        }
        device.collect(&mut answer)?;
        let number = replay + 1;
        let frame = replay % frames.len();
        if let Some(expected) = &known[frame] {
            let what =
                format!("replay {number} of {replays} differs from the same frame's first run");
            require_same(&answer.results, expected, &what)?;
            continue;
        }
        let is_repeated =
            |other: &Vec<bf16>| other.iter().zip(&answer.results).all(|(a, b)| same(a, b));
        if known.iter().flatten().any(is_repeated) {
            return Err(failure(format!("replay {number} gave the labels of an earlier frame")));
        }
        known[frame] = Some(answer.results.clone());
    }
    Ok(())
}

fn same(a: &bf16, b: &bf16) -> bool {
    a.to_bits() == b.to_bits()
}

fn require_same(found: &[bf16], expected: &[bf16], what: &str) -> Result<(), Error> {
    if found.len() != expected.len() {
        return Err(failure(format!("{what}: {} values, not {}", found.len(), expected.len())));
    }
    let mut wrong = (0..found.len()).filter(|&at| !same(&found[at], &expected[at]));
    let Some(first) = wrong.next() else { return Ok(()) };
    Err(failure(format!(
        "{what} in {} of {} values, first at {first} ({:#06x}, not {:#06x})",
        1 + wrong.count(),
        found.len(),
        found[first].to_bits(),
        expected[first].to_bits()
    )))
}

fn failure(what: String) -> Error {
    Error::Network(frnet_core::Error::Backend(format!(
        "{what}; do not use this card's labels. Reset it with `tt-smi -r` and try again, and if \
         that fails, report it with the output of `frnet doctor --card --json`"
    )))
}

impl fmt::Display for Acceptance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { machine, cores, programs, points, compared_bytes, replays, .. } = self;
        writeln!(
            f,
            "{programs} programs on {cores} cores of a {machine} gave the emulator's \
             {compared_bytes} bytes for {points} points, and {replays} pipelined replays were \
             identical, at {:.1} ms each.\n",
            self.ms_per_replay
        )?;
        writeln!(
            f,
            "{:<18}{:>9}{:>14}{:>13}",
            "family", "programs", "estimated ms", "measured ms"
        )?;
        for FamilyTime { family, programs, estimated_ms, measured_ms } in &self.families {
            writeln!(f, "{family:<18}{programs:>9}{estimated_ms:>14.2}{measured_ms:>13.2}")?;
        }
        if *machine == Machine::Card.name() {
            write!(f, "Measured times are the cores' cycles, without the gaps between programs.")
        } else {
            write!(f, "A simulator's cycles are not a card's, so these times say nothing of speed.")
        }
    }
}

#[cfg(test)]
mod tests {
    use frnet_core::testing::seeded_plan;

    use super::*;
    use crate::device_plan::DevicePlan;
    use crate::tests::Case;

    /// The emulator, whose answers pass through `tamper` with their number.
    struct Tampered<F> {
        emulated: Emulator,
        collected: usize,
        most_in_flight: usize,
        submitted: usize,
        tamper: F,
    }

    impl<F: FnMut(usize, &mut Answer) + Send> Device for Tampered<F> {
        fn plan(&self) -> &DevicePlan {
            self.emulated.plan()
        }

        fn submit(&mut self, frame: &DeviceFrame) -> Result<(), Error> {
            self.submitted += 1;
            self.most_in_flight = self.most_in_flight.max(self.submitted - self.collected);
            self.emulated.submit(frame)
        }

        fn collect(&mut self, answer: &mut Answer) -> Result<(), Error> {
            self.emulated.collect(answer)?;
            (self.tamper)(self.collected, answer);
            self.collected += 1;
            Ok(())
        }

        /// One microsecond a program.
        fn samples(&mut self) -> Result<Vec<Vec<Sample>>, Error> {
            let sample = Sample { writer_end: 1350, ..Sample::default() };
            Ok(vec![vec![Sample::default(), sample]; self.plan().programs.len()])
        }
    }

    fn examine(tamper: impl FnMut(usize, &mut Answer) + Send) -> Result<Acceptance, String> {
        let case = Case::tiny();
        let emulated = Emulator::new(&case.graph, case.plan(&case.plain()));
        let mut device =
            Tampered { emulated, collected: 0, most_in_flight: 0, submitted: 0, tamper };
        let sweeps = [1, 2, 3].map(|seed| seeded_plan(case.network.grid, 50, 9, seed));
        let passed = Acceptance::examine(&mut device, &case.graph, sweeps.each_ref(), 6);
        let acceptance = passed.map_err(|error| error.to_string())?;
        assert_eq!((device.collected, device.most_in_flight), (7, 2));
        Ok(acceptance)
    }

    fn flip(value: &mut bf16) {
        *value = bf16::from_bits(value.to_bits() ^ 1);
    }

    #[test]
    fn a_right_device_passes_with_times_for_every_family() {
        let Acceptance { families, programs, .. } = examine(|_, _| {}).unwrap();
        assert_eq!(families.len(), 4);
        assert_eq!(families.iter().map(|family| family.programs).sum::<usize>(), programs);
        for family in families {
            assert!(family.estimated_ms > 0.0);
            assert!((family.measured_ms - 0.001 * family.programs as f64).abs() < 1e-9);
        }
    }

    #[test]
    fn one_flipped_bit_in_any_frame_fails() {
        for flipped in 0..=6 {
            let tamper = |frame, answer: &mut Answer| {
                if frame == flipped {
                    flip(&mut answer.results[77]);
                }
            };
            let failure = examine(tamper).unwrap_err();
            assert!(failure.contains("in 1 of 256 values, first at 77"), "{failure}");
        }
        let in_probabilities =
            |_, answer: &mut Answer| answer.probabilities.last_mut().map_or((), flip);
        assert!(examine(in_probabilities).unwrap_err().contains("probabilities differ"));
    }

    /// A lag of two is what a lost upload gives, and it may set in at any time.
    #[test]
    fn a_device_that_answers_with_an_earlier_frame_fails() {
        for (lag, from) in [(1, 1), (1, 4), (2, 2), (2, 5)] {
            let mut answers = Vec::new();
            let stale = |frame: usize, answer: &mut Answer| {
                answers.push(answer.clone());
                if frame >= from {
                    *answer = answers[frame - lag].clone();
                }
            };
            let failure = examine(stale).unwrap_err();
            assert!(failure.starts_with(&format!("replay {from} ")), "{failure}");
        }
    }
}
