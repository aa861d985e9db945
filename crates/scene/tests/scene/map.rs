use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::street::*;
use frnet_scene::{
    Drive, Error, Location, MapOptions, MapPoint, MemoryStore, Options, Sweep, TileKey, TileStore,
};

const MAP: Options = Options {
    vote: false,
    objects: false,
    map: Some(MapOptions { voxel: 0.2, tile: 20.0 }),
    checked_sensor: None,
};

/// How many of a map's points stand above the road between the poles.
fn on_the_road(map: &[MapPoint]) -> usize {
    map.iter().filter(|it| it.position[1].abs() < 7.0 && it.position[2] > 0.3 - HEIGHT).count()
}

fn count(map: &[MapPoint], class: u8) -> usize {
    map.iter().filter(|point| point.class == class).count()
}

#[test]
fn what_can_move_is_left_out_though_one_sweep_mislabels_it() {
    let things = [car([8.0, 4.0], [0.0; 2]), person([5.0, -4.0], [0.0; 2])];
    let mut sweeps = LIDAR.drive(&[&street(1, 10.0)[..], &things].concat(), straight(4.0), 8);
    sweeps[3].labels.iter_mut().filter(|class| **class >= CAR).for_each(|class| *class = WALL);
    let map = run(&sweeps, everything()).1;
    assert!(on_the_road(&map) <= 2, "{}", on_the_road(&map));
    assert!([ROAD, WALL, POLE].map(|class| count(&map, class)).iter().all(|&count| count > 100));
}

#[test]
fn rays_remove_a_mover_that_no_label_gives_away_and_spare_the_poles() {
    let mover = |speed| Solid { class: BUSH, ..car([-4.0, 4.0], [speed, 0.0]) };
    let map = |solids: &[Solid]| run(&LIDAR.drive(solids, straight(3.0), 12), MAP).1;
    let street = street(1, 10.0);
    let parked = on_the_road(&map(&[&street[..], &[mover(0.0)]].concat()));
    let passed = map(&[&street[..], &[mover(14.0)]].concat());
    assert!(parked > 200 && on_the_road(&passed) < parked / 5, "{parked} {}", on_the_road(&passed));

    let voxel = |point: [f64; 3]| point.map(|value| (value / 0.2).floor() as i32);
    let mut poles = std::collections::BTreeSet::new();
    for (index, sweep) in LIDAR.drive(&street, straight(3.0), 12).iter().enumerate() {
        let points = sweep.points.iter().zip(&sweep.labels).filter(|it| *it.1 == POLE);
        poles.extend(
            points.map(|it| voxel(straight(3.0)(index as f64 * 0.1).apply(it.0.map(f64::from)))),
        );
    }
    let kept = map(&street).iter().filter(|point| poles.contains(&voxel(point.position))).count();
    assert!(kept as f64 > 0.98 * poles.len() as f64, "{kept} of {}", poles.len());
}

#[test]
fn a_map_far_from_the_origin_is_the_same_map() {
    let near = TINY.drive(&street(1, 10.0), straight(4.0), 3);
    let mut far = near.clone();
    for (index, sweep) in far.iter_mut().enumerate() {
        sweep.location = Location::Given(pose(-7e5 + 0.4 * index as f64, 5.4e6, 0.0));
    }
    let (near, far) = (run(&near, MAP).1, run(&far, MAP).1);
    assert!(near.len() > 1000 && near.len() == far.len());
    for (near, far) in near.iter().zip(far) {
        let [x, y, z] = far.position;
        assert!(distance(near.position, [x + 7e5, y - 5.4e6, z]) < 1e-5);
    }
}

