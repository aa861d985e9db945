//! A street of boxes, and a LiDAR that scans it.

use std::f64::consts::TAU;

use frnet_scene::{Drive, Finished, Kinds, Location, MapOptions, MapPoint, Options, Pose, Sweep};

pub type Vector = nalgebra::Vector3<f64>;

pub const ROAD: u8 = 0;
pub const WALL: u8 = 1;
pub const POLE: u8 = 2;
pub const CAR: u8 = 3;
pub const PERSON: u8 = 4;
pub const BUSH: u8 = 5;
/// Of the sensor, whose first frame is the world's.
pub const HEIGHT: f64 = 1.73;

pub fn kinds() -> Kinds {
    Kinds::from_names(["road", "building", "pole", "car", "person", "vegetation"])
}

pub fn everything() -> Options {
    Options { vote: true, objects: true, map: Some(MapOptions::default()), checked_sensor: None }
}

pub fn pose(x: f64, y: f64, yaw: f64) -> Pose {
    turned([x, y, 0.0], Vector::z() * yaw)
}

/// `turn` is the rotation's axis times its angle.
pub fn turned(translation: [f64; 3], turn: Vector) -> Pose {
    Pose::from_parts(translation, nalgebra::UnitQuaternion::new(turn).coords.into()).unwrap()
}

pub fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (Vector::from(a) - Vector::from(b)).norm()
}

/// A box on the ground.
#[derive(Clone, Copy)]
pub struct Solid {
    pub class: u8,
    pub centre: [f64; 2],
    pub size: [f64; 3],
    pub yaw: f64,
    pub velocity: [f64; 2],
}

pub fn solid(class: u8, centre: [f64; 2], size: [f64; 3]) -> Solid {
    Solid { class, centre, size, yaw: 0.0, velocity: [0.0; 2] }
}

pub fn car(centre: [f64; 2], velocity: [f64; 2]) -> Solid {
    Solid { velocity, ..solid(CAR, centre, [4.4, 1.8, 1.5]) }
}

pub fn person(centre: [f64; 2], velocity: [f64; 2]) -> Solid {
    Solid { velocity, ..solid(PERSON, centre, [0.4, 0.4, 1.75]) }
}

impl Solid {
    pub fn centre_at(&self, time: f64) -> [f64; 2] {
        [0, 1].map(|axis| self.centre[axis] + self.velocity[axis] * time)
    }

    fn range(&self, from: Vector, ray: Vector, time: f64, (sin, cos): (f64, f64)) -> Option<f64> {
        let [x, y] = self.centre_at(time);
        let own = |v: Vector| [cos * v.x + sin * v.y, cos * v.y - sin * v.x, v.z];
        let (from, ray) = (own(from - Vector::new(x, y, self.size[2] / 2.0 - HEIGHT)), own(ray));
        let (mut enters, mut leaves) = (0_f64, f64::MAX);
        for axis in 0..3 {
            let [a, b] = [-0.5, 0.5].map(|side| (side * self.size[axis] - from[axis]) / ray[axis]);
            (enters, leaves) = (enters.max(a.min(b)), leaves.min(a.max(b)));
        }
        (0.0 < enters && enters < leaves).then_some(enters)
    }
}

/// Houses and poles on both sides of the x axis, from 40 m behind the origin to `length` ahead.
pub fn street(seed: u64, length: f64) -> Vec<Solid> {
    let (mut random, mut solids) = (fastrand::Rng::with_seed(seed), vec![]);
    for side in [-1.0, 1.0] {
        let mut x = -40.0;
        while x < length + 40.0 {
            let size = [5.0 + 6.0 * random.f64(), 6.0, 4.0 + 3.0 * random.f64()];
            let centre = [x + size[0] / 2.0, side * (13.0 + 4.0 * random.f64())];
            solids.push(Solid { yaw: 0.4 * random.f64(), ..solid(WALL, centre, size) });
            solids.push(solid(POLE, [x, side * 8.1], [0.15, 0.15, 4.0]));
            x += size[0] + 2.0 + 4.0 * random.f64();
        }
    }
    solids
}

