//! What tells one sensor's sweep from several, and what must not be taken for that.

use std::collections::BTreeMap;
use std::f32::consts::TAU;

use frnet_core::{Likeness, PlacementStatus, Point};
use frnet_models::{Lidar, street_sweep};

use crate::placement::{moved, pitched, place, refusal, room, street};

fn dense_street() -> Vec<Point> {
    let points = street_sweep(&Lidar::qt128().with_azimuth_steps(900), 1).points;
    points.iter().map(|&[x, y, z, _]| [x, y, z, 4.0]).collect()
}

/// With the motion removed of a sensor that goes this far ahead in a turn.
fn driving(points: &[Point], metres: f32) -> Vec<Point> {
    let time = |x: f32, y: f32| (y.atan2(x) / TAU + 1.2).fract() - 0.5;
    points.iter().map(|&[x, y, z, i]| [x + metres * time(x, y), y, z, i]).collect()
}

/// With the motion removed of a sensor that rolls by three degrees in a turn.
fn rocking(points: &[Point]) -> Vec<Point> {
    let roll = |x: f32, y: f32| 0.05 * (y.atan2(x) / TAU + 1.2).fract();
    points.iter().map(|&[x, y, z, i]| [x, y - roll(x, y) * z, z + roll(x, y) * y, i]).collect()
}

/// A yard, as four lasers see it whose mirror swings from side to side while it slowly rises.
fn zigzag() -> Vec<Point> {
    yard(|time, laser| [60.0 * (time * TAU * 19.0).sin(), 30.0 * time - 15.0 + 0.2 * laser])
}

fn yard(aim: fn(f32, f32) -> [f32; 2]) -> Vec<Point> {
    yard_of(60_000, aim)
}

/// `aim` gives the degrees of azimuth and elevation, from the time in frames and the laser's index.
fn yard_of(shots: u32, aim: fn(f32, f32) -> [f32; 2]) -> Vec<Point> {
    let hit = |shot: u32| {
        let angles = aim(shot as f32 / shots as f32, (shot % 4) as f32);
        let (azimuth, slope) = (angles[0].to_radians(), angles[1].to_radians().tan());
        let (y, x) = azimuth.sin_cos();
        let ground = if slope < 0.0 { -1.7 / slope } else { f32::MAX };
        let range = ground.min(8.0 / y.abs()).min(40.0 / x);
        [range * x, range * y, range * slope, 4.0]
    };
    (0..shots).map(hit).collect()
}

#[test]
fn merged_sensors_and_sweeps_are_refused() {
    let (other, street) = (street(2), dense_street());
    let sector = |middle: f32, degrees: f32, pose| {
        let off = |p: &Point| (p[1].atan2(p[0]).to_degrees() - middle + 540.0) % 360.0 - 180.0;
        moved(
            &Vec::from_iter(street.iter().copied().filter(|p| off(p).abs() < degrees / 2.0)),
            pose,
        )
    };
    let thirds = [(0.0, "3,0,2,0,0,0"), (120.0, "0,0.9,2,0,0,0"), (-120.0, "0,-0.9,2,0,0,0")];
    let blind_spot = Vec::from_iter(pitched(2, 37.0).into_iter().filter(|point| point[0] > 0.0));
    let later = |step: u8| moved(&street, &format!("{},0,0,0,0.00{step},0", 0.7 * f32::from(step)));
    for (name, parts) in [
        ("ends", vec![sector(0.0, 180.0, "3.5,0,2,0,0,0"), sector(180.0, 180.0, "-1,0,2,0,0,0")]),
        ("sides", vec![sector(90.0, 180.0, "1,1,2,0,0,0"), sector(-90.0, 180.0, "1,-1,2,0,0,0")]),
        ("thirds", thirds.map(|(middle, pose)| sector(middle, 120.0, pose)).into()),
        ("rear", vec![sector(0.0, 270.0, "0,0,0,0,0,0"), sector(180.0, 90.0, "-2,0,0,0,0,0")]),
        ("stacked", vec![street.clone(), moved(&other, "0,0,0.6,0,0,0")]),
        (
            "close ends",
            vec![sector(0.0, 180.0, "0.35,0,2,0,0,0"), sector(180.0, 180.0, "-0.35,0,2,0,0,0")],
        ),
        (
            "wide ends",
            vec![sector(0.0, 200.0, "0.6,0,2,0,0,0"), sector(180.0, 200.0, "-0.6,0,2,0,0,0")],
        ),
        ("closely stacked", vec![street.clone(), moved(&street, "0,0,0.3,0,0,0.5")]),
        ("tilted", vec![street.clone(), moved(&other, "1,1,-0.5,0,0.65,1.57")]),
        ("blind spot", vec![street.clone(), moved(&blind_spot, "1,1,-0.5,0,0.65,1.57")]),
        ("two sweeps", (0..2).map(later).collect()),
        (
            "ahead",
            ["0,0,0,0,0,0", "0.7,0,0,0,0.001,0", "1.4,0,0,0,0.002,0"]
                .map(|pose| sector(0.0, 90.0, pose))
                .into(),
        ),
        ("three sweeps", (0..3).map(later).collect()),
    ] {
        let cause = refusal(&parts.concat());
        assert!(cause.contains("merged"), "{name}: {cause}");
    }
}

