//! What the data sets' own tools rely on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use frnet_core::{Classes, Cloud};
use frnet_io::{
    DataSetBox, DataSetFormat, DataSetOptions, DataSetSweep, DataSetWriter, FrameCounts,
    InputIdentity, OutputRule, Provenance, Result, find_labels, is_model_labelled, read_labels,
};
use serde_json::{Value, json};

const CAR: u8 = 5;
const POINTS: [[f32; 3]; 4] = [[9.0, 1.0, 0.0], [0.0; 3], [f32::NAN; 3], [4.0, 2.0, -1.0]];

/// Turned a quarter to the left, far from the origin, and `metres` along its own x.
fn pose(metres: f64) -> [[f64; 4]; 3] {
    [[0.0, -1.0, 0.0, 5e5], [1.0, 0.0, 0.0, 4e6 + metres], [0.0, 0.0, 1.0, 0.0]]
}

fn write(format: DataSetFormat, output: &Path, input: &str, sweeps: &[(usize, u32)]) -> Result<()> {
    write_and(format, output, input, sweeps, |_| ())
}

/// Writes a sweep for each sensor and part that are given, a metre and 0.1 s apart.
fn write_and(
    format: DataSetFormat,
    output: &Path,
    input: &str,
    sweeps: &[(usize, u32)],
    before_the_end: impl FnOnce(&mut Provenance),
) -> Result<()> {
    let classes = Classes::default();
    let mut provenance = Provenance {
        model_sha256: Some("0".into()),
        ..Provenance::new(InputIdentity::of_bytes(input, input.as_bytes()))
    };
    let input = tempfile::NamedTempFile::new()?;
    let options = DataSetOptions {
        format,
        label_ids: format.label_ids(&classes)?,
        classes,
        sensors: vec!["top".into(), "../left".into()],
        is_model_labelled: true,
        provenance: provenance.clone(),
        input: input.path().into(),
    };
    let mut writer = DataSetWriter::create(output, options, OutputRule::new(false, "--force"))?;
    let cloud = Cloud::from_points(&POINTS.map(|[x, y, z]| [x, y, z, 0.0]));
    for (step, &(sensor, part)) in (0..).zip(sweeps) {
        let pose = pose(step.into());
        let car = DataSetBox { instance: 7, class: CAR, pose, size: [4.0, 2.0, 1.5], points: 1 };
        writer.add(&DataSetSweep {
            sensor,
            part,
            counts: &FrameCounts::default(),
            stamp_ns: 1_700_000_000_000_000_000 + i64::from(step) * 100_000_000,
            pose,
            cloud: &cloud,
            points: &POINTS,
            intensities: &[0.2, 0.0, 0.0, 3.0],
            classes: &[CAR, 255, 255, 255],
            instances: &[7, 0, 0, 0],
            boxes: &[car],
        })?;
    }
    before_the_end(&mut provenance);
    writer.finish(&provenance)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| !path.ends_with(".frnet")).collect()
}

fn little_endian<const N: usize>(values: [f32; N]) -> Vec<u8> {
    values.map(f32::to_le_bytes).concat()
}

