use crate::street::*;
use frnet_scene::{Break, Location, Odometry, Options, Pose, Step, Sweep, Trajectory};

fn steps(sweeps: &[Sweep]) -> Vec<Step> {
    let mut odometry = Odometry::new(kinds());
    sweeps.iter().map(|sweep| odometry.step(sweep)).collect()
}

fn causes(sweeps: &[Sweep]) -> Vec<(usize, Break)> {
    let cause =
        |(index, step)| if let Step::Lost(_, cause) = step { Some((index, cause)) } else { None };
    steps(sweeps).into_iter().enumerate().filter_map(cause).collect()
}

/// The greatest distance between a found pose and the true one.
fn worst_error(sweeps: &[Sweep]) -> f64 {
    let error = |(step, sweep): (Step, &Sweep)| match (step, sweep.location) {
        (Step::Found(found), Location::Given(truth)) => {
            distance(found.translation(), truth.translation())
        }
        _ => panic!("{step:?} at {}", sweep.stamp),
    };
    steps(sweeps).into_iter().zip(sweeps).map(error).fold(0.0, f64::max)
}

fn bend(speed: f64, rate: f64) -> impl Fn(f64) -> Pose {
    move |time| {
        let (yaw, radius) = (rate * time, speed / rate);
        pose(radius * yaw.sin(), radius * (1.0 - yaw.cos()), yaw)
    }
}

#[test]
fn a_drive_may_start_at_any_speed() {
    for speed in [0.0, 12.0, -8.0, 38.0] {
        let error = worst_error(&LIDAR.drive(&street(1, 20.0), straight(speed), 4));
        assert!(error < 0.04, "{error} m at {speed} m/s");
    }
}

#[test]
fn sixteen_beams_follow_a_bend() {
    let sweeps = Lidar { beams: 16, ..LIDAR }.drive(&street(2, 20.0), bend(8.0, 0.5), 10);
    assert!(worst_error(&sweeps) < 0.06, "{}", worst_error(&sweeps));
}

#[test]
fn traffic_does_not_drag_the_poses_along() {
    let mut solids = street(3, 20.0);
    for centre in [[9.0, 0.0], [-9.0, 0.0], [2.0, 3.5]] {
        solids.push(Solid { size: [8.0, 2.5, 3.5], ..car(centre, [10.0, 0.0]) });
    }
    assert!(worst_error(&LIDAR.drive(&solids, straight(10.0), 5)) < 0.08);
}

#[test]
fn the_motion_within_a_sweep_is_removed() {
    let wall = solid(WALL, [33.0, 0.0], [2.0, 14.0, 5.0]);
    let solids = [street(4, 20.0), vec![Solid { class: BUSH, ..wall }]].concat();
    let given = Lidar { is_skewed: true, ..LIDAR }.drive(&solids, bend(20.0, 0.3), 5);
    assert!(worst_error(&given) < 0.06, "{}", worst_error(&given));
    let found = given.iter().map(|sweep| Sweep { location: Location::Odometry, ..sweep.clone() });
    for sweeps in [found.collect(), given] {
        for done in run(&sweeps, Options::default()).0 {
            // The wall lies across the seam, where the sweep's start and end are 2 m apart.
            let points = done.sweep.points.iter().zip(&done.sweep.labels);
            let depths = points.filter(|point| *point.1 == BUSH);
            let errors =
                depths.map(|(point, _)| done.pose.unwrap().apply(point.map(f64::from))[0] - 32.0);
            let worst = errors.map(f64::abs).reduce(f64::max).unwrap();
            assert!(worst < 0.15, "{worst} m in sweep {}", done.tag);
        }
    }
}

#[test]
fn a_gap_a_step_back_and_another_place_are_breaks() {
    let sweeps = LIDAR.drive(&street(5, 20.0), straight(5.0), 5);
    let delayed = |by: i64| {
        let mut sweeps = sweeps.clone();
        sweeps[3..].iter_mut().for_each(|sweep| sweep.stamp += by);
        causes(&sweeps)
    };
    assert_eq!(delayed(1_900_000_000), [(3, Break::Gap { seconds: 2.0 })]);
    assert_eq!(delayed(-1_100_000_000), [(3, Break::Backwards { seconds: 1.0 })]);
    for seed in 6..10 {
        let elsewhere = LIDAR.drive(&street(seed, 20.0), straight(5.0), 5);
        assert_eq!(causes(&[&sweeps[..3], &elsewhere[3..]].concat()), [(3, Break::Mismatch)]);
        assert_eq!(causes(&[&sweeps[..1], &elsewhere[1..2]].concat()), [(1, Break::Mismatch)]);
    }
}

#[test]
fn lost_and_empty_sweeps_are_bridged() {
    let mut sweeps = LIDAR.drive(&street(1, 30.0), bend(12.0, 0.1), 12);
    sweeps.drain(3..9);
    assert!(worst_error(&sweeps) < 0.06);
    (sweeps[4].points, sweeps[4].labels) = (vec![], vec![]);
    assert!(matches!(steps(&sweeps)[4..], [Step::Skipped, Step::Found(_)]));
}

#[test]
fn a_field_and_a_tunnel_do_not_constrain_it() {
    let tunnel = [-6.0, 6.0].map(|y| solid(WALL, [0.0, y], [500.0, 1.0, 6.0]));
    for solids in [&[][..], &tunnel] {
        let found = causes(&LIDAR.drive(solids, straight(10.0), 3));
        assert_eq!(found, [(1, Break::Unconstrained), (2, Break::Unconstrained)]);
    }
}

#[test]
fn a_trajectory_interpolates_but_not_across_a_gap() {
    let mut trajectory = Trajectory::default();
    for (tenths, pose) in
        [(2, pose(2.0, 4.0, 1.0)), (0, pose(0.0, 0.0, 0.0)), (50, pose(9.0, 0.0, 0.0))]
    {
        trajectory.insert(tenths * 100_000_000, pose);
    }
    let at = |tenths: i64| trajectory.at(tenths * 100_000_000);
    for (tenths, share) in [(1, 0.5), (3, 1.5), (-1, -0.5)] {
        let found = at(tenths).unwrap();
        assert!(distance(found.translation(), [2.0 * share, 4.0 * share, 0.0]) < 1e-9);
        assert!((found.yaw() - share).abs() < 1e-9);
    }
    assert_eq!([at(-2), at(20), at(51), at(50)], [None, None, None, Some(pose(9.0, 0.0, 0.0))]);
}

#[test]
fn only_a_rigid_pose_is_accepted() {
    let rows = pose(5e5, 4e6, 2.0).rows();
    assert!(
        distance(
            Pose::from_rows(rows).unwrap().apply([1.0, 2.0, 3.0]),
            pose(5e5, 4e6, 2.0).apply([1.0, 2.0, 3.0])
        ) < 1e-8
    );
    for (row, column, value) in
        [(2, 2, -1.0), (2, 2, 2.0), (0, 0, f64::NAN), (1, 3, f64::NAN), (0, 3, 1e30)]
    {
        let mut wrong = rows;
        wrong[row][column] = value;
        assert_eq!(Pose::from_rows(wrong), None);
    }
}