#[test]
fn sweeps_that_were_joined_without_their_poses_are_refused() {
    let office = |x: f32| room(-15..16_i8, [-5.0 - x, -4.0, -1.8], [7.0 - x, 5.0, 0.9]);
    let joined = [office(0.0), office(0.04)].concat();
    for points in [moved(&joined, "1,0,1.8,0,0,0"), joined] {
        let cause = refusal(&points);
        assert!(cause.contains("merged"), "{cause}");
    }
    let parked = (0..30_u8)
        .map(|turn| moved(&office(0.0), &format!("0,0,0,0,0,{}", 2.3e-4 * f32::from(turn))));
    let cause = refusal(&Vec::from_iter(parked.flatten()));
    assert!(cause.contains("more points than a LiDAR"), "{cause}");
    // A driver repeats a beam's only return as its second.
    assert_eq!(place(&office(0.0).repeat(2), &[]).placement().origin, [0.0; 3]);
}

#[test]
fn one_ground_above_another_is_refused() {
    let lot = |height: f32| {
        let beams = (0..90_u8).map(|beam| -6.0 - 0.25 * f32::from(beam));
        driving(&room(beams, [-90.0, -90.0, -height], [90.0; 3]), 0.5)
    };
    // Along its own rays, so that both lie on the same rings.
    let sloping = lot(1.8).into_iter().map(|[x, y, z, i]| {
        let farther = 2.0 / (1.8 - 0.012 * x);
        [x * farther, y * farther, z * farther, i]
    });
    let cause = refusal(&Vec::from_iter(sloping.chain(lot(1.8))));
    assert!(cause.contains("merged"), "{cause}");
    let with_grass = [lot(1.8), lot(1.95)].concat();
    assert_eq!(place(&with_grass, &[]).placement().origin, [0.0; 3]);
}

#[test]
fn close_second_returns_far_away_leave_one_sweep() {
    let hall = room(-15..16_i8, [-70.0, -60.0, -20.0], [80.0, 65.0, 20.0]);
    let seconds = hall.iter().step_by(4).map(|&[x, y, z, i]| {
        let farther = 1.0 + 0.5 / x.hypot(y).hypot(z);
        [x * farther, y * farther, z * farther, i]
    });
    let points = Vec::from_iter(hall.iter().copied().chain(seconds));
    assert_eq!(place(&points, &[("unit_scale", "1")]).placement().origin, [0.0; 3]);
}

#[test]
fn two_beams_that_are_close_leave_one_sweep() {
    let beams = (-15..16_i8).step_by(2).map(f32::from).chain([3.05]);
    let office = driving(&room(beams, [-9.0, -8.0, -1.8], [12.0, 9.0, 3.0]), 0.5);
    assert_eq!(place(&office, &[]).placement().origin, [0.0; 3]);
}

