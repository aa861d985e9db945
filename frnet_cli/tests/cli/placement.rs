//! The command puts clouds right with no option, and says what it did.

use frnet_core::{Cloud, Point};
use frnet_io::Provenance;
use frnet_models::{Lidar, street_sweep};
use serde_json::Value;

use crate::support::Scratch;

/// Thinned at random to 2,400 points, and rounded to millimetres as a text file would be.
fn thinned_sweep() -> Vec<Point> {
    let mut points = street_sweep(&Lidar::ot128().with_azimuth_steps(300), 1).points;
    fastrand::Rng::with_seed(1).shuffle(&mut points);
    points[..2400]
        .iter()
        .map(|point| point.map(|value| (value * 1000.0).round() / 1000.0))
        .collect()
}

fn changed(points: &[Point], change: impl Fn(Point) -> Point) -> Vec<Point> {
    points.iter().copied().map(change).collect()
}

fn write_text(scratch: &Scratch, name: &str, heading: &str, points: &[Point]) {
    let rows = points.iter().map(|[x, y, z, intensity]| format!("{x} {y} {z} {intensity}\n"));
    scratch.write(name, format!("{heading}\n{}", String::from_iter(rows)));
}

fn labels(scratch: &Scratch, name: &str) -> Vec<u8> {
    scratch.segment(&format!("{name} -o {name}.pcd")).succeeds();
    scratch.cloud(&format!("{name}.pcd")).class_ids().unwrap()
}

#[test]
fn other_units_and_intensity_scales_give_the_clean_sweeps_labels() {
    let scratch = Scratch::new();
    let mut clean = thinned_sweep();
    clean.iter_mut().step_by(200).for_each(|point| point[3] = 255.0);
    let heading = "x y z intensity";
    write_text(&scratch, "clean.txt", heading, &clean);
    let expected = labels(&scratch, "clean.txt");

    let waymo = changed(&clean, |[x, y, z, i]| [x, y, z, if i == 255.0 { 3e4 } else { i / 255.0 }]);
    scratch.write("waymo.bin", Cloud::from_points(&waymo).data);
    write_text(
        &scratch,
        "leica.pts",
        "2400",
        &changed(&clean, |[x, y, z, i]| [x, y, z, 16.0 * i - 2048.0]),
    );
    let feet = changed(&clean, |[x, y, z, i]| [x / 0.3048, y / 0.3048, z / 0.3048, i]);
    write_text(&scratch, "feet.txt", heading, &feet);
    for name in ["waymo.bin", "leica.pts", "feet.txt"] {
        let found = labels(&scratch, name);
        let others = found.iter().zip(&expected).filter(|(a, b)| a != b).count();
        assert!(found.len() == 2400 && others < 5, "{name}: {others}");
    }
}

#[test]
fn intensity_that_is_all_nan_counts_as_absent() {
    let scratch = Scratch::new();
    let [nan, dark] = [f32::NAN, 0.0].map(|intensity| {
        let points = changed(&thinned_sweep(), |[x, y, z, _]| [x, y, z, intensity]);
        scratch.write_bag("in.mcap", &[(1, Cloud::from_points(&points))]);
        scratch.segment("in.mcap -o frames --force").succeeds().logs("no intensity");
        scratch.cloud("frames/0000000000000000001.pcd").class_ids().unwrap()
    });
    assert!(nan == dark && !nan.contains(&255));
}

#[test]
fn a_bag_settles_before_its_first_frame_and_reports_once() {
    let scratch = Scratch::new();
    let own = street_sweep(&Lidar::qt128().with_azimuth_steps(300), 1).points;
    let in_base = changed(&own, |[x, y, z, i]| [x + 1.0, y, z + 2.0, i]);
    let clouds = [&in_base[..400], &in_base, &in_base].map(Cloud::from_points);
    scratch.write_bag("in.mcap", &Vec::from_iter((1..).zip(clouds)));

    let outcome = scratch.segment("in.mcap -o out.mcap --json").succeeds();
    assert_eq!(outcome.stderr.matches("placement corrected: seen from (1.00,").count(), 1);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let placement = &report["inputs"][0]["placement"];
    assert_eq!(
        (&placement["status"], &placement["origin_from"]),
        (&"corrected".into(), &"rings".into())
    );
    let recorded = Provenance::read(&scratch.path("out.mcap")).unwrap().placement.unwrap();
    assert!(
        (recorded.origin[2] - 2.0).abs() < 0.01 && placement["origin"][2] == recorded.origin[2]
    );
}

#[test]
fn a_merged_cloud_is_refused_unless_nothing_is_checked() {
    let scratch = Scratch::new();
    let [first, second] =
        [1, 2].map(|seed| street_sweep(&Lidar::qt128().with_azimuth_steps(300), seed).points);
    let merged = [first, changed(&second, |[x, y, z, i]| [x + 3.0, y, z - 1.0, i])].concat();
    scratch.write("merged.bin", Cloud::from_points(&merged).data);
    scratch.segment("merged.bin -o out.pcd").fails_with("each LiDAR's own");
    assert_eq!(scratch.names(""), ["merged.bin"]);
    scratch.segment("merged.bin -o out.pcd --no-check-pose").succeeds();
}

#[test]
fn frames_that_were_labelled_by_an_outdated_placement_are_a_loss() {
    let scratch = Scratch::new();
    let own = street_sweep(&Lidar::qt128().with_azimuth_steps(240), 1).points;
    let in_base = changed(&own, |[x, y, z, i]| [x + 1.0, y, z + 2.0, i]);
    let clouds = [&own, &in_base, &in_base, &in_base].map(Vec::as_slice).map(Cloud::from_points);
    let seconds = (1..).map(|second| second * 1_000_000_000);
    scratch.write_bag("in.mcap", &Vec::from_iter(seconds.zip(clouds)));
    scratch.segment("in.mcap -o out.mcap").fails_with("lost").prints("before a placement changed");
}
