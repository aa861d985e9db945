//! Clouds that are no LiDAR's sweep, or were thinned, and the cause that each is given.

use frnet_core::{Cloud, Placement, PlacementStatus, Point, TransformBuffer};
use frnet_models::{Lidar, street_sweep};

use crate::placement::{moved, place, place_in, refusal, ringless, street, try_to_place};
use crate::support::link;

#[test]
fn what_is_not_one_sweep_is_refused_with_its_cause() {
    let points = street(1);
    let thinned = |size: f32| {
        let mut cells = std::collections::HashSet::new();
        let is_first = |point: &&Point| {
            cells.insert([0, 1, 2].map(|axis| (point[axis] / size).floor() as i32))
        };
        Vec::from_iter(points.iter().filter(is_first).copied())
    };
    let pixel = |at: u16| [f32::from(at % 160) / 160.0 - 0.5, f32::from(at / 160) / 160.0 - 0.3];
    let depth = |[u, v]: [f32; 2]| 2.0 + (9.0 * u).sin() + v;
    let camera =
        (0..19_200).map(pixel).map(|[u, v]| [u, v, 1.0, 0.0].map(|part| part * depth([u, v])));
    let mut rng = fastrand::Rng::with_seed(1);
    let tile = (0..20_000)
        .map(|_| [80.0 * rng.f32() - 40.0, 80.0 * rng.f32() - 40.0, 0.3 * rng.f32() - 2.0, 0.0]);
    for (cloud, cause) in [
        ([points.clone(), moved(&street(2), "2,1,-0.5,0,0.3,1")].concat(), "merged"),
        (thinned(0.2), "voxels of 0.2 m"),
        (thinned(0.35), "voxels of 0.35 m"),
        (camera.collect(), "depth camera"),
        (tile.collect(), "a map"),
        (points.iter().map(|&[x, y, _, i]| [x, y, 0.0, i]).collect(), "2D scanner"),
        (moved(&points, "690000,5334000,500,0,0,0"), "float64"),
    ] {
        assert!(refusal(&cloud).contains(cause), "{cause}: {}", refusal(&cloud));
        try_to_place(&Cloud::from_points(&cloud), &[("check_pose", "false")], None).unwrap();
    }
    assert_eq!(place(&thinned(0.1), &[]).placement().status, PlacementStatus::Unchanged);
}

/// A room, as a depth camera with so many columns sees it, in its optical frame.
fn depth_image(columns: u16) -> Vec<Point> {
    let mut rng = fastrand::Rng::with_seed(1);
    let pixels = (0..3 * columns / 4).flat_map(|row| (0..columns).map(move |at| [at, row]));
    let hit = |pixel: [u16; 2]| {
        let [u, v] = pixel.map(|at| 1.1 * f32::from(at) / f32::from(columns) - 0.503);
        let depth = (1.0 / u.abs()).min(1.2 / v.abs()).min(5.0) * (1.0 + 0.01 * rng.f32());
        [u * depth, v * depth, depth, 4.0]
    };
    pixels.map(hit).collect()
}