#[test]
fn a_dense_narrow_view_passes_only_with_its_scanner_s_pattern() {
    let lines = |time: f32, _| {
        let azimuth = 100.0 * (time * 150.0).fract() - 50.0;
        [azimuth, 25.0 * time - 15.0 + 2.0 * (1.5 * azimuth).to_radians().cos()]
    };
    assert_eq!(place(&yard_of(200_000, lines), &[]).placement().origin, [0.0; 3]);
    let frame = yard_of(20_000, lines);
    let later = |step: u8| moved(&frame, &format!("0.{step},0,0,0.0{},0,0.0{step}", step * 7 % 10));
    let cause = refusal(&Vec::from_iter((0..10).flat_map(later)));
    assert!(cause.contains("merged"), "{cause}");
}

/// As a LAS file may hold them.
fn in_centimetre_steps(mut points: Vec<Point>) -> Vec<Point> {
    points.as_flattened_mut().iter_mut().for_each(|it| *it = (*it * 100.0).round() / 100.0);
    points
}

#[test]
fn rounding_hides_neither_a_second_sensor_nor_a_room_s_origin() {
    let street = dense_street();
    let sides = street.iter().map(|&[x, y, z, i]| [x + 1.0, y + y.signum(), z + 2.0, i]);
    let later = moved(&street, "0.7,0,0,0,0.001,0");
    for (name, points) in
        [("sides", sides.collect()), ("two sweeps", [&street[..], &later].concat())]
    {
        let cause = refusal(&in_centimetre_steps(points));
        assert!(cause.contains("merged"), "{name}: {cause}");
    }
    let office = room((-15..16_i8).step_by(2), [-3.0, -2.5, -1.0], [4.0, 3.0, 1.5]);
    let sweep = place(&in_centimetre_steps(moved(&office, "312.4,-87.1,14.2,0,0,2.1")), &[]);
    let [x, y, z] = sweep.placement().origin;
    assert!((x - 312.4).hypot(y + 87.1).hypot(z - 14.2) < 0.1, "{}", sweep.placement());
}

#[test]
fn a_rounded_line_is_no_sweep() {
    let line = (0..20_000_u16).map(f32::from).map(|at| [0.01 * at, 1.0 + 0.003 * at, 1.0, 4.0]);
    let cause = refusal(&in_centimetre_steps(line.collect()));
    assert!(cause.contains("plane"), "{cause}");
}

/// A tunnel, as a mirror sees it in overlapping panes of bowed lines, which are rolled apart.
fn panes() -> Vec<Point> {
    let shot = |shot: u16| {
        let [across, up] = [shot % 125, shot / 125].map(|step| 0.2 * f32::from(step) - 12.4);
        let (y, x) = across.to_radians().sin_cos();
        [x, y, (up + 0.004 * across * across).to_radians().tan(), 4.0]
    };
    let pane = Vec::from_iter((0..125 * 125).map(shot));
    let rays = [-1.0, 0.0, 1.0]
        .into_iter()
        .flat_map(|side: f32| moved(&pane, &format!("0,0,0,{},0,{}", 0.052 * side, 0.419 * side)));
    let hits = rays.filter_map(|[x, y, z, intensity]| {
        let range = (if z < 0.0 { 1.8 } else { 4.2 } / z.abs()).min(4.5 / y.abs());
        (range < 120.0).then_some([range * x, range * y, range * z, intensity])
    });
    hits.collect()
}

#[test]
fn a_mirror_s_lines_move_nothing() {
    let bowed = yard(|time, _| {
        let azimuth = 120.0 * (time * 100.0).fract() - 60.0;
        [azimuth, 25.0 * time - 15.0 + 2.0 * (1.5 * azimuth).to_radians().cos()]
    });
    for (name, points) in [("bowed", bowed), ("three panes", panes())] {
        assert_ne!(place(&points, &[]).placement().status, PlacementStatus::Corrected, "{name}");
    }
}

#[test]
fn a_merged_cloud_that_is_too_sparse_to_show_it_is_unverified() {
    let mut points = [dense_street(), moved(&street(2), "2,0.5,-0.3,0,0.1,0")].concat();
    fastrand::Rng::with_seed(1).shuffle(&mut points);
    assert_eq!(place(&points[..2500], &[]).placement().status, PlacementStatus::Unverified);
}

