use std::collections::BTreeSet;

use crate::street::*;
use frnet_scene::{Break, Drive, Error, Kind, Location, Pose, Sweep};

/// The most that a drive held, and the most sweeps that it was behind.
fn peaks(count: usize, sweep: impl Fn(usize) -> Sweep) -> (usize, usize) {
    let (mut drive, mut finished, mut peaks) =
        (Drive::new(kinds(), everything(), None).unwrap(), 0, (0, 0));
    for index in 0..count {
        finished += drive.push(sweep(index), ()).unwrap().len();
        peaks = (peaks.0.max(drive.held()), peaks.1.max(index + 1 - finished));
    }
    peaks
}

#[test]
fn ten_times_the_drive_needs_no_more_memory() {
    let mut solids = street(1, 3000.0);
    solids.extend((0..200).map(|index| car([15.0 * f64::from(index), 4.0], [0.0; 2])));
    let lidar = Lidar { beams: 4, columns: 60, ..TINY };
    for speed in [30.0, 0.0] {
        let sweep = |index| lidar.scan(&solids, straight(speed), index);
        let (short, long) = (peaks(90, sweep), peaks(900, sweep));
        assert!(long.0 < short.0 * 11 / 10, "{short:?} {long:?}");
        assert!(long.1 <= 21);
    }
}

#[test]
fn stamps_that_hardly_advance_hold_up_a_bounded_number_of_sweeps() {
    let point = |stamp| {
        let sweep = Sweep::new(vec![[5.0, 0.0, 0.0]], vec![CAR], stamp);
        Sweep { location: Location::Given(Pose::identity()), ..sweep }
    };
    assert!(peaks(400, |index| point(index as i64)).1 <= 200);
    assert!(peaks(50, |_| point(7)).1 <= 21);
}

#[test]
fn equal_input_gives_equal_output() {
    let solids = [street(1, 10.0), vec![car([9.0, 4.0], [5.0, 0.0])]].concat();
    let mut sweeps = LIDAR.drive(&solids, straight(5.0), 3);
    sweeps.iter_mut().for_each(|sweep| sweep.location = Location::Odometry);
    assert_eq!(run(&sweeps, everything()), run(&sweeps, everything()));
}

#[test]
fn lost_odometry_starts_a_new_map_and_new_ids() {
    let scan = |seed, index| {
        let solids = [street(seed, 10.0), vec![car([9.0, 4.0], [0.0; 2])]].concat();
        Sweep { location: Location::Odometry, ..LIDAR.scan(&solids, straight(0.0), index) }
    };
    let mut drive = Drive::new(kinds(), everything(), None).unwrap();
    let mut finished = vec![];
    for (index, seed) in [1, 1, 2, 2].into_iter().enumerate() {
        finished.extend(drive.push(scan(seed, index), ()).unwrap());
    }
    let ending = drive.finish().unwrap();
    finished.extend(ending.sweeps);
    let found: Vec<_> =
        finished.iter().map(|it| (it.part, it.after_break, it.objects[0].id)).collect();
    let lost = Some(Break::Mismatch);
    assert_eq!(found, [(0, None, 1), (0, None, 1), (1, lost, 2), (1, None, 2)]);
    let parts: BTreeSet<_> = ending.map.unwrap().map(|tile| tile.unwrap().key.part).collect();
    assert_eq!((parts, ending.objects), ([0, 1].into(), 2));
}

#[test]
fn a_jump_in_given_poses_is_a_break_within_one_map() {
    let sweeps = TINY.drive(
        &street(1, 80.0),
        |time| pose(if time > 0.15 { 70.0 } else { 0.0 }, 0.0, 0.0),
        4,
    );
    let found: Vec<_> =
        run(&sweeps, everything()).0.iter().map(|it| (it.part, it.after_break)).collect();
    assert_eq!(found, [(0, None), (0, None), (0, Some(Break::Jump { metres: 70.0 })), (0, None)]);
}

