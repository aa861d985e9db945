//! What one sweep's placement is, from each kind of evidence.

use frnet_core::{
    Cloud, Error, Evidence, FieldType, Placement, PlacementStatus, Point, Pose, Preprocessor,
    Segmentation, TransformBuffer,
};
use frnet_models::{Lidar, street_sweep};

use crate::support::{cloud, label, link, parameters};

pub fn street(seed: u64) -> Vec<Point> {
    let mut points = street_sweep(&Lidar::qt128().with_azimuth_steps(360), seed).points;
    // The backend of these tests fails on an intensity of 13, even as the mean of two.
    points.iter_mut().for_each(|point| point[3] = 4.0 * (point[3] / 4.0).floor());
    points
}

/// As a frame sees them in which the sensor has this pose.
pub fn moved(points: &[Point], pose: &str) -> Vec<Point> {
    let pose: Pose = pose.parse().unwrap();
    let apply = |&[x, y, z, intensity]: &Point| {
        let [x, y, z] = pose.apply([x, y, z].map(f64::from)).map(|value| value as f32);
        [x, y, z, intensity]
    };
    points.iter().map(apply).collect()
}

/// From a sensor that is really pitched, so that its rings are about its own z.
pub fn pitched(seed: u64, degrees: f32) -> Vec<Point> {
    let lidar = Lidar::qt128().with_azimuth_steps(360).with_pitch(degrees.to_radians());
    street_sweep(&lidar, seed).points.iter().map(|&[x, y, z, _]| [x, y, z, 20.0]).collect()
}

/// With no rings, like a solid-state sensor's.
pub fn ringless(points: &[Point]) -> Vec<Point> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut shake = |&[x, y, z, intensity]: &Point| {
        let reach = 0.02 * x.hypot(y).hypot(z);
        let [x, y, z] = [x, y, z].map(|value| value + reach * (rng.f32() - 0.5));
        [x, y, z, intensity]
    };
    points.iter().step_by(2).map(&mut shake).collect()
}

pub fn try_to_place(
    cloud: &Cloud,
    values: &[(&str, &str)],
    placement: impl Into<Placement>,
) -> Result<Segmentation, Error> {
    label(parameters(values).unwrap().settings().unwrap(), cloud, placement)
}

pub fn place(points: &[Point], values: &[(&str, &str)]) -> Segmentation {
    try_to_place(&Cloud::from_points(points), values, None).unwrap()
}

pub fn place_in(
    frame: &str,
    tf: &TransformBuffer,
    points: &[Point],
    values: &[(&str, &str)],
) -> Result<Segmentation, Error> {
    let frames = parameters(values).unwrap().settings().unwrap().frames;
    try_to_place(&Cloud::from_points(points), values, frames.place(tf, frame, 5).unwrap())
}

pub fn refusal(points: &[Point]) -> String {
    match try_to_place(&Cloud::from_points(points), &[], None) {
        Err(Error::Placement(message)) => message,
        other => panic!("{:?}", other.map(|result| result.placement().clone())),
    }
}

/// The farthest that the network sees a point within 20 m from where it is expected.
pub fn misplacement(result: &Segmentation, expected: &[Point]) -> f32 {
    let pairs = result.scan().points().iter().zip(result.sources());
    let pairs = pairs.map(|(seen, &source)| (seen, expected[source as usize]));
    let near = pairs.filter(|(_, [x, y, ..])| x.hypot(*y) < 20.0);
    near.map(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])).fold(0.0, f32::max)
}

#[test]
fn a_right_sweep_passes_bit_for_bit() {
    for (points, values) in [(street(1), &[][..]), (pitched(2, 40.0), &[("sensor_model", "qt128")])]
    {
        let result = place(&points, values);
        assert_eq!(result.placement().status, PlacementStatus::Unchanged);
        assert_eq!(result.scan().points()[..points.len()], points);
    }
}

#[test]
fn the_points_alone_undo_a_frame_in_any_order() {
    let points = street(1);
    for pose in ["1.2,0,1.9,0,0,0", "3000,-4000,90,0,0,0", "0,0,0,0,0.5,0", "0,0,0,3.14159265,0,0"]
    {
        let mut input = moved(&points, pose);
        let result = place(&input, &[]);
        assert!(misplacement(&result, &points) < 0.02, "{pose}: {}", result.placement());
        assert_eq!(result.points(), input);
        fastrand::Rng::with_seed(1).shuffle(&mut input);
        assert_eq!(place(&input, &[]).placement(), result.placement());
    }
}

