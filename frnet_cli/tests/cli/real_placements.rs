//! The placement of real sweeps, untouched and in other frames. No network runs.
//!
//! Every change is tried on a few sweeps, and the slow test takes them all.

use std::f64::consts::TAU;

use frnet_core::{Cloud, Error, Parameters, Point, Pose, PreparedSweep, Preprocessor, SensorModel};
use frnet_io::{ReadOptions, read_cloud};

use crate::support::public_data;

fn points_of(path: &std::path::Path) -> Vec<Point> {
    let cloud = read_cloud(path, &ReadOptions::default()).unwrap();
    cloud.reader().unwrap().values().map(|point| point.map(|value| value as f32)).collect()
}

/// A raw sweep, a tilted one, and one whose motion was removed.
const FEW: [&str; 3] = ["pandar64_street_a", "qt64_tilted", "nuscenes"];
const ALL: [&str; 1] = [""];

/// Those whose name has one of these parts, each with that name and in an order of its own.
fn sweeps(parts: &[&str]) -> Vec<(String, Vec<Point>)> {
    let folders = ["scans", "labelled"].map(|name| public_data().join(name).read_dir().unwrap());
    let mut paths =
        Vec::from_iter(folders.into_iter().flatten().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|found| found != "label"));
    paths.sort();
    assert!(paths.len() > 20);
    let named = paths.iter().map(|path| (path.file_name().unwrap().display().to_string(), path));
    let chosen = named.filter(|(name, _)| parts.iter().any(|part| name.contains(part)));
    chosen.map(|(name, path)| (name, points_of(path))).collect()
}

/// A clip's sweeps, each with its pose in the frame of the first.
fn clip(name: &str) -> Vec<(Vec<Point>, Pose)> {
    let folder = public_data().join("clips").join(name);
    let read = |file| std::fs::read_to_string(folder.join(file)).unwrap();
    let pose = |line: &str| {
        let rows = line.split_whitespace().filter_map(|word| word.parse().ok());
        Pose::from_numbers(&Vec::from_iter(rows.chain([0.0, 0.0, 0.0, 1.0]))).unwrap()
    };
    let to_camera = pose(read("calib.txt").lines().find(|line| line.starts_with("Tr")).unwrap());
    let sweep = |(step, line)| {
        let points = points_of(&folder.join(format!("velodyne/{step:06}.bin")));
        (points, to_camera.then(&pose(line)).then(&to_camera.inverse()))
    };
    read("poses.txt").lines().enumerate().map(sweep).collect()
}

/// For Autoware's model of that sensor. That for the qt128 is never levelled or shifted.
fn prepare(points: &[Point], sensor: SensorModel) -> Result<PreparedSweep, Error> {
    let mut parameters = Parameters::default();
    parameters.sensor_model = Some(sensor);
    Preprocessor::new(parameters.settings()?).prepare(&Cloud::from_points(points), None)
}

fn moved(points: &[Point], pose: Pose, per_metre: f64) -> Vec<Point> {
    let apply = |&[x, y, z, intensity]: &Point| {
        let [x, y, z] = pose.apply([x, y, z].map(f64::from)).map(|v| (v * per_metre) as f32);
        [x, y, z, intensity]
    };
    points.iter().map(apply).collect()
}

/// Whether its motion was removed.
fn is_blurred(name: &str) -> bool {
    ["kitti", "nuscenes", "pandaset"].iter().any(|part| name.contains(part))
}

/// With the motion removed of a sensor that goes this far ahead in a turn.
fn driving(points: &[Point], metres: f32) -> Vec<Point> {
    let time = |x: f32, y: f32| ((f64::from(y.atan2(x)) / TAU + 1.0).fract() - 0.5) as f32;
    points.iter().map(|&[x, y, z, i]| [x + metres * time(x, y), y, z, i]).collect()
}

/// So many of them, at random.
fn some(mut points: Vec<Point>, count: usize) -> Vec<Point> {
    fastrand::Rng::with_seed(1).shuffle(&mut points);
    points.truncate(count);
    points
}

fn in_centimetre_steps(mut points: Vec<Point>) -> Vec<Point> {
    points.as_flattened_mut().iter_mut().for_each(|it| *it = (*it * 100.0).round() / 100.0);
    points
}

