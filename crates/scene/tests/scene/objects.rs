use std::collections::BTreeSet;

use crate::street::*;
use frnet_scene::{Finished, Location, Object, Options, Pose, Sweep};

const OBJECTS: Options = Options { vote: false, objects: true, map: None, checked_sensor: None };

fn nearest(done: &Finished<usize>, solid: &Solid) -> Option<(Object, f64)> {
    let [x, y] = solid.centre_at(done.tag as f64 * 0.1);
    let centre = [x, y, solid.size[2] / 2.0 - HEIGHT];
    let errors = done.objects.iter().map(|&it| (it, distance(it.in_world.translation(), centre)));
    errors.filter(|it| it.1 < 2.5).min_by(|a, b| a.1.total_cmp(&b.1))
}

#[test]
fn each_object_keeps_its_id_and_has_its_box_and_velocity() {
    let things = [
        Solid { yaw: 0.5, ..car([10.0, -5.0], [0.0; 2]) },
        car([24.0, 3.5], [-25.0, 0.0]),
        car([-11.0, 0.5], [8.0, 0.0]),
        person([3.0, -6.0], [0.0, 1.4]),
        person([-3.0, -5.0], [0.0; 2]),
    ];
    let sweeps = LIDAR.drive(&[&street(1, 10.0)[..], &things].concat(), straight(5.0), 10);
    for options in [OBJECTS, everything()] {
        let finished = run(&sweeps, options).0;
        for thing in &things {
            let mut ids = BTreeSet::new();
            for done in &finished {
                let (object, error) = nearest(done, thing).unwrap();
                ids.insert(object.id);
                let [x, y] = thing.velocity;
                assert!(error < 0.5, "{error} m: {object:?}");
                assert_eq!((object.class, object.is_moving), (thing.class, x.hypot(y) > 0.0));
                let wrong = distance(object.velocity.map(f64::from), [x, y, 0.0]);
                assert!(wrong < 0.3 + 0.1 * x.hypot(y), "{:?}", object.velocity);
                if thing.class == CAR {
                    let turn = (object.in_world.yaw() - thing.yaw - y.atan2(x)).cos();
                    assert!(if object.is_moving { turn } else { turn.abs() } > 0.99, "{object:?}");
                    assert!(distance(object.size.map(f64::from), thing.size) < 0.6, "{object:?}");
                }
                let points = done.instances.iter().filter(|&&id| id == object.id).count();
                assert!(points > 0 && points == object.points as usize);
            }
            assert_eq!(ids.len(), 1);
        }
        assert!(finished.iter().all(|done| done.objects.len() == things.len()));
    }
}

#[test]
fn close_cars_and_people_are_told_apart_and_a_bus_stays_whole() {
    let mut things = vec![solid(CAR, [0.0, -6.0], [12.0, 2.5, 3.2])];
    things.extend([-5.2, 0.0, 5.2].map(|x| car([x, 5.0], [0.0; 2])));
    things.extend([-0.45, 0.45].map(|y| person([7.0, y], [0.0; 2])));
    // Its shadow cuts the bus in two.
    let pillar = solid(WALL, [0.5, -2.5], [0.5, 0.3, 4.0]);
    let sweeps = LIDAR.drive(&[&things[..], &[pillar]].concat(), straight(0.0), 1);
    assert_eq!(run(&sweeps, OBJECTS).0[0].objects.len(), things.len());
}

#[test]
fn an_id_outlasts_a_second_behind_a_wall() {
    let crossing = Solid { yaw: 1.57, ..car([14.0, -14.0], [0.0, 10.0]) };
    let solids = [crossing, solid(WALL, [7.0, 0.0], [0.5, 7.0, 4.0])];
    let finished = run(&Lidar { beams: 16, ..LIDAR }.drive(&solids, straight(0.0), 28), OBJECTS).0;
    assert!(finished.iter().filter(|done| done.objects.is_empty()).count() >= 8);
    let ids: BTreeSet<_> = finished.iter().flat_map(|done| &done.objects).map(|it| it.id).collect();
    assert_eq!((ids.len(), finished[27].objects.len()), (1, 1));
}

#[test]
fn specks_from_both_ends_of_a_car_do_not_send_its_track_astray() {
    // How far from its rear the only return of each sweep lies, if it has one.
    let returns = [Some(0.0), Some(3.5), None, None, Some(0.5), Some(0.4), Some(2.0), Some(0.6)];
    for speed in [0.0, 8.0, -8.0] {
        let sweep = |(index, along): (i64, Option<f32>)| {
            let x = along.map(|along| 50.0 + along + speed * 0.1 * index as f32);
            let points = Vec::from_iter(x.map(|x| [x, 5.0, -1.0]));
            let sweep = Sweep::new(points.clone(), vec![CAR; points.len()], index * 100_000_000);
            Sweep { location: Location::Given(Pose::identity()), ..sweep }
        };
        let finished = run(&Vec::from_iter((0..).zip(returns).map(sweep)), OBJECTS).0;
        let ids = Vec::from_iter(finished.iter().flat_map(|done| done.instances.clone()));
        assert_eq!(ids, [1; 6], "at {speed} m/s");
    }
}

#[test]
fn boxes_are_upright_in_a_world_whose_z_is_not() {
    let level = LIDAR.drive(&[car([9.0, 4.0], [6.0, 0.0])], straight(2.0), 6);
    let camera = turned([4e5, 5e6, 30.0], Vector::new(1.2, -1.2, 1.2));
    let mut tilted = level.clone();
    for (index, sweep) in tilted.iter_mut().enumerate() {
        sweep.location = Location::Given(camera * straight(2.0)(index as f64 * 0.1));
    }
    let [level, tilted] = [level, tilted].map(|sweeps| run(&sweeps, OBJECTS).0[3].objects[0]);
    assert!(distance(level.in_sweep.translation(), tilted.in_sweep.translation()) < 0.3);
    assert!(distance(tilted.in_sweep.rotate([0.0, 0.0, 1.0]), [0.0, 0.0, 1.0]) < 1e-6);
    assert!(distance(tilted.velocity.map(f64::from), camera.rotate([6.0, 0.0, 0.0])) < 0.7);
}
