use frnet_core::testing::{check_conformance, plan_in_pixels, seeded_network, seeded_plan};
use frnet_core::{Backend, Grid};
use pulp::Arch;

use crate::CpuBackend;
use crate::simd::{Vector, with_simd};

/// Every instruction set that this machine has.
fn instruction_sets() -> Vec<Arch> {
    let mut sets = vec![Arch::Scalar, Arch::new()];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
    sets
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
            let pool = crate::ThreadPool::new(2).unwrap();
            let mut backend = CpuBackend::with_arch(arch, &network, pool).unwrap();
            check_conformance(&network, &mut backend, 1e-4);
        }
    }
}

#[test]
fn results_depend_on_neither_the_threads_nor_the_frame_before() {
    let grid = Grid::new(32, 256);
    let network = seeded_network(grid, 16, &[1, 1, 1, 1], 27, 1);
    let plan = seeded_plan(grid, 9000, 150, 2);
    let expected = CpuBackend::new(&network, 1).unwrap().probabilities(&plan).unwrap();
    for threads in [1, 2, 5] {
        let mut backend = CpuBackend::new(&network, threads).unwrap();
        backend.probabilities(&seeded_plan(grid, 20_000, 8000, 3)).unwrap();
        assert!(backend.probabilities(&plan).unwrap() == expected, "{threads} threads");
    }
}

#[test]
fn empty_tiles_cost_less() {
    let grid = Grid::new(32, 64);
    let mut backend = CpuBackend::new(&seeded_network(grid, 16, &[1, 1], 27, 1), 1).unwrap();
    let mut neck_work = |pixels: &[u32]| {
        backend.probabilities(&plan_in_pixels(grid, pixels, 1)).unwrap();
        backend.costs().iter().find(|cost| cost.name == "pixel neck").unwrap().multiply_adds
    };
    let every: Vec<u32> = (0..grid.pixels() as u32).collect();
    assert_eq!(neck_work(&every), 128 * neck_work(&[65]));
}

#[test]
fn frames_that_do_not_fit_are_refused() {
    let grid = Grid::new(8, 8);
    let mut backend = CpuBackend::new(&seeded_network(grid, 8, &[1], 4, 1), 1).unwrap();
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
