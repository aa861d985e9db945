//! How a stream settles on a placement, keeps to it, and notices when it no longer holds.

use frnet_core::{Cloud, Evidence, Point, Preprocessor, Result, Segmentation, TransformBuffer};

use crate::placement::{misplacement, moved, pitched, street};
use crate::support::{ByIntensity, link, parameters};

const SECOND: i64 = 1_000_000_000;

struct Sensor {
    preprocessor: Preprocessor,
    tf: TransformBuffer,
    frame: &'static str,
    stamp_ns: i64,
}

impl Sensor {
    fn in_frame(frame: &'static str) -> Self {
        let preprocessor = Preprocessor::new(parameters(&[]).unwrap().settings().unwrap());
        Self { preprocessor, tf: TransformBuffer::default(), frame, stamp_ns: 0 }
    }

    /// Sweeps come a second apart, so each is checked.
    fn next(&mut self, points: &[Point]) -> Result<Segmentation> {
        self.stamp_ns += SECOND;
        let placement = self.preprocessor.place(&self.tf, self.frame, self.stamp_ns).unwrap();
        let mut sweep = self.preprocessor.prepare(&Cloud::from_points(points), placement)?;
        let mut backend = ByIntensity::default();
        sweep.start(&mut backend)?;
        sweep.finish(&mut backend)
    }
}

#[test]
fn a_stream_keeps_its_first_placement_through_odd_sweeps() {
    let mut sensor = Sensor::in_frame("side");
    let first = sensor.next(&pitched(1, 30.0)).unwrap().placement().clone();
    assert!(first.levelled);
    let (other_street, on_a_ramp) = (pitched(2, 30.0), pitched(1, 40.0));
    let few = &other_street[..300];
    for points in [&other_street, few, &other_street, &on_a_ramp, &on_a_ramp, few, &other_street] {
        let result = sensor.next(points).unwrap();
        assert_eq!((result.placement(), result.pose_warning()), (&first, None));
    }
}

#[test]
fn after_ten_objections_a_stream_warns_and_settles_again() {
    let mut sensor = Sensor::in_frame("lidar");
    assert!(!sensor.next(&pitched(1, 0.0)).unwrap().placement().levelled);
    let knocked = pitched(1, 25.0);
    let mut next = || {
        let result = sensor.next(&knocked).unwrap();
        (result.placement().levelled, result.pose_warning().is_some())
    };
    let states = Vec::from_iter((0..26).map(|_| next()));
    // The first is not checked, and each check's result comes with the sweep after it.
    assert_eq!(states[..11], [(false, false); 11]);
    assert_eq!(states[11..23], [(true, true); 12]);
    assert_eq!(states[23..], [(true, false); 3]);
}

#[test]
fn small_sweeps_are_checked_every_third_second() {
    let small = |degrees| Vec::from_iter(pitched(1, degrees).into_iter().step_by(7));
    let mut sensor = Sensor::in_frame("lidar");
    sensor.next(&small(0.0)).unwrap();
    let knocked = small(25.0);
    let first = (0..40).position(|_| sensor.next(&knocked).unwrap().placement().levelled);
    assert_eq!(first, Some(33));
}

#[test]
fn a_sensor_is_followed_through_a_world_with_or_without_tf() {
    let points = street(1);
    for (frame, has_tf) in [("map", true), ("map", false), ("slam", false)] {
        let mut sensor = Sensor::in_frame(frame);
        for step in 1..7 {
            let x = 2.0 * step as f64;
            if has_tf {
                sensor.tf.insert(&link("base_link", "lidar", None, [0.0, 0.0, 2.0], 0.0)).unwrap();
                sensor
                    .tf
                    .insert(&link("map", "base_link", Some(step * SECOND), [x, 0.0, 0.0], 0.0))
                    .unwrap();
            }
            let result = sensor.next(&moved(&points, &format!("{x},0,2,0,0,0"))).unwrap();
            assert!(misplacement(&result, &points) < 0.02, "{frame}: {}", result.placement());
            assert_eq!(result.placement().origin_from == Evidence::Tf, has_tf);
        }
    }
}

#[test]
fn tf_that_comes_late_replaces_the_fit() {
    let points = street(1);
    let in_base = moved(&points, "1,0,2,0,0,1");
    let mut sensor = Sensor::in_frame("base_link");
    for _ in 0..4 {
        assert_eq!(sensor.next(&in_base).unwrap().placement().origin_from, Evidence::Rings);
    }
    sensor.tf.insert(&link("base_link", "lidar", None, [1.0, 0.0, 2.0], 1.0)).unwrap();
    sensor.next(&in_base).unwrap();
    let result = sensor.next(&in_base).unwrap();
    assert!(misplacement(&result, &points) < 1e-3 && result.pose_warning().is_none());
}

#[test]
fn looking_ahead_places_even_a_first_sweep_that_shows_nothing() {
    let points = street(1);
    let in_base = moved(&points, "1,0,2,0,0,0");
    let mut preprocessor = Preprocessor::new(parameters(&[]).unwrap().settings().unwrap());
    for sweep in [&in_base[..500], &in_base] {
        assert!(preprocessor.look_ahead(&Cloud::from_points(sweep), None));
    }
    preprocessor.settle();
    let first = preprocessor.prepare(&Cloud::from_points(&in_base[..500]), None).unwrap();
    assert!((first.scan().points()[0][2] - points[0][2]).abs() < 0.01, "{}", first.placement());
}

#[test]
fn sweeps_that_never_agree_are_refused() {
    let mut sensor = Sensor::in_frame("lidar");
    let tilts = [10.0, 18.0, 26.0, 34.0, 42.0, 50.0].map(|degrees| pitched(1, degrees));
    let outcomes = Vec::from_iter(tilts.iter().cycle().take(11).map(|points| sensor.next(points)));
    assert!(outcomes[..10].iter().all(Result::is_ok));
    assert!(
        outcomes[10]
            .as_ref()
            .is_err_and(|why| why.to_string().contains("no three of the last ten"))
    );
}

#[test]
fn a_first_sweep_with_blank_intensity_settles_nothing() {
    let points = street(1);
    let lit = |light: &dyn Fn(f32) -> f32| {
        Vec::from_iter(points.iter().map(|&[x, y, z, i]| [x, y, z, light(i)]))
    };
    for blank in [0.0, f32::NAN] {
        let mut sensor = Sensor::in_frame("lidar");
        sensor.next(&lit(&|_| blank)).unwrap();
        let result = sensor.next(&lit(&|i| 256.0 * i)).unwrap();
        assert!(result.scan().points()[..points.len()] == points, "{}", result.placement());
        for _ in 0..2 {
            sensor.next(&lit(&|i| 256.0 * i)).unwrap();
        }
        assert_eq!(sensor.next(&lit(&|_| blank)).unwrap().scan().unusable_points(), 0);
    }
}

#[test]
fn a_vehicle_that_waits_in_an_odometry_frame_is_followed_as_it_leaves() {
    let points = street(1);
    for frame in ["odom_combined", "odom_lidar", "lio_world"] {
        let mut sensor = Sensor::in_frame(frame);
        for x in [0, 0, 0, 3] {
            let result = sensor.next(&moved(&points, &format!("{x},0,0,0,0,0"))).unwrap();
            assert!(misplacement(&result, &points) < 0.02, "{frame}: {}", result.placement());
        }
    }
}