fn returns(points: &[Point]) -> Vec<Point> {
    points.iter().filter(|point| point[..3] != [0.0; 3]).copied().collect()
}

#[test]
#[ignore = "needs FRNET_TEST_DATA"]
fn every_public_kind_of_sweep_is_placed_and_its_merges_are_refused() {
    check_untouched(sweeps(&FEW));
    check_other_frames(sweeps(&FEW[1..]));
    check_refused(merges(sweeps(&FEW[..1])).chain(accumulated("00", &[2])));
}

#[test]
#[ignore = "needs FRNET_TEST_DATA"]
fn every_public_sector_of_a_moving_sweep_keeps_its_origin() {
    let [(_, points)] = &sweeps(&["_front"])[..] else { panic!() };
    for pose in [[1.2, 0.0, 1.9, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0873, 0.4363, 0.0]] {
        let moved = moved(points, Pose::from_numbers(&pose).unwrap(), 1.0);
        let placement = prepare(&moved, SensorModel::Ot128).unwrap().placement().clone();
        let [x, y, z] = [0, 1, 2].map(|axis| placement.origin[axis] - pose[axis]);
        assert!(x.hypot(y).hypot(z) < 0.5 && !placement.levelled, "{placement}");
    }
}

#[test]
#[ignore = "needs FRNET_TEST_DATA"]
fn every_public_merge_shows_in_few_of_its_points() {
    check_thinned_pairs(sweeps(&FEW[..1]));
}

#[test]
#[ignore = "needs FRNET_TEST_DATA"]
fn every_public_street_in_centimetre_steps_shows_its_origin() {
    for (name, points) in sweeps(&["00_000000", "street_b", "rellis", "vls128", "xt16"]) {
        let pose = [312.4, -87.1, 14.2, 0.0, 0.0, 2.1];
        let points = moved(&returns(&points), Pose::from_numbers(&pose).unwrap(), 1.0);
        let placement =
            prepare(&in_centimetre_steps(points), SensorModel::Ot128).unwrap().placement().clone();
        let [x, y, z] = [0, 1, 2].map(|axis| placement.origin[axis] - pose[axis]);
        assert!(x.hypot(y).hypot(z) < 0.5, "{name}: {placement}");
    }
}

#[test]
#[ignore = "needs FRNET_TEST_DATA"]
fn every_public_sweep_that_is_rounded_or_halved_keeps_its_own_origin() {
    let turned = |part, degrees: f64| {
        let pose = Pose::from_numbers(&[0.0, 0.0, 0.0, 0.0, 0.0, degrees.to_radians()]).unwrap();
        moved(&returns(&sweeps(&[part])[0].1), pose, 1.0)
    };
    let highway = turned("01_000009", 0.0).into_iter().filter(|point| point[0] < 0.0).collect();
    for points in [turned("nuscenes", 40.0), turned("xt16", 0.0), turned("xt16", 180.0), highway] {
        let (count, sweep) =
            (points.len(), prepare(&in_centimetre_steps(points), SensorModel::Ot128));
        assert_eq!(sweep.map(|sweep| sweep.placement().origin), Ok([0.0; 3]), "{count} points");
    }
}

#[test]
#[ignore = "needs FRNET_TEST_DATA"]
fn every_public_railing_is_no_second_sensor() {
    for (name, points) in sweeps(&["00_000000", "01_000009"]) {
        // Bars run 2 m to each side. KITTI's beams start 0.18 m above its origin.
        let stopped = |&[x, y, z, i]: &Point| {
            let part = 2.0 / y.abs();
            let height = (z - 0.18) * part + 1.73;
            let is_bar = part < 1.0 && (0.2..2.5).contains(&height) && height % 0.2 < 0.05;
            if is_bar { [x * part, y * part, height - 1.55, i] } else { [x, y, z, i] }
        };
        let sweep = prepare(&Vec::from_iter(points.iter().map(stopped)), SensorModel::Ot128);
        assert_eq!(sweep.map(|sweep| sweep.placement().origin), Ok([0.0; 3]), "{name}");
    }
}

