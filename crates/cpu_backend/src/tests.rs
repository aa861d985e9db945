use std::mem::discriminant;

use frnet_core::testing::{plan_in_pixels, seeded_plan};
use frnet_core::{Backend, ClassFilter, Grid, Label, Output, Plan, Result, Want};
use frnet_network::conformance::check_conformance;
use frnet_network::seeded_network;
use frnet_network::{Network, reference};
use pulp::Arch;

use crate::matrix::{Arithmetic, IntegerUnit};
use crate::simd::{Vector, with_simd};
use crate::{CpuBackend, ThreadPool};

/// Every instruction set that a machine like this one can choose. Every aarch64 CPU has NEON.
fn instruction_sets() -> Vec<Arch> {
    let sets = [
        Some(Arch::new()),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().map(Arch::V3),
        #[cfg(not(target_arch = "aarch64"))]
        Some(Arch::Scalar),
    ];
    sets.into_iter().flatten().collect()
}

fn open(arithmetic: Arithmetic, network: &Network, threads: usize) -> CpuBackend {
    CpuBackend::with_arithmetic(arithmetic, network, ThreadPool::new(threads).unwrap()).unwrap()
}

impl CpuBackend {
    fn run(&mut self, plan: &Plan, want: &Want) -> Result<Output> {
        <dyn Backend>::run(self, plan, want)
    }

    fn probabilities(&mut self, plan: &Plan) -> Result<Vec<f32>> {
        Ok(self.run(plan, &Want::probabilities())?.probabilities)
    }
}

/// The default precision, and integers whether or not they are faster here.
fn precisions() -> [Arithmetic; 2] {
    [Arithmetic::float(Arch::new()), Arithmetic::integer(IntegerUnit::available()[0])]
}

fn work(backend: &CpuBackend, family: &str) -> u64 {
    backend.costs().iter().find(|cost| cost.name == family).unwrap().multiply_adds
}

fn on_threads(network: &Network, threads: usize) -> Result<CpuBackend> {
    CpuBackend::on_pool(network, &ThreadPool::new(threads)?)
}

#[test]
fn every_instruction_set_matches_the_reference() {
    // Widths that fill every panel shape or need padding, and grids that cut tiles short.
    let cases = [
        (Grid::new(16, 40), 16, vec![3, 4, 6, 3], 27),
        (Grid::new(8, 24), 56, vec![1, 1, 1, 1], 27),
        (Grid::new(6, 250), 6, vec![2, 1], 3),
        (Grid::new(5, 7), 20, vec![1], 40),
    ];
    for (seed, (grid, width, blocks, classes)) in (1..).zip(cases) {
        let network = seeded_network(grid, width, &blocks, classes, seed);
        for arch in instruction_sets() {
            check_conformance(&network, &mut open(Arithmetic::float(arch), &network, 2), 1e-4);
        }
    }
}

#[test]
fn every_integer_unit_is_close_to_the_reference() {
    // This width makes every layer but the first and the last an integer one, with padding.
    let network = seeded_network(Grid::new(6, 12), 72, &[1, 1], 27, 1);
    let plan = seeded_plan(network.grid, 50, 20, 1);
    let in_fp32 = on_threads(&network, 1).unwrap().probabilities(&plan).unwrap();
    let is_chosen = |unit: &IntegerUnit| {
        instruction_sets().iter().any(|arch| discriminant(arch) == discriminant(&unit.arch))
    };
    for unit in IntegerUnit::available().into_iter().filter(is_chosen) {
        let mut backend = open(Arithmetic::integer(unit), &network, 2);
        check_conformance(&network, &mut backend, 3e-3);
        assert!(backend.probabilities(&plan).unwrap() != in_fp32, "{} ran fp32", unit.name);
    }
}

#[test]
fn results_depend_on_neither_the_threads_nor_the_frame_before() {
    let [float, integer] = precisions();
    let cases = [
        (float, Grid::new(32, 256), 16, 9000),
        (float, Grid::new(8, 48), 48, 300),
        (integer, Grid::new(16, 48), 48, 500),
    ];
    for (arithmetic, grid, width, points) in cases {
        let network = seeded_network(grid, width, &[1, 1, 1, 1], 27, 1);
        let plan = seeded_plan(grid, points, points / 60, 2);
        let expected = open(arithmetic, &network, 1).probabilities(&plan).unwrap();
        for threads in [1, 2, 5] {
            let mut backend = open(arithmetic, &network, threads);
            backend.probabilities(&seeded_plan(grid, 2 * points, points, 3)).unwrap();
            assert!(backend.probabilities(&plan).unwrap() == expected, "{threads} threads");
        }
    }
}

