use std::collections::BTreeSet;

use frnet_models::{Lidar, Sweep, street_sweep};

fn coarse(lidar: Lidar, seed: u64) -> Sweep {
    street_sweep(&lidar.with_azimuth_steps(120), seed)
}

#[test]
fn a_seed_stands_for_one_street() {
    assert_eq!(coarse(Lidar::ot128(), 3), coarse(Lidar::ot128(), 3));
    assert_ne!(coarse(Lidar::ot128(), 3), coarse(Lidar::ot128(), 4));
}

#[test]
fn random_sensors_see_every_class_with_finite_values() {
    let (mut classes, mut has_intensity) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..40 {
        let sweep = coarse(Lidar::random(seed), seed);
        assert!(sweep.points.len() > 500, "seed {seed} gave {} points", sweep.points.len());
        assert_eq!(sweep.points.len(), sweep.labels.len());
        assert!(sweep.points.as_flattened().iter().all(|value| value.is_finite()), "seed {seed}");
        has_intensity.insert(sweep.points.iter().any(|point| point[3] > 0.0));
        classes.extend(sweep.labels);
    }
    assert_eq!(classes, BTreeSet::from([0, 1, 2, 3, 4, 5, 6, 9, 15, 16, 17]));
    assert_eq!(has_intensity, BTreeSet::from([false, true]));
}

#[test]
fn a_limit_on_beams_thins_only_the_sensors_that_have_more() {
    let counts = |most_beams| {
        let count = |seed| coarse(Lidar::random_within(seed, most_beams), seed).points.len();
        Vec::from_iter((0..12).map(count))
    };
    assert!(counts(32).iter().all(|&count| count <= 32 * 120));
    assert!(counts(32).iter().any(|&count| count > 16 * 120));
    assert!(counts(128).iter().any(|&count| count > 32 * 120));
}

#[test]
fn presets_span_their_field_of_view_from_two_metres_above_the_road() {
    for (lidar, bottom, top) in [(Lidar::ot128(), -25.0, 15.0), (Lidar::qt128(), -52.6, 52.6)] {
        let sweep = coarse(lidar, 1);
        let (mut lowest, mut nearby_road) = (f32::MAX, 0);
        for (&[x, y, z, _], &label) in sweep.points.iter().zip(&sweep.labels) {
            let elevation = z.atan2(x.hypot(y)).to_degrees();
            assert!((bottom..top).contains(&elevation), "{elevation}");
            lowest = lowest.min(elevation);
            if label == 0 && x.hypot(y) < 5.0 {
                assert!((z + 2.0).abs() < 0.3, "the road is at {z}");
                nearby_road += 1;
            }
        }
        assert!(lowest < bottom + 0.5 && nearby_road > 100);
    }
}