#[test]
fn motion_second_returns_and_crops_leave_one_sweep() {
    let street = dense_street();
    let seconds = street.iter().step_by(7).map(|&[x, y, z, i]| [1.1 * x, 1.1 * y, 1.1 * z, i]);
    let with_seconds = Vec::from_iter(street.iter().copied().chain(seconds));
    let office = room((-30..31_i8).step_by(2), [-5.0, -4.0, -1.8], [7.0, 5.0, 0.9]);
    let far =
        Vec::from_iter(street.iter().copied().filter(|point| point[0].hypot(point[1]) > 15.0));
    let overhead = Vec::from_iter(street.iter().copied().filter(|point| point[2] > 0.0));
    for (name, points) in [
        ("at 10 m/s", driving(&street, 1.0)),
        ("at 30 m/s", driving(&street, 3.0)),
        ("with second returns", driving(&with_seconds, 1.0)),
        ("indoors at 14 m/s", driving(&office, 1.4)),
        ("on rough ground", rocking(&street)),
        (
            "in centimetres",
            rocking(&street)
                .iter()
                .map(|p| [100.0 * p[0], 100.0 * p[1], 100.0 * p[2], p[3]])
                .collect(),
        ),
        ("a mirror's lines", zigzag()),
        (
            "a mirror's figures",
            yard(|time, _| [35.0 * (time * TAU * 7.0).sin(), 12.0 * (time * TAU * 37.0).sin()]),
        ),
        ("far away", driving(&far, 1.1)),
        ("above the sensor", driving(&overhead, 1.0)),
    ] {
        assert_eq!(place(&points, &[]).placement().origin, [0.0; 3], "{name}");
    }
}

/// The mean of each voxel's points.
fn centroids(points: &[Point], size: f32) -> Vec<Point> {
    let mut cells = BTreeMap::<_, Vec<Point>>::new();
    for point in points {
        let cell = [0, 1, 2].map(|axis| (point[axis] / size).floor() as i32);
        cells.entry(cell).or_default().push(*point);
    }
    let mean = |all: &Vec<Point>| {
        [0, 1, 2, 3].map(|part| all.iter().map(|it| it[part]).sum::<f32>() / all.len() as f32)
    };
    cells.values().map(mean).collect()
}

#[test]
fn fine_voxels_that_join_close_rings_leave_one_sweep() {
    // As an OT128 has them.
    let beams = (0..128u8).map(f32::from).map(|beam| match beam {
        ..32.0 => 0.6 * beam - 25.2,
        ..96.0 => 0.125 * beam - 10.0,
        _ => 0.4 * beam - 36.4,
    });
    let garage = room(beams, [-4.0, -3.0, -1.8], [6.0, 4.0, 1.0]);
    for size in [0.02, 0.05, 0.1] {
        assert_eq!(place(&centroids(&garage, size), &[]).placement().origin, [0.0; 3], "{size}");
    }
    let in_base = place(&centroids(&moved(&garage, "1,0,1.8,0,0,0"), 0.05), &[]);
    assert!((in_base.placement().origin[0] - 1.0).abs() < 0.05, "{}", in_base.placement());
}

#[test]
fn only_the_right_reading_of_a_thinned_sweep_has_plain_rings() {
    let mut points = street_sweep(&Lidar::ot128().with_azimuth_steps(600), 1).points;
    fastrand::Rng::with_seed(1).shuffle(&mut points);
    let numbers = points[..2400].as_flattened();
    let read_as = |columns: usize| {
        let rows = numbers.chunks_exact(columns).map(|row| [0, 1, 2].map(|at| row[at].into()));
        Likeness::of(&Vec::from_iter(rows))
    };
    assert_eq!(read_as(4), Likeness::Rings(f64::INFINITY));
    for columns in [3, 5, 6] {
        assert!(read_as(columns) < Likeness::Rings(1.0), "{columns}");
    }
    assert_eq!(read_as(12), Likeness::TooFew);
}