#[test]
fn the_background_stands_in_far_from_the_points() {
    // Longer than a background's grid along either side, with tiles that are cut short. The deepest
    // has more layers at full resolution than have a background.
    for (rows, columns, depth) in [(46, 58, 1), (4, 122, 3), (122, 4, 6)] {
        let grid = Grid::new(rows, columns);
        let network = seeded_network(grid, 4, &[depth, 1], 5, 1);
        let mut backend = on_threads(&network, 2).unwrap();
        let every: Vec<u32> = (0..grid.pixels() as u32).collect();
        backend.probabilities(&plan_in_pixels(grid, &every, 1)).unwrap();
        let whole_work = work(&backend, "stem");
        for seed in 1..=3 {
            let plan = seeded_plan(grid, 6, seed as usize, seed);
            let found = backend.probabilities(&plan).unwrap();
            for (found, expected) in found.iter().zip(reference::probabilities(&network, &plan)) {
                assert!((found - expected).abs() < 1e-5, "{grid}: {found}, not {expected}");
            }
            assert!(2 * work(&backend, "stem") < whole_work);
        }
    }
}

#[test]
fn unwanted_points_cost_less_and_change_no_other_result() {
    let grid = Grid::new(8, 16);
    let network = seeded_network(grid, 48, &[1, 1], 27, 1);
    let plan = seeded_plan(grid, 700, 40, 1);
    let filter = ClassFilter { classes: vec![0, 3], threshold: 0.05 };
    for arithmetic in precisions() {
        let mut backend = open(arithmetic, &network, 2);
        let mut run = |first_points, probabilities| {
            let want = Want {
                filter: filter.clone(),
                probabilities,
                entropy: true,
                first_points,
                ..Want::default()
            };
            let Output { labels, probabilities: all, entropy, .. } =
                backend.run(&plan, &want).unwrap();
            let values = if probabilities { all } else { entropy };
            let per_row = values.len() / labels.len();
            let of_row = |&row: &u32| {
                (labels[row as usize], values[row as usize * per_row..][..per_row].to_vec())
            };
            let first: Vec<_> = plan.rows()[..300].iter().map(of_row).collect();
            (first, work(&backend, "point neck and head"))
        };
        for probabilities in [false, true] {
            let (expected, whole_work) = run(None, probabilities);
            let (found, less_work) = run(Some(300), probabilities);
            assert!(found == expected && 2 * less_work < whole_work);
        }
    }
}

#[test]
fn labels_follow_from_the_probabilities_in_a_tie_too() {
    let grid = Grid::new(4, 8);
    let mut network = seeded_network(grid, 8, &[1], 40, 1);
    let plan = seeded_plan(grid, 200, 20, 1);
    // Classes 3, 19, 20 and 39 are equal, and the most probable.
    for row in network.classify.weights.chunks_mut(40) {
        [3, 19, 20, 39].into_iter().for_each(|class| row[class] = 0.0);
    }
    [3, 19, 20, 39].into_iter().for_each(|class| network.classify.bias[class] = 2.5);
    let filter = ClassFilter { classes: vec![19], threshold: 0.1 };
    for arch in instruction_sets() {
        let mut backend = open(Arithmetic::float(arch), &network, 1);
        let want = Want { filter: filter.clone(), ..Want::default() };
        let labels = backend.run(&plan, &want).unwrap().labels;
        let probabilities = backend.probabilities(&plan).unwrap();
        let expected: Vec<_> =
            probabilities.chunks(40).map(|row| Label::decide(row, &filter)).collect();
        assert_eq!(labels, expected);
        assert!(labels.iter().any(|label| label.class_id == 3));
    }
}

#[test]
fn empty_tiles_cost_less() {
    let grid = Grid::new(32, 64);
    let mut backend = on_threads(&seeded_network(grid, 16, &[1, 1], 27, 1), 1).unwrap();
    let mut neck_work = |pixels: &[u32]| {
        backend.probabilities(&plan_in_pixels(grid, pixels, 1)).unwrap();
        work(&backend, "pixel neck")
    };
    let every: Vec<u32> = (0..grid.pixels() as u32).collect();
    assert_eq!(neck_work(&every), 128 * neck_work(&[65]));
}

#[test]
fn frames_that_do_not_fit_are_refused() {
    let grid = Grid::new(8, 8);
    let mut backend = on_threads(&seeded_network(grid, 8, &[1], 4, 1), 1).unwrap();
    let error = backend.probabilities(&seeded_plan(Grid::new(8, 16), 5, 5, 1)).unwrap_err();
    assert_eq!(error.to_string(), "the sensor's grid is 8 x 16, the model's 8 x 8");
    backend.max_points = 4;
    let error = backend.probabilities(&seeded_plan(grid, 5, 5, 1)).unwrap_err();
    assert!(error.to_string().contains("has 5 points, and the CPU backend takes 4"), "{error}");
}

#[test]
fn the_exponential_is_accurate_and_keeps_nan() {
    for arch in instruction_sets() {
        let exp = |x: f32| {
            with_simd!(arch, |simd| {
                bytemuck::cast_slice::<_, f32>(&[Vector::splat(simd, x).exp().1])[0]
            })
        };
        for x in (-8000..=8000).map(|step| step as f32 / 100.0) {
            let error = f64::from(exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 3.0 * f64::from(f32::EPSILON), "{arch:?} at {x}: {error}");
        }
        assert!(exp(f32::NEG_INFINITY) < 1e-34 && exp(f32::INFINITY) > 1e34);
        assert!(matches!(arch, Arch::Scalar) || exp(f32::NAN).is_nan());
    }
}