#[test]
fn a_depth_camera_is_refused_in_another_frame_on_evidence() {
    const POSE: &str = "0.2,0.1,0.3,-1.8,0,-1.4";
    let pixels = moved(&depth_image(160), POSE);
    let thinned = ringless(&pixels);
    let (mut tf, no_tf) = (TransformBuffer::default(), TransformBuffer::default());
    let mut mount = link("head", "eye", None, [0.2, 0.1, 0.3], 0.0);
    let [(sx, cx), (sz, cz)] = [-0.9_f64, -0.7].map(f64::sin_cos);
    mount.rotation = [sx * cz, sx * sz, cx * sz, cx * cz];
    tf.insert(&mount).unwrap();
    let with_viewpoint = |points: &[Point]| {
        let mut stated = frnet_core::Stated::default();
        stated.viewpoint = POSE.parse().ok();
        try_to_place(&Cloud::from_points(points), &[], Placement::default().with_stated(stated))
    };
    let dense = moved(&depth_image(640), POSE);
    let in_mm = Vec::from_iter(dense.iter().map(|&[x, y, z, i]| [x * 1e3, y * 1e3, z * 1e3, i]));
    for (evidence, result) in [
        ("TF", place_in("head", &tf, &pixels, &[])),
        ("VIEWPOINT", with_viewpoint(&pixels)),
        ("VIEWPOINT, thinned", with_viewpoint(&thinned)),
        ("name", place_in("camera_link", &no_tf, &thinned, &[])),
        ("density, in mm", try_to_place(&Cloud::from_points(&in_mm), &[], None)),
        ("density", try_to_place(&Cloud::from_points(&dense), &[], None)),
    ] {
        let cause = result.err().map(|error| error.to_string()).unwrap_or_default();
        assert!(cause.contains("depth camera"), "{evidence}: {cause}");
    }
    // A solid-state LiDAR may see the same, beside a camera or for a long time.
    place_in("head", &tf, &thinned, &[]).unwrap();
    place_in("livox_frame", &no_tf, &dense, &[]).unwrap();
}

#[test]
fn a_stereo_cameras_layers_show_however_it_was_moved_or_thinned() {
    let at_depth = |depth: fn(f32) -> f32| {
        let placed = |[x, y, z, i]: Point| [x * depth(z) / z, y * depth(z) / z, depth(z), i];
        let mut points = Vec::from_iter(depth_image(320).into_iter().map(placed));
        fastrand::Rng::with_seed(1).shuffle(&mut points);
        moved(&points[..12_000], "0.2,0.1,0.3,-1.8,0,-1.4")
    };
    assert!(refusal(&at_depth(|z| 350.0 / (350.0 / z).round())).contains("depth camera"));
    // A LiDAR's coordinates may have been rounded.
    let rounded = place(&at_depth(|z| (100.0 * z).round() / 100.0), &[]);
    assert_eq!(rounded.placement().status, PlacementStatus::Unverified);
}

#[test]
fn thinning_by_voxels_shows_without_its_grid_and_other_thinning_passes() {
    let mut points = street_sweep(&Lidar::ot128().with_azimuth_steps(900), 1).points;
    points.iter_mut().for_each(|point| point[3] = 4.0);
    fastrand::Rng::with_seed(1).shuffle(&mut points);
    let mut cells = std::collections::HashSet::new();
    let cell = |point: &Point| [0, 1, 2].map(|axis| (3.0 * point[axis] + 0.3).floor() as i32);
    let thinned = Vec::from_iter(points.iter().copied().filter(|point| cells.insert(cell(point))));
    for pose in ["0,0,0,0,0,0", "1,0,1.93,0,0,0.5"] {
        assert!(refusal(&moved(&thinned, pose)).contains("do not crowd"), "{pose}");
    }
    for count in [thinned.len(), 4500] {
        assert_eq!(place(&points[..count], &[]).placement().status, PlacementStatus::Unchanged);
    }
}

#[test]
fn voxels_are_judged_in_metres_and_by_their_width() {
    let thinned = |size: [f32; 3], per_metre: f32| {
        let mut cells = std::collections::HashSet::new();
        let street = street_sweep(&Lidar::ot128().with_azimuth_steps(360), 1).points;
        let kept = street.into_iter().filter(|point| {
            cells.insert([0, 1, 2].map(|axis| (point[axis] / size[axis]).floor() as i32))
        });
        Vec::from_iter(kept.map(|[x, y, z, _]| [x * per_metre, y * per_metre, z * per_metre, 4.0]))
    };
    for (size, per_metre) in [([0.3; 3], 1000.0), ([0.3; 3], 100.0), ([0.3, 0.3, 0.1], 1.0)] {
        let cause = refusal(&thinned(size, per_metre));
        assert!(cause.contains("voxels of 0.3 m"), "{size:?} times {per_metre}: {cause}");
    }
    assert_eq!(place(&thinned([0.02; 3], 100.0), &[]).placement().unit_scale, 0.01);
}