#[test]
#[ignore = "is slow, and needs FRNET_TEST_DATA"]
fn slow_every_public_sweep_is_placed_and_other_clouds_are_refused() {
    const CLIPS: [&str; 3] = ["00", "01", "05"];
    const STREETS: [&str; 5] = ["street", "nuscenes", "organized", "00_000000", "05_000000"];
    check_untouched(sweeps(&ALL));
    check_other_frames(sweeps(&ALL));
    for name in CLIPS {
        let named = (0..).zip(clip(name)).map(|(at, it)| (format!("kitti {name}/{at}"), it.0));
        let named = Vec::from_iter(named);
        check_untouched(named.iter().step_by(4).cloned().collect());
        check_other_frames(named);
    }
    let others = ["office1", "office1_keypoints", "car6", "lamppost", "colored_cloud"];
    let read = |name: &str| points_of(&public_data().join(format!("pcd/pcl_{name}.pcd")));
    check_refused(others.into_iter().map(|name| (name.to_owned(), read(name))));
    let office = Vec::from_iter(read("office1").into_iter().filter(|point| point[2] > 0.0));
    let in_base = moved(&office, "0.3,0,1.2,-1.57,0,-1.57".parse().unwrap(), 1.0);
    let cameras = [("some", some(in_base.clone(), 10_000)), ("voxels", centroids(&in_base, 0.05))];
    check_refused(cameras.into_iter().map(|(kind, points)| (format!("office, {kind}"), points)));
    check_refused(merges(sweeps(&STREETS)));
    // Rounding may hide a sensor that has only a quarter of the turn, or half among 128 beams.
    let may_hide = |name: &str| name.ends_with("rear") || name.ends_with("128_street.pcd, sides");
    let wide = merges(sweeps(&STREETS)).filter(|(name, _)| !may_hide(name));
    check_refused(wide.map(|(name, points)| (name + ", rounded", in_centimetre_steps(points))));
    check_refused(close_halves(sweeps(&["street_a", "vls128", "rellis", "indoor"])));
    check_refused(sweeps(&["semantickitti"]).into_iter().map(|(name, points)| {
        let twins = ["0,0.3,1,0,0,0", "0,-0.3,1,0,0,0.4"].map(|at| at.parse().unwrap());
        (name + ", twins", twins.map(|pose| moved(&points, pose, 1.0)).concat())
    }));
    let whole = sweeps(&["semantickitti", "pandaset", "street", "nuscenes"]);
    let pairs = whole.iter().zip(&whole[3..]);
    check_refused(pairs.map(|(a, b)| (format!("{} and {}", a.0, b.0), [&a.1[..], &b.1].concat())));
    check_thinned_pairs(sweeps(&["pandar64", "00_000000", "01_000009", "pandaset_001"]));
    check_far_and_moving(sweeps(&["street"]));
    check_fine_voxels(sweeps(&["close_range", "indoor", "street"]));
    check_inverted(sweeps(&["street", "pandaset_002"]), 1.0, f32::INFINITY);
    check_inverted(sweeps(&["street", "pandaset_002", "organized", "rellis"]), 3.0, 50.0);
    check_refused(CLIPS.into_iter().flat_map(|name| accumulated(name, &[2, 3, 5, 10])));
    let sizes = [0.2, 0.3].into_iter().cycle().zip(sweeps(&ALL));
    let thinned = sizes.map(|(size, (name, points))| (name + " in voxels", voxels(points, size)));
    check_refused(thinned.filter(|(_, points)| points.len() > 1100));
}