#[test]
fn a_sweep_without_a_pose_comes_back_as_it_went_in() {
    let mut sweeps = TINY.drive(&street(1, 0.0), straight(0.0), 3);
    sweeps[1].labels.fill(BUSH);
    sweeps[1].location = Location::Unknown;
    let (finished, map) = run(&sweeps, everything());
    assert_eq!((&finished[1].sweep, finished[1].pose), (&sweeps[1], None));
    assert!(map.iter().all(|point| point.class != BUSH));
}

#[test]
fn wild_numbers_and_tiny_sweeps_do_no_harm() {
    let wild = [f32::NAN, f32::INFINITY, f32::MIN, 1e20, 0.0, -0.0, 1e-40, 299.0];
    let mut random = fastrand::Rng::with_seed(1);
    let mut sweeps = Lidar { beams: 16, columns: 300, is_skewed: true }.drive(
        &street(1, 0.0),
        straight(1.0),
        48,
    );
    for (index, sweep) in sweeps.iter_mut().enumerate() {
        let count = [0, 1, 3, sweep.points.len(), sweep.points.len()][index % 5];
        sweep.points.truncate(count);
        sweep.times.truncate(count);
        sweep.labels = (0..count).map(|_| [0, 1, 2, 3, 4, 200, 255][random.usize(..7)]).collect();
        (sweep.scores, sweep.intensities) = (vec![0.9; count], vec![1.0; count]);
        let Sweep { points, times, scores, intensities, origin, up, .. } = sweep;
        for values in [points.as_flattened_mut(), times, scores, intensities, origin, up] {
            for value in values {
                if random.usize(..12) == 0 {
                    *value = wild[random.usize(..wild.len())];
                }
            }
        }
        sweep.stamp = *[i64::MIN, i64::MAX, 0].get(random.usize(..15)).unwrap_or(&sweep.stamp);
        sweep.sensor = random.u16(..2);
        let others = [Location::Odometry, Location::Mounted(Pose::identity()), Location::Unknown];
        sweep.location = *others.get(random.usize(..5)).unwrap_or(&sweep.location);
    }
    let (finished, map) = run(&sweeps, everything());
    assert!(map.len() > 1000);
    assert!(
        map.iter()
            .all(|it| it.position.iter().sum::<f64>().is_finite() && it.intensity.is_finite())
    );
    for done in finished {
        assert_eq!(done.instances.len(), done.sweep.points.len());
        assert!((0.0..=2.0).contains(&done.doubt.total()));
        let numbers = done.objects.iter().flat_map(|it| [it.size, it.velocity]).flatten();
        assert!(numbers.sum::<f32>().is_finite());
    }
}

#[test]
fn fields_of_other_lengths_are_refused() {
    let mut drive = Drive::new(kinds(), everything(), None).unwrap();
    let sweep = Sweep { times: vec![0.0; 2], ..Sweep::new(vec![[1.0; 3]], vec![0], 0) };
    assert!(matches!(drive.push(sweep, ()), Err(Error::Lengths { field: "times", .. })));
}

#[test]
fn names_of_the_usual_data_sets_have_their_kinds() {
    let expected: [(Kind, &[&str]); 8] = [
        (
            Kind::Ground,
            &["drivable_surface", "flat.driveable_surface", "flat.other", "Other-Ground"],
        ),
        (Kind::Vehicle, &["tractor_unit", "vehicle.bus.bendy", "moving-on-rails", "Pickup Truck"]),
        (Kind::Rider, &["vehicle.bicycle", "moving-motorcyclist", "personal_mobility"]),
        (Kind::Person, &["human.pedestrian.police_officer", "moving-person", "stroller", "animal"]),
        (Kind::Thin, &["traffic-sign", "trunk", "vertical_thin", "movable_object.trafficcone"]),
        (Kind::Static, &["manmade", "static_object.bicycle_rack", "fence", "vineyard"]),
        (Kind::Noise, &["noise+ghost_point", "outlier"]),
        (Kind::Unlabelled, &["unknown", "unlabeled"]),
    ];
    for (kind, names) in expected {
        names.iter().for_each(|name| assert_eq!(Kind::of_name(name), kind, "{name}"));
    }
    assert_eq!(kinds().of(255), Kind::Unlabelled);
}
