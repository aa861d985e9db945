//! The warnings about input that is placed rightly.

use std::cell::RefCell;

use frnet_core::{Cloud, Parameters, Point, Preprocessor};
use frnet_models::{Lidar, street_sweep};

thread_local!(static WARNINGS: RefCell<Vec<String>> = RefCell::default());

struct Recorder;

impl log::Log for Recorder {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        WARNINGS.with_borrow_mut(|all| all.push(record.args().to_string()));
    }

    fn flush(&self) {}
}

/// Those of two sweeps, since each is given once.
fn hints(points: &[Point]) -> Vec<String> {
    let mut preprocessor = Preprocessor::new(Parameters::default().settings().unwrap());
    for _ in 0..2 {
        preprocessor.prepare(&Cloud::from_points(points), None).unwrap();
    }
    WARNINGS.take()
}

#[test]
fn each_suspicious_input_is_named_and_ordinary_input_never() {
    log::set_logger(&Recorder).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let street = |lidar: Lidar| street_sweep(&lidar.with_azimuth_steps(200), 1).points;
    let points = street(Lidar::ot128());
    assert_eq!(hints(&points), [""; 0]);
    for (points, words) in [
        (street(Lidar::qt128()), "outside the model's field of view"),
        ([&points[..], &[[4300.0, 0.0, 0.0, 1.0]]].concat(), "1 point(s) over 1000 m"),
        (points.iter().map(|&[x, y, z, _]| [x, y, z, 0.0]).collect(), "no intensity"),
        (points.iter().step_by(40).map(|&[x, y, z, i]| [x, y, z, i / 255.0]).collect(), "to 255"),
    ] {
        assert!(matches!(&hints(&points)[..], [hint] if hint.contains(words)), "{words}");
    }
}