#[test]
fn units_are_found_unless_they_are_stated() {
    let points = street(1);
    let scaled = |factor: f32| {
        Vec::from_iter(points.iter().map(|&[x, y, z, i]| [x * factor, y * factor, z * factor, i]))
    };
    for unit in [0.001, 0.01] {
        let result = place(&scaled(1.0 / unit as f32), &[]);
        assert_eq!(
            (result.placement().unit_scale, result.placement().unit_from),
            (unit, Evidence::Values)
        );
        assert!(misplacement(&result, &points) < 1e-4);
    }
    // Most sensors measure in steps of a few millimetres, which show any unit.
    let measured = |unit: f32| {
        Vec::from_iter(points.iter().map(|&[x, y, z, intensity]| {
            let range = x.hypot(y).hypot(z);
            let factor = (range * 250.0).round() / 250.0 / range / unit;
            [x * factor, y * factor, z * factor, intensity]
        }))
    };
    for unit in [0.0254, 0.1] {
        assert_eq!(place(&measured(unit as f32), &[]).placement().unit_scale, unit);
    }
    // Without them, a roof's inches are a bumper's centimetres.
    assert!(refusal(&scaled(1.0 / 0.0254)).contains("inches"));
    // Nothing tells these feet from a mast's metres, but ROS has a convention.
    let feet = scaled(1.0 / 0.3048);
    assert!(refusal(&feet).contains("feet"));
    assert!(misplacement(&place(&feet, &[("unit_scale", "0.3048")]), &points) < 1e-4);
    let in_ros = place_in("lidar", &TransformBuffer::default(), &feet, &[]).unwrap();
    assert_eq!(in_ros.placement().unit_scale, 1.0);
}

#[test]
fn the_model_says_whether_a_tilted_or_low_sensor_is_corrected() {
    let tilted = pitched(1, 30.0);
    let report = place(&tilted, &[]).placement().clone();
    assert!(report.levelled && (report.tilt_deg.unwrap() - 30.0).abs() < 2.0, "{report}");
    for values in [("trained_tilt_deg", "35"), ("level", "false"), ("check_pose", "false")] {
        assert_eq!(misplacement(&place(&tilted, &[values]), &tilted), 0.0, "{values:?}");
    }
    let asked = place(&tilted, &[("sensor_model", "qt128"), ("level", "true")]);
    assert_eq!((asked.placement().levelled, asked.placement().up_from), (true, Evidence::Ground));

    let for_a_robot = place(&street(1), &[("model_height", "0.5")]);
    assert!((for_a_robot.placement().raised + 1.5).abs() < 0.1, "{}", for_a_robot.placement());
    let for_both = place(&street(1), &[("model_height", "0.5"), ("trained_heights", "[0.4, 2.5]")]);
    assert_eq!(for_both.placement().raised, 0.0);
}

#[test]
fn tf_gives_what_the_options_give() {
    let mut tf = TransformBuffer::default();
    let mut tilted = link("base_link", "side", None, [1.0, 0.5, 2.0], 0.0);
    tilted.rotation = [0.0, 15f64.to_radians().sin(), 0.0, 15f64.to_radians().cos()];
    for transform in [
        link("map", "base_link", Some(5), [700.0, -300.0, 20.0], 2.0),
        link("base_link", "lidar_top", None, [1.0, 0.0, 2.0], 1.0),
        link("base_link", "gnss", None, [1.0, 0.1, 2.05], 0.0),
        tilted,
    ] {
        tf.insert(&transform).unwrap();
    }
    let in_base = moved(&street(1), "1,0,2,0,0,1");
    let by_name = [("sensor_frame", "lidar_top")];
    for (frame, points, options) in [
        ("base_link", in_base.clone(), by_name),
        ("base_link", ringless(&in_base), by_name),
        ("map", moved(&in_base, "700,-300,20,0,0,2"), by_name),
        ("side", pitched(1, 30.0), [("level", "true")]),
    ] {
        let [found, stated] =
            [&[][..], &options].map(|values| place_in(frame, &tf, &points, values).unwrap());
        assert!(found.scan().points() == stated.scan().points(), "{frame}: {}", found.placement());
        assert_eq!(found.placement().up_from, Evidence::Tf);
    }
}