#[derive(Clone, Copy)]
pub struct Lidar {
    pub beams: u32,
    pub columns: u32,
    /// Whether it moves during its tenth of a second, and gives its points their times.
    pub is_skewed: bool,
}

pub const LIDAR: Lidar = Lidar { beams: 32, columns: 800, is_skewed: false };
pub const TINY: Lidar = Lidar { beams: 8, columns: 120, is_skewed: false };

impl Lidar {
    /// A sweep with true labels and its true pose.
    pub fn scan(&self, solids: &[Solid], path: impl Fn(f64) -> Pose, index: usize) -> Sweep {
        let (time, mut random) = (index as f64 * 0.1, fastrand::Rng::with_seed(index as u64));
        let mut sweep = Sweep::new(vec![], vec![], index as i64 * 100_000_000);
        sweep.location = Location::Given(path(time));
        let here = Vector::from(path(time).translation());
        let is_near =
            |solid: &&Solid| (solid.centre_at(time)[0] - here.x).abs() < 45.0 + solid.size[0];
        let near: Vec<_> = solids.iter().filter(is_near).map(|it| (it, it.yaw.sin_cos())).collect();
        for column in 0..self.columns {
            let turn = f64::from(column) / f64::from(self.columns);
            let delay = if self.is_skewed { 0.1 * turn } else { 0.0 };
            let (pose, (sin, cos)) = (path(time + delay), (TAU * turn + 0.001).sin_cos());
            for beam in 0..self.beams {
                let slope = -0.3 + 0.4 * (f64::from(beam) + 0.3) / f64::from(self.beams);
                let own = Vector::new(cos, sin, slope).normalize();
                let (from, ray) =
                    (Vector::from(pose.translation()), Vector::from(pose.rotate(own.into())));
                let ground = (ray.z < 0.0).then(|| (-(HEIGHT + from.z) / ray.z, ROAD));
                let hit =
                    |&(it, turn): &(&Solid, _)| Some((it.range(from, ray, time, turn)?, it.class));
                let hits = near.iter().filter_map(hit).chain(ground).filter(|hit| hit.0 < 45.0);
                if let Some((range, class)) = hits.min_by(|a, b| a.0.total_cmp(&b.0)) {
                    sweep.points.push((own * (range + 0.04 * (random.f64() - 0.5))).cast().into());
                    sweep.labels.push(class);
                    sweep.times.extend(self.is_skewed.then_some(delay as f32));
                }
            }
        }
        sweep
    }

    pub fn drive(&self, solids: &[Solid], path: impl Fn(f64) -> Pose, count: usize) -> Vec<Sweep> {
        (0..count).map(|index| self.scan(solids, &path, index)).collect()
    }
}

/// Along the x axis at this speed.
pub fn straight(speed: f64) -> impl Fn(f64) -> Pose {
    move |time| pose(speed * time, 0.0, 0.0)
}

/// The finished sweeps, tagged with their indices, and the map.
pub fn run(sweeps: &[Sweep], options: Options) -> (Vec<Finished<usize>>, Vec<MapPoint>) {
    let (mut drive, mut finished) = (Drive::new(kinds(), options, None).unwrap(), vec![]);
    for (index, sweep) in sweeps.iter().enumerate() {
        finished.extend(drive.push(sweep.clone(), index).unwrap());
    }
    let ending = drive.finish().unwrap();
    finished.extend(ending.sweeps);
    assert!(finished.iter().map(|sweep| sweep.tag).eq(0..sweeps.len()));
    (finished, ending.map.into_iter().flatten().flat_map(|tile| tile.unwrap().points).collect())
}

/// The share of a class's points that end with the label `label`.
pub fn share_labelled(truth: &[Sweep], finished: &[Finished<usize>], class: u8, label: u8) -> f64 {
    let pairs = truth.iter().zip(finished).flat_map(|(a, b)| a.labels.iter().zip(&b.sweep.labels));
    let labels: Vec<u8> = pairs.filter(|pair| *pair.0 == class).map(|pair| *pair.1).collect();
    assert!(labels.len() > 50, "the class {class} has only {} points", labels.len());
    labels.iter().filter(|&&it| it == label).count() as f64 / labels.len() as f64
}