fn json(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn each_sensor_and_part_is_a_sequence_with_poses_from_its_first_sweep() {
    let folder = tempfile::tempdir().unwrap();
    let format = DataSetFormat::SemanticKitti;
    write(format, folder.path(), "a", &[(0, 0), (1, 0), (0, 0), (0, 1)]).unwrap();
    let path = |name: &str| folder.path().join("sequences").join(name);
    let numbers = |name| -> Vec<f64> {
        let text = fs::read_to_string(path(name)).unwrap();
        text.split_whitespace().map(|word| word.parse().unwrap()).collect()
    };
    assert_eq!(numbers("00/times.txt"), [0.0, 0.2]);
    let forward = |x| [1.0, 0.0, 0.0, x, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0];
    assert_eq!(numbers("00/poses.txt"), [forward(0.0), forward(2.0)].concat());
    let points = little_endian([9.0, 1.0, 0.0, 0.2, 4.0, 2.0, -1.0, 1.0]);
    assert_eq!(fs::read(path("00/velodyne/000001.bin")).unwrap(), points);
    assert_eq!(fs::read(path("00/labels/000001.label")).unwrap(), [10, 0, 7, 0, 0, 0, 0, 0]);
    for (name, sensor, part, sweeps) in
        [("00", "top", 0, 2), ("01", "../left", 0, 1), ("02", "top", 1, 1)]
    {
        let manifest = json(path(name).join("frnet.json"));
        let facts = &manifest["sequence"];
        assert_eq!(
            json!([facts["sensor"], facts["part"], manifest["sweeps"]]),
            json!([sensor, part, sweeps])
        );
        assert_eq!(
            json!([manifest["labels"], manifest["complete"]]),
            json!(["model-labelled", true])
        );
    }
    assert!(format.is_whole(folder.path()));
    fs::remove_file(path("02/labels/000000.label")).unwrap();
    assert!(!format.is_whole(folder.path()));

    // Another drive's sequence is stepped over, and nothing stays of the longer run.
    write(format, &path("03"), "b", &[(0, 0)]).unwrap();
    write(format, folder.path(), "a", &[(0, 0), (0, 1), (0, 2), (0, 3)]).unwrap();
    assert_eq!(json(path("04/frnet.json"))["input"], "a");
    write(format, folder.path(), "a", &[(0, 0)]).unwrap();
    let files =
        ["00", "01", "02", "03", "04"].map(|name| entries(&path(name).join("labels")).len());
    assert_eq!(files, [1, 0, 0, 1, 0]);
}

#[test]
fn every_token_of_the_tables_leads_somewhere_and_every_chain_is_whole() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    write(DataSetFormat::NuScenes, root, "a", &[(0, 0), (1, 0), (0, 0), (0, 0), (0, 1)]).unwrap();
    let table = |path: PathBuf| {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        (name, json(path).as_array().unwrap().clone())
    };
    let tables = BTreeMap::from_iter(entries(&root.join("annotation")).into_iter().map(table));
    let counts = json!(BTreeMap::from_iter(tables.iter().map(|(name, rows)| (name, rows.len()))));
    let expected = json!({
        "attribute": 0, "calibrated_sensor": 2, "category": 32, "ego_pose": 5, "instance": 2,
        "lidarseg": 5, "log": 1, "map": 1, "sample": 4, "sample_annotation": 4, "sample_data": 5,
        "scene": 2, "sensor": 2, "visibility": 1,
    });
    assert_eq!(counts, expected);
    let get = |table: &str, token: &Value| {
        let found = tables[table].iter().find(|row| row["token"] == *token);
        found.unwrap_or_else(|| panic!("no {table} has the token {token}"))
    };
    for (name, rows) in &tables {
        assert_eq!(
            BTreeSet::from_iter(rows.iter().map(|row| row["token"].as_str())).len(),
            rows.len()
        );
        for row in rows {
            for (key, value) in row.as_object().unwrap() {
                let target = key.trim_start_matches("first_").trim_start_matches("last_");
                match (key.as_str(), target.strip_suffix("_token")) {
                    (_, Some("annotation")) => drop(get("sample_annotation", value)),
                    (_, Some(table)) => drop(get(table, value)),
                    ("next", _) if value != "" => {
                        assert_eq!(get(name, value)["prev"], row["token"])
                    }
                    ("filename", _) => assert!(root.join(value.as_str().unwrap()).is_file()),
                    _ => {}
                }
            }
        }
    }
    let scene = &tables["scene"][0];
    let next = |sample: &&Value| (sample["next"] != "").then(|| get("sample", &sample["next"]));
    let samples = std::iter::successors(Some(get("sample", &scene["first_sample_token"])), next);
    assert_eq!((samples.count(), &scene["nbr_samples"]), (3, &json!(3)));
    assert_eq!(scene["description"], "Labels: model-labelled");
    let annotation = &tables["sample_annotation"][0];
    assert_eq!(annotation["size"], json!([2.0, 4.0, 1.5]));
    let category = &get("instance", &annotation["instance_token"])["category_token"];
    assert_eq!(get("category", category)["name"], "vehicle.car");
    let pose = &tables["ego_pose"][0];
    assert_eq!(pose["timestamp"], 1_700_000_000_000_000_i64);
    let rotation = [0, 1, 2, 3].map(|index| pose["rotation"][index].as_f64().unwrap() as f32);
    assert_eq!(rotation, [0.5_f32.sqrt(), 0.0, 0.0, 0.5_f32.sqrt()]);

    let sweep = root.join("data/LIDAR_1____LEFT/000000.pcd.bin");
    let points = little_endian([9.0, 1.0, 0.0, 51.0, -1.0, 4.0, 2.0, -1.0, 255.0, -1.0]);
    assert_eq!(fs::read(&sweep).unwrap(), points);
    let labels = read_labels(&find_labels(&sweep).unwrap().unwrap(), &sweep, 2).unwrap();
    assert_eq!([labels[0].id, labels[1].id], [17, 0]);
    assert!(DataSetFormat::NuScenes.is_whole(root));

    // The devkit refuses a folder with more label files than records.
    write(DataSetFormat::NuScenes, root, "a", &[(0, 0)]).unwrap();
    assert_eq!(entries(&root.join("lidarseg/annotation")).len(), 1);
}