#[test]
fn a_transform_that_is_only_a_stand_in_moves_nothing() {
    let points = street(1);
    for height in [0.0, 0.3] {
        let mut tf = TransformBuffer::default();
        tf.insert(&link("base_link", "lidar", None, [0.0, 0.0, height], 0.0)).unwrap();
        for frame in ["lidar", "base_link", "map"] {
            assert_eq!(misplacement(&place_in(frame, &tf, &points, &[]).unwrap(), &points), 0.0);
        }
    }
}

#[test]
fn the_ground_refutes_a_transform_that_says_level() {
    let mut tf = TransformBuffer::default();
    tf.insert(&link("base_link", "lidar", None, [0.0, 0.0, 1.1], 0.0)).unwrap();
    let report = place_in("lidar", &tf, &pitched(1, 37.0), &[]).unwrap().placement().clone();
    assert_eq!((report.levelled, report.up_from), (true, Evidence::Ground), "{report}");
}

#[test]
fn a_cloud_without_rings_needs_other_evidence_of_its_origin() {
    let points = ringless(&street(1));
    assert_eq!(place(&points, &[]).placement().status, PlacementStatus::Unverified);
    let in_base = moved(&points, "1,0,2,0,0,0");
    assert!(refusal(&in_base).contains("--sensor-pose"));

    let claiming = |points: &[Point], pose: &str| {
        let mut stated = frnet_core::Stated::default();
        stated.viewpoint = pose.parse().ok();
        let placement = Placement::default().with_stated(stated);
        try_to_place(&Cloud::from_points(points), &[], placement).unwrap()
    };
    assert!(misplacement(&claiming(&in_base, "1,0,2,0,0,0"), &points) < 1e-4);
    assert_eq!(misplacement(&claiming(&points, "120,-45,1.9,0,0,1"), &points), 0.0);

    let with_range = in_base
        .iter()
        .zip(&points)
        .map(|(at, own)| [at[0], at[1], at[2], 1000.0 * own[0].hypot(own[1]).hypot(own[2])]);
    let fields = ["x", "y", "z", "range"]
        .map(|name| (name, 4 * "xyzr".find(&name[..1]).unwrap() as u32, FieldType::F32));
    let result = try_to_place(&cloud(&fields, 16, &Vec::from_iter(with_range)), &[], None).unwrap();
    assert_eq!(result.placement().origin_from, Evidence::RangeField);
    assert!(misplacement(&result, &points) < 1e-3);
}

#[test]
fn missing_returns_show_the_origin_and_are_dropped() {
    let points = [street(1), vec![[0.0; 4]; 500]].concat();
    let result = place(&moved(&points, "1,0,2,0,0,0"), &[]);
    assert_eq!(
        (result.placement().origin, result.scan().unusable_points()),
        ([1.0, 0.0, 2.0], 500)
    );
}

#[test]
fn one_degree_is_singular() {
    let mut report = frnet_core::PlacementReport::default();
    for (tilt, words) in [(0.2, "by 0 degrees "), (1.3, "by 1 degree "), (1.6, "by 2 degrees ")] {
        report.tilt_deg = Some(tilt);
        assert!(report.to_string().contains(words), "{report}");
    }
}

#[test]
fn a_cloud_that_shows_too_little_passes_as_unverified() {
    let few = moved(&Vec::from_iter(street(1).into_iter().step_by(47)), "1,0,2,0,0,0");
    let no_ground = Vec::from_iter(street(1).into_iter().filter(|point| point[2] > -1.0));
    for points in [few, no_ground] {
        let result = place(&points, &[]);
        assert_eq!(result.placement().status, PlacementStatus::Unverified);
        assert_eq!(result.scan().points()[..points.len()], points);
    }
}