/// They pass as they are, however little is left of them.
fn check_untouched(sweeps: Vec<(String, Vec<Point>)>) {
    let mut faults = vec![];
    for (name, points) in sweeps {
        let mut shuffled = returns(&points);
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        let only =
            |keeps: fn(&Point) -> bool| Vec::from_iter(shuffled.iter().copied().filter(keeps));
        let driving = |&[x, y, z, intensity]: &Point| {
            let time = (f64::from(y.atan2(x)) / TAU + 1.06).fract() - 0.5;
            [x + 1.4 * time as f32, y, z, intensity]
        };
        let seconds = shuffled.iter().step_by(5).zip((1..40u8).cycle()).map(|(point, step)| {
            let farther = 1.0 + 0.01 * f32::from(step);
            [point[0] * farther, point[1] * farther, point[2] * farther, point[3]]
        });
        let rocking = |&[x, y, z, intensity]: &Point| {
            let roll = 0.05 * (f64::from(y.atan2(x)) / TAU + 1.06).fract() as f32;
            [x, y - roll * z, z + roll * y, intensity]
        };
        let mut rng = fastrand::Rng::with_seed(1);
        let drops = shuffled.iter().step_by(7).map(|&[x, y, z, _]| {
            let nearer = ((0.8 + 8.0 * rng.f32() * rng.f32()) / x.hypot(y).hypot(z)).min(0.8);
            [x * nearer, y * nearer, z * nearer, 0.0]
        });
        let in_rain = Vec::from_iter(shuffled.iter().copied().chain(drops));
        let is_blurred = is_blurred(&name);
        let variants = [
            ("as it is", points.clone()),
            ("a tenth", shuffled[..shuffled.len() / 10].to_vec()),
            ("2,400 points", shuffled[..2400].to_vec()),
            ("the front", only(|&[x, y, ..]| x > y.abs())),
            ("no ground", only(|point| point[2] > -1.2)),
            (
                "in millimetre steps",
                shuffled.iter().map(|p| p.map(|v| (v * 1e3).round() / 1e3)).collect(),
            ),
            (
                "compressed",
                shuffled.iter().map(|p| p.map(|v| (v / 0.017).round() * 0.017)).collect(),
            ),
            ("above the sensor", only(|point| point[2] > 0.0)),
            (
                "half the beams",
                only(|&[x, y, z, _]| (40.0 * z / x.hypot(y) + 99.0) as i32 % 2 == 0),
            ),
            ("with second returns", shuffled.iter().copied().chain(seconds).collect()),
            ("in rain", in_rain.clone()),
            ("moving at 14 m/s", shuffled.iter().map(driving).collect()),
            ("moving in rain", in_rain.iter().map(driving).collect()),
            ("moving on rough ground", shuffled.iter().map(rocking).collect()),
        ];
        // A sweep's motion is removed only once.
        for (variant, points) in
            variants.iter().filter(|it| !(is_blurred && it.0.starts_with("moving")))
        {
            match prepare(points, SensorModel::Ot128).map(|sweep| sweep.placement().clone()) {
                Ok(found) => {
                    let is_tilted = name.contains("tilted");
                    let is_low = is_tilted || name.contains("vlp32");
                    if found.origin != [0.0; 3]
                        || found.unit_scale != 1.0
                        || found.levelled && !is_tilted
                        || found.raised != 0.0 && !is_low
                    {
                        faults.push(format!("{name}, {variant}: {found}"));
                    }
                }
                Err(error) => faults.push(format!("{name}, {variant}: {error}")),
            }
        }
        let [first, second] =
            [&points, &shuffled].map(|it| prepare(it, SensorModel::Qt128).unwrap());
        assert_eq!(first.placement(), second.placement(), "{name}");
        let seen = first.scan().points().iter().map(|point| &point[..3]);
        let given = returns(&points);
        assert!(seen.take(given.len()).eq(given.iter().map(|point| &point[..3])), "{name}");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check_other_frames(sweeps: Vec<(String, Vec<Point>)>) {
    let mut faults = vec![];
    for (turn, (name, points)) in (1..).zip(sweeps) {
        let own = prepare(&points, SensorModel::Qt128).unwrap().placement().clone();
        let (yaw, tilt) = (f64::from(turn) % TAU, (5.0 + f64::from(turn % 9) * 5.0).to_radians());
        for (pose, per_metre) in [
            ([1.2, 0.0, 1.8, 0.0, 0.0, 0.0], 1.0),
            ([5000.0, -4000.0, 300.0, 0.0, 0.0, yaw], 1.0),
            ([0.0, 0.0, 0.0, 0.0, tilt, yaw], 1.0),
            ([0.0, 0.0, 0.0, TAU / 2.0, 0.0, 0.0], 1.0),
            ([0.0; 6], 1000.0),
            ([0.0; 6], 100.0),
        ] {
            if pose[3] != 0.0 && own.up.is_none() {
                continue;
            }
            let sweep = match prepare(
                &moved(&points, Pose::from_numbers(&pose).unwrap(), per_metre),
                SensorModel::Qt128,
            ) {
                Ok(sweep) => sweep,
                Err(error) => {
                    faults.push(format!("{name} at {pose:?} times {per_metre}: {error}"));
                    continue;
                }
            };
            // Yaw cannot be found, so each point must have its own height and its own range.
            let pairs = sweep.scan().points().iter().zip(sweep.scan().sources());
            let errors = pairs.map(|(seen, &source)| {
                let [x, y, z, _] = points[source as usize];
                let error = (seen[0].hypot(seen[1]) - x.hypot(y)).hypot(seen[2] - z);
                if x.hypot(y) < 10.0 { error } else { 0.0 }
            });
            let error = errors.fold(0.0, f32::max);
            if error > if is_blurred(&name) { 0.5 } else { 0.05 } {
                faults.push(format!("{name} at {pose:?}: {error} m off, {}", sweep.placement()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// They pass although their far rings are nearly those of a front and a rear sensor.
fn check_far_and_moving(sweeps: Vec<(String, Vec<Point>)>) {
    for (name, points) in sweeps {
        for (nearest, metres) in [(15.0, 1.1), (11.0, 1.3)] {
            let far = points.iter().copied().filter(|&[x, y, ..]| x.hypot(y) > nearest);
            let sweep = prepare(&driving(&Vec::from_iter(far), metres), SensorModel::Ot128);
            assert_eq!(sweep.err(), None, "{name} beyond {nearest} m");
        }
    }
}

/// Two sensors at a vehicle's ends are refused, where as few points of a fast one pass.
fn check_thinned_pairs(sweeps: Vec<(String, Vec<Point>)>) {
    for (name, points) in sweeps {
        let ends =
            ["3,0,2,0,0,0", "-1,0,2,0,0,3"].map(|at| moved(&points, at.parse().unwrap(), 1.0));
        check_refused([(name.clone(), some(ends.concat(), 20_000))].into_iter());
        let metres = if is_blurred(&name) { 0.0 } else { 3.0 };
        for count in [1200, 5000, 10_000, 20_000] {
            let fast = driving(&some(points.clone(), count), metres);
            assert_eq!(prepare(&fast, SensorModel::Ot128).err(), None, "{count} of {name}");
        }
    }
}

/// They pass although a voxel's centroid may lie between two rings.
fn check_fine_voxels(sweeps: Vec<(String, Vec<Point>)>) {
    for (name, points) in sweeps {
        for size in [0.01, 0.02, 0.05, 0.1] {
            let sweep = prepare(&centroids(&returns(&points), size), SensorModel::Ot128);
            let origin = sweep.map(|sweep| sweep.placement().origin);
            assert_eq!(origin, Ok([0.0; 3]), "{name} in voxels of {size} m");
        }
    }
}

/// They are turned over, although they are cropped to this height and reach.
fn check_inverted(sweeps: Vec<(String, Vec<Point>)>, top: f32, reach: f32) {
    for (name, mut points) in sweeps {
        points.retain(|&[x, y, z, _]| z < top && x.hypot(y) < reach);
        let inverted = Vec::from_iter(points.iter().map(|&[x, y, z, i]| [x, -y, -z, i]));
        assert!(prepare(&inverted, SensorModel::Ot128).unwrap().placement().levelled, "{name}");
    }
}

fn check_refused(clouds: impl Iterator<Item = (String, Vec<Point>)>) {
    let passed = clouds.filter(|(_, points)| {
        !matches!(prepare(points, SensorModel::Ot128), Err(Error::Placement(_)))
    });
    assert_eq!(Vec::from_iter(passed.map(|(name, _)| name)), [""; 0]);
}

/// Each sweep as a vehicle's several sensors, and with a small one beside it.
fn merges(streets: Vec<(String, Vec<Point>)>) -> impl Iterator<Item = (String, Vec<Point>)> {
    let small = sweeps(&["qt64_tilted"]).remove(0).1;
    streets.into_iter().flat_map(move |(name, points)| {
        let at = |points: &[Point], pose: &str| moved(&returns(points), pose.parse().unwrap(), 1.0);
        let part = |middle: f32, degrees: f32, pose| {
            let off = |p: &Point| (p[1].atan2(p[0]).to_degrees() - middle + 540.0) % 360.0 - 180.0;
            at(
                &Vec::from_iter(points.iter().copied().filter(|p| off(p).abs() < degrees / 2.0)),
                pose,
            )
        };
        let corners = [part(120.0, 120.0, "0,0.9,2,0,0,0"), part(-120.0, 120.0, "0,-0.9,2,0,0,0")];
        let rigs = [
            ("ends", [part(0.0, 180.0, "3.5,0,2,0,0,0"), part(180.0, 180.0, "-1,0,2,0,0,0")]),
            ("sides", [part(90.0, 180.0, "1,1,2,0,0,0"), part(-90.0, 180.0, "1,-1,2,0,0,0")]),
            ("thirds", [part(0.0, 120.0, "3,0,2,0,0,0"), corners.concat()]),
            ("rear", [part(0.0, 270.0, "0,0,0,0,0,0"), part(180.0, 90.0, "-2,0,0,0,0,0")]),
            ("roof", [at(&points, "1,0.5,2,0,0,0"), at(&points, "1,-0.5,2,0,0,0.02")]),
            ("blind spot", [points.clone(), at(&small, "1,0.9,-0.9,0,0.65,1.57")]),
        ];
        rigs.map(|(rig, parts)| (format!("{name}, {rig}"), parts.concat()))
    })
}

/// Each sweep as a small robot's front and rear sensors.
fn close_halves(sweeps: Vec<(String, Vec<Point>)>) -> impl Iterator<Item = (String, Vec<Point>)> {
    sweeps.into_iter().flat_map(|(name, points)| {
        [0.7, 1.0, 1.2].map(|apart: f32| {
            let mounted = |&[x, y, z, i]: &Point| [x + (apart / 2.0).copysign(x), y, z + 1.8, i];
            (format!("{name}, {apart} m apart"), returns(&points).iter().map(mounted).collect())
        })
    })
}

/// So many of a clip's sweeps: all their points, some of them, as a map, and without their poses.
fn accumulated(name: &str, counts: &[usize]) -> impl Iterator<Item = (String, Vec<Point>)> {
    let sweeps = clip(name);
    counts.iter().flat_map(move |&count| {
        let each = sweeps[..count].iter().flat_map(|(points, pose)| moved(points, *pose, 1.0));
        let mut all = Vec::from_iter(each);
        fastrand::Rng::with_seed(1).shuffle(&mut all);
        let some = all[..50_000].to_vec();
        let ahead = Vec::from_iter(all.iter().copied().filter(|&[x, y, ..]| x > y.abs()));
        let unposed = sweeps[..count].iter().flat_map(|(points, _)| points.clone()).collect();
        let map = voxels(all.clone(), 0.1);
        let kinds =
            [("some", some), ("ahead", ahead), ("a map", map), ("all", all), ("unposed", unposed)];
        kinds.map(|(kind, points)| (format!("{count} of clip {name}, {kind}"), points))
    })
}

fn centroids(points: &[Point], size: f32) -> Vec<Point> {
    let mut cells = std::collections::BTreeMap::<_, Vec<Point>>::new();
    for point in points {
        let cell = [0, 1, 2].map(|axis| (point[axis] / size).floor() as i32);
        cells.entry(cell).or_default().push(*point);
    }
    let mean = |all: &Vec<Point>| {
        [0, 1, 2, 3].map(|part| all.iter().map(|it| it[part]).sum::<f32>() / all.len() as f32)
    };
    cells.values().map(mean).collect()
}

fn voxels(mut points: Vec<Point>, size: f64) -> Vec<Point> {
    let mut cells = std::collections::HashSet::new();
    let cell = |point: &Point| [0, 1, 2].map(|axis| (f64::from(point[axis]) / size).floor() as i32);
    points.retain(|point| cells.insert(cell(point)));
    points
}