#[test]
fn every_point_lies_in_its_tile_with_its_mean_intensity() {
    let options = Options { map: Some(MapOptions { voxel: 0.7, tile: 5.0 }), ..MAP };
    let mut drive = Drive::new(kinds(), options, None).unwrap();
    for intensity in [10.0, 30.0] {
        let sweep = TINY.scan(&street(1, 0.0), straight(0.0), 0);
        drive
            .push(Sweep { intensities: vec![intensity; sweep.points.len()], ..sweep }, ())
            .unwrap();
    }
    let tiles: Vec<_> = drive.finish().unwrap().map.unwrap().map(Result::unwrap).collect();
    assert!(tiles.len() > 20 && tiles.is_sorted_by_key(|tile| tile.key));
    for (tile, point) in tiles.iter().flat_map(|tile| tile.points.iter().map(move |it| (tile, it)))
    {
        assert_eq!(tile.corner, [tile.key.x, tile.key.y].map(|index| 5.0 * f64::from(index)));
        assert!(
            (0..2).all(|axis| (0.0..5.0).contains(&(point.position[axis] - tile.corner[axis])))
        );
        assert!((point.intensity - 20.0).abs() < 1e-3);
    }
}

/// Counts the tiles that come back, and fails once it has no room left.
struct Shelf {
    tiles: MemoryStore,
    room: usize,
    taken: Arc<AtomicUsize>,
}

impl TileStore for Shelf {
    fn put(&mut self, key: TileKey, bytes: Vec<u8>) -> io::Result<()> {
        self.room = self.room.checked_sub(1).ok_or(io::ErrorKind::StorageFull)?;
        self.tiles.put(key, bytes)
    }

    fn take(&mut self, key: TileKey) -> io::Result<Vec<u8>> {
        self.taken.fetch_add(1, Ordering::Relaxed);
        self.tiles.take(key)
    }
}

#[test]
fn a_place_that_is_visited_again_merges_as_if_it_was_never_left() {
    // A skip stands here for the first three sweeps, and is gone for the last six.
    let street = street(1, 0.0);
    let with_skip = [&street[..], &[solid(BUSH, [6.0, 3.0], [2.0, 2.0, 1.5])]].concat();
    let visit = |index: usize| {
        LIDAR.scan(if index < 3 { &with_skip } else { &street }, straight(0.0), index % 3)
    };
    let map = |sweeps_away: usize, room: usize| {
        let taken = Arc::new(AtomicUsize::new(0));
        let shelf = Shelf { tiles: MemoryStore::default(), room, taken: taken.clone() };
        let mut drive = Drive::new(kinds(), MAP, Some(Box::new(shelf)))?;
        let mut away = Sweep::new(vec![[1.0, 0.0, 0.0]], vec![ROAD], 0);
        away.location = Location::Given(pose(900.0, 0.0, 0.0));
        let sweeps = (0..3).map(visit).chain(vec![away; sweeps_away]).chain((3..9).map(visit));
        for (index, sweep) in (0..).zip(sweeps) {
            drive.push(Sweep { stamp: index * 100_000_000, ..sweep }, ())?;
        }
        let map = drive.finish()?.map.unwrap();
        let reopened = taken.load(Ordering::Relaxed);
        Ok::<_, Error>((map.flat_map(|tile| tile.unwrap().points).collect::<Vec<_>>(), reopened))
    };
    let ((stayed, none), (returned, reopened)) = (map(1, 99).unwrap(), map(30, 99).unwrap());
    assert!(none == 0 && reopened > 4);
    assert_eq!(stayed, returned);
    let before = count(&run(&[visit(0), visit(1), visit(2)], MAP).1, BUSH);
    assert!(count(&returned, BUSH) < before / 3, "{} of {before}", count(&returned, BUSH));
    assert!(matches!(map(30, 2), Err(Error::Store(_))));
}

#[test]
fn sizes_that_make_no_map_are_refused() {
    for (voxel, tile) in [(0.0, 20.0), (f64::NAN, 20.0), (0.2, -20.0), (0.2, f64::INFINITY)] {
        let options = Options { map: Some(MapOptions { voxel, tile }), ..MAP };
        assert!(Drive::<()>::new(kinds(), options, None).is_err());
    }
}