#[test]
fn intensity_is_brought_into_the_models_range() {
    let points = street(1);
    let seen = |convert: &dyn Fn(usize, f32) -> f32, values: &[(&str, &str)]| {
        let converted =
            points.iter().enumerate().map(|(at, &[x, y, z, i])| [x, y, z, convert(at, i)]);
        let mut preprocessor = Preprocessor::new(parameters(values).unwrap().settings().unwrap());
        let sweep =
            preprocessor.prepare(&Cloud::from_points(&Vec::from_iter(converted)), None).unwrap();
        Vec::from_iter(sweep.scan().points()[..points.len()].iter().map(|point| point[3]))
    };
    let is_like = |found: Vec<f32>, expected: &dyn Fn(usize, f32) -> f32| {
        found
            .iter()
            .zip(&points)
            .enumerate()
            .all(|(at, (a, b))| (a - expected(at, b[3])).abs() < 0.01)
    };
    let conversions: [fn(f32) -> f32; 6] = [
        |i| i / 255.0,
        |i| i * 257.0,
        |i| i * 256.0,
        |i| i * 16.0 - 2048.0,
        |i| i - 128.0,
        |i| i / 127.5 - 1.0,
    ];
    for (case, convert) in conversions.iter().enumerate() {
        assert!(is_like(seen(&|_, i| convert(i), &[]), &|_, i| i), "{case}");
    }
    let with_outliers = seen(&|at, i| if at % 200 == 0 { 3e4 } else { i / 255.0 }, &[]);
    assert!(is_like(with_outliers, &|at, i| if at % 200 == 0 { 255.0 } else { i }));
    let saturated = seen(&|at, i| if at % 25 == 0 { 65535.0 } else { i }, &[]);
    assert!(is_like(saturated, &|at, i| if at % 25 == 0 { 255.0 } else { i }));
    assert!(is_like(seen(&|_, i| i, &[("intensity_max", "1")]), &|_, i| i / 255.0));
    assert!(is_like(seen(&|_, _| f32::NAN, &[]), &|_, _| 0.0));

    let dark = |at: usize, _| (at % 2) as f32;
    assert!(is_like(seen(&dark, &[]), &dark));
    assert!(is_like(seen(&|_, i| i / 255.0, &[("intensity_scale", "1")]), &|_, i| i / 255.0));
}

#[test]
fn the_field_of_intensity_is_the_calibrated_or_the_only_one() {
    let points = street(1);
    let chosen = |names: [&str; 2], count: f32| {
        let names = ["x", "y", "z", names[0], names[1]];
        let fields = Vec::from_iter(
            names.into_iter().zip(0..).map(|(name, at)| (name, 4 * at, FieldType::F32)),
        );
        let mut input = cloud(&fields, 20, &points);
        for (record, point) in input.data.to_mut().chunks_mut(20).zip(&points) {
            FieldType::F32.write((point[3] * count).into(), &mut record[16..]);
        }
        try_to_place(&input, &[], None).unwrap().placement().intensity_field.clone()
    };
    assert_eq!(chosen(["reflectivity", "intensity"], 30.0).unwrap(), "reflectivity");
    assert_eq!(chosen(["reflectivity", "intensity"], 1.0).unwrap(), "intensity");
    assert_eq!(chosen(["scalar_Scalar_field", "ring"], 1.0).unwrap(), "scalar_Scalar_field");
    assert_eq!(chosen(["Scalar_field", "Scalar_field_#2"], 1.0), None);
}

#[test]
fn wild_returns_are_dropped_and_change_nothing() {
    let points = street(1);
    let wild = (0..20u8).map(|at| [4300.0, f32::from(at), 50.0, 4.0]);
    let input = Vec::from_iter(points.iter().copied().chain(wild));
    let result = place(&input, &[]);
    assert_eq!(result.scan().unusable_points(), 20);
    assert!(result.scan().points() == place(&points, &[]).scan().points());
    assert_eq!(place(&input, &[("max_range", "5000")]).scan().unusable_points(), 0);
}

/// What a sensor with beams at these elevations sees of the box between two corners.
pub fn room(
    beams: impl Iterator<Item = impl Into<f32>>,
    low: [f32; 3],
    high: [f32; 3],
) -> Vec<Point> {
    let mut rng = fastrand::Rng::with_seed(1);
    let rays = beams.map(Into::into).flat_map(|beam| (0..900u16).map(move |step| (beam, step)));
    let hit = |(beam, step): (f32, u16)| {
        let [up, turn] = [beam, 0.4 * f32::from(step) + 0.1].map(f32::to_radians);
        let ray = [up.cos() * turn.cos(), up.cos() * turn.sin(), up.sin()];
        let walls = [0, 1, 2].map(|axis| (low[axis] / ray[axis]).max(high[axis] / ray[axis]));
        let range = walls.into_iter().fold(f32::INFINITY, f32::min) + 0.04 * (rng.f32() - 0.5);
        [range * ray[0], range * ray[1], range * ray[2], 20.0]
    };
    rays.map(hit).collect()
}