#[test]
fn a_data_set_with_a_correction_or_of_another_input_stays_as_it_is() {
    for (format, sweep) in DataSetFormat::ALL
        .into_iter()
        .zip(["sequences/00/velodyne/000001.bin", "data/LIDAR_TOP/000001.pcd.bin"])
    {
        let folder = tempfile::tempdir().unwrap();
        let rerun = |input| write(format, folder.path(), input, &[(0, 0)]).unwrap_err().to_string();
        write(format, folder.path(), "a", &[(0, 0), (0, 0)]).unwrap();
        assert!(rerun("b").contains("of another input, a"));
        let labels = find_labels(&folder.path().join(sweep)).unwrap().unwrap();
        let mut corrected = fs::read(&labels).unwrap();
        corrected[0] = 30;
        fs::write(&labels, &corrected).unwrap();
        assert!(rerun("a").contains("was changed after it was written"));
        assert_eq!(fs::read(&labels).unwrap(), corrected);
        assert!(format.is_whole(folder.path()) && is_model_labelled(&labels));
    }
}

#[test]
fn a_rerun_replaces_nothing_until_it_is_whole() {
    for (format, sweep) in DataSetFormat::ALL
        .into_iter()
        .zip(["sequences/00/velodyne/000001.bin", "data/LIDAR_TOP/000001.pcd.bin"])
    {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let sweeps = || format.recorded_counts(root).unwrap().len();
        let listing = || {
            [root, &root.join("sequences")].map(|it| fs::read_dir(it).map_or(0, Iterator::count))
        };
        write(format, root, "a", &[(0, 0); 3]).unwrap();
        let before = listing();
        write_and(format, root, "a", &[(0, 0)], |run| run.partial = true).unwrap();
        assert_eq!((sweeps(), format.is_whole(root), listing()), (3, true, before));

        write(format, root, "a", &[(0, 0); 2]).unwrap();
        assert_eq!((sweeps(), format.is_whole(root), listing()), (2, true, before));

        let labels = find_labels(&root.join(sweep)).unwrap().unwrap();
        let correct = |_: &mut _| fs::write(&labels, "corrected").unwrap();
        let refusal = write_and(format, root, "a", &[(0, 0)], correct).unwrap_err().to_string();
        assert!(refusal.contains("was changed after it was written"), "{refusal}");
        assert_eq!((sweeps(), format.is_whole(root), listing()), (2, true, before));
        assert_eq!(fs::read(labels).unwrap(), b"corrected");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_rerun_follows_a_link_to_another_disk() {
    let format = DataSetFormat::SemanticKitti;
    for linked in ["sequences/00", "sequences/00/velodyne"] {
        let (root, disk) =
            (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/dev/shm").unwrap());
        let link = root.path().join(linked);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(disk.path(), &link).unwrap();
        for sweeps in [3, 2] {
            write(format, root.path(), "a", &vec![(0, 0); sweeps]).unwrap();
            assert_eq!(format.recorded_counts(root.path()).unwrap().len(), sweeps);
            assert!(format.is_whole(root.path()) && link.is_symlink());
        }
    }
}