#[test]
fn a_ceiling_or_a_strip_of_wall_is_no_ground() {
    let office = room((-15..16_i8).step_by(2), [-5.0, -4.0, -1.8], [7.0, 5.0, 0.9]);
    let corridor = room((-3..4_i8).step_by(2), [-20.0, -1.1, -0.5], [30.0, 1.4, 2.1]);
    let mut hall = room((-29..30_i8).step_by(2), [-24.0, -18.0, -1.8], [36.0, 22.0, 4.2]);
    hall.retain(|point| point[2] > -1.5);
    let mut depot = room((-29..30_i8).step_by(2), [-70.0, -50.0, -1.8], [100.0, 70.0, 1.4]);
    depot.retain(|point| point[2] > -1.5);
    let looking_up = room((-1..44_i8).step_by(2), [-32.0, -22.0, -1.8], [48.0, 28.0, 1.0]);
    for points in [office, corridor, hall, depot, looking_up] {
        let result = place(&points, &[]);
        assert!(!result.placement().levelled, "{}", result.placement());
    }
}

#[test]
fn what_stands_on_the_ground_shows_that_a_cropped_sweep_is_inverted() {
    let mut points = street(1);
    points.retain(|&[x, y, z, _]| z < 0.5 && x.hypot(y) < 35.0);
    let result = place(&moved(&points, "0,0,0,3.14159265,0,0"), &[]);
    assert!(misplacement(&result, &points) < 0.02, "{}", result.placement());
}

#[test]
fn a_dome_under_a_ceiling_and_four_beams_in_an_office_pass_as_unverified() {
    let garage = room((-2..89_i8).step_by(3), [-32.0, -22.0, -1.8], [48.0, 28.0, 1.0]);
    let office = room((-3..4_i8).step_by(2), [-4.8, -4.05, -1.8], [7.2, 4.95, 0.9]);
    for points in [garage, office] {
        let result = place(&points, &[]);
        assert_eq!(result.placement().status, PlacementStatus::Unverified);
        assert_eq!(result.scan().points()[..points.len()], points);
    }
}

#[test]
fn a_slope_that_begins_far_away_gives_no_height() {
    let far = street(1).into_iter().filter(|&[x, y, ..]| x > 14.0 && x > y.abs());
    let downhill = Vec::from_iter(far.map(|[x, y, z, i]| [x, y, z + 0.09 * x - 1.4, i]));
    let report = place(&downhill, &[("sensor_pose", "0,0,0,0,0,0")]).placement().clone();
    assert!(report.height.unwrap() > 3.0 && report.raised == 0.0, "{report}");
}

#[test]
fn a_frame_whose_z_is_level_is_turned_the_right_way_up() {
    let points = street(1);
    for roll in ["1.5707963", "-1.5707963", "1.9"] {
        let result = place(&moved(&points, &format!("0,0,0,{roll},0,0")), &[]);
        assert!(misplacement(&result, &points) < 0.02, "{roll}: {}", result.placement());
    }
}

#[test]
fn a_vehicle_frame_whose_z_points_down_turns_no_sweep_over() {
    let mut tf = TransformBuffer::default();
    let mut mount = link("base_link", "lidar", None, [0.0, 0.0, -1.0], 0.0);
    mount.rotation = [1.0, 0.0, 0.0, 0.0];
    tf.insert(&mount).unwrap();
    let points = street(1);
    assert_eq!(misplacement(&place_in("lidar", &tf, &points, &[]).unwrap(), &points), 0.0);
}

#[test]
fn a_cloud_without_rings_is_not_seen_from_just_any_frame() {
    let in_base = moved(&ringless(&street(1)), "1,0,2,0,0,0");
    for other in ["camera_link", "laser", "lidar_2d"] {
        let mut tf = TransformBuffer::default();
        tf.insert(&link("base_link", other, None, [1.3, 0.0, 1.5], 0.0)).unwrap();
        assert!(matches!(place_in("base_link", &tf, &in_base, &[]), Err(Error::Placement(_))));
        tf.insert(&link("base_link", "livox_frame", None, [1.0, 0.0, 2.0], 0.0)).unwrap();
        let found = place_in("base_link", &tf, &in_base, &[]).unwrap();
        assert_eq!(found.placement().origin, [1.0, 0.0, 2.0]);
    }
}

#[test]
fn a_sweep_that_was_scaled_to_a_unit_sphere_is_refused() {
    let tiny = street(1).into_iter().map(|[x, y, z, i]| [x / 90.0, y / 90.0, z / 90.0, i]);
    assert!(refusal(&Vec::from_iter(tiny)).contains("--unit-scale"));
}
