//! `--format semantickitti` and `nuscenes`, and the loop through them. `frnet_io` tests the layouts.

use frnet_core::Cloud;
use serde_json::{Value, json};

use crate::support::{SMALL_MODEL, Scratch, bin_file, street};

const SEQUENCE: &str = "set/sequences/00";

/// Three sweeps of a vehicle that stands still, as a bag and as a sequence, and their poses.
fn with_a_drive() -> Scratch {
    let scratch = Scratch::new();
    let sweep = |frame: i64| (1_000_000_000 + frame * 100_000_000, Cloud::from_points(&street()));
    scratch.write_bag("drive.mcap", &[0, 1, 2].map(sweep));
    (0..3).for_each(|frame| {
        scratch.write(&format!("in/08/velodyne/{frame}.bin"), bin_file(&street()))
    });
    for name in ["poses.txt", "in/08/poses.txt"] {
        scratch.write(name, "1 0 0 0 0 1 0 0 0 0 1 0\n".repeat(3));
    }
    scratch.write("in/08/calib.txt", "Tr: 1 0 0 0 0 1 0 0 0 0 1 0");
    scratch
}

fn json_file(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_slice(&scratch.read(name)).unwrap()
}

#[test]
fn a_bag_becomes_either_data_set_with_the_models_labels_and_that_sets_intensity() {
    let scratch = with_a_drive();
    scratch.segment("drive.mcap -o frames --format label --label-ids semantickitti").succeeds();
    for (format, out, sweep, most) in [
        ("semantickitti", "set", "set/sequences/00/velodyne/000002.bin", 1.0),
        ("nuscenes", "t4", "t4/data/LIDAR_TOP/000002.pcd.bin", 255.0),
    ] {
        scratch
            .segment(&format!("drive.mcap -o {out} --format {format} --poses poses.txt"))
            .succeeds();
        let cloud = scratch.cloud(sweep);
        assert_eq!(cloud.point_count(), street().len());
        for (written, given) in cloud.reader().unwrap().values().zip(street()) {
            assert_eq!(written[..3], given.map(f64::from)[..3]);
            assert!((written[3] / most - f64::from(given[3]) / 255.0).abs() < 1e-5);
        }
        // It says its classes, and the model gives the same labels again.
        let scale = format!("--intensity-scale {}", 255.0 / most);
        let again = scratch.run(&format!("eval {out} --json {scale} {SMALL_MODEL}"));
        assert!(again.logs("is model-labelled").json()["accuracy"].as_f64().unwrap() > 0.99);
    }
    let labels = scratch.read(&format!("{SEQUENCE}/labels/000002.label"));
    assert_eq!(labels, scratch.read("frames/0000000001200000000.label"));
    for folder in [SEQUENCE, "t4"] {
        assert_eq!(
            json_file(&scratch, &format!("{folder}/frnet.json"))["labels"],
            "model-labelled"
        );
    }
    assert_eq!(scratch.run("eval set --predictions t4 --json").json()["mean_iou"], 1.0);
    scratch
        .run("eval t4 --predictions set --classes semantickitti")
        .fails_with("known to have other ids");
    scratch.segment("in/08/velodyne/0.bin -o one --format nuscenes").fails_with("needs a drive");
}

#[test]
fn a_correction_survives_reruns_and_reaches_maps_and_other_data_sets() {
    let scratch = with_a_drive();
    let export =
        |options| scratch.segment(&format!("in -o set --format semantickitti --json {options}"));
    let first = export("").json();
    let file = "set/sequences/08/labels/000001.label";
    let poles = [80, 0, 0, 0].repeat(street().len());
    scratch.write(file, &poles);
    let before = scratch.contents_below("set");
    let second = export("").json();
    assert_eq!(
        json!([second["skipped"], second["points"]]),
        json!([1, first["points"]]),
        "{second}"
    );
    export("--vote").fails_with("not replacing set/sequences/08/labels/000001.label");
    let onto_itself = "segment set/sequences/08 --use-labels -o set --format semantickitti --force";
    scratch
        .run(&onto_itself.replace("/sequences/08", "/sequences"))
        .fails_with("part of the input");
    assert_eq!(scratch.contents_below("set"), before);

    let convert =
        || scratch.run("segment set --use-labels -o copy --format semantickitti").succeeds();
    convert();
    assert_eq!(scratch.read("copy/sequences/08/labels/000001.label"), poles);
    let sweep = "sequences/08/velodyne/000001.bin";
    assert_eq!(scratch.read(&format!("copy/{sweep}")), scratch.read(&format!("set/{sweep}")));
    let origin = &json_file(&scratch, "copy/sequences/08/frnet.json")["labels"];
    assert_eq!(origin, "model-labelled, with any corrections that the input had");

    let trees = [70, 0, 0, 0].repeat(street().len());
    (0..3).for_each(|frame| scratch.write(&file.replace("1.", &format!("{frame}.")), &trees));
    convert();
    assert_eq!(scratch.read("copy/sequences/08/labels/000001.label"), trees);
    scratch.run("map set --use-labels -o map.pcd").succeeds();
    let classes = scratch.cloud("map.pcd").class_ids().unwrap();
    assert!(classes.len() > 100 && classes.iter().all(|&class| class == 4));
}

#[test]
fn labels_of_unknown_origin_are_not_called_a_models_and_own_classes_need_their_own_ids() {
    let scratch = with_a_drive();
    let ones = [1, 0, 0, 0].repeat(street().len());
    (0..3).for_each(|frame| scratch.write(&format!("in/08/labels/{frame}.label"), &ones));
    let convert = |options: &str| {
        let classes = "-p class_names:=[floor,rack]";
        scratch
            .run(&format!("segment in/08 --use-labels -o t4 --format nuscenes {classes} {options}"))
    };
    convert("--input-ids model").fails_with("nuscenes has no id for the class floor");
    convert("--label-ids model").succeeds();
    assert_eq!(json_file(&scratch, "t4/frnet.json")["labels"], "those that came with the input");
    let report = scratch.run("eval t4 --predictions t4 --json").json();
    assert_eq!(report["iou"], json!({"rack": 1.0}));
}

#[test]
fn a_rerun_keeps_the_sweeps_that_its_input_has_lost() {
    let scratch = with_a_drive();
    let export = |options| scratch.segment(&format!("in -o set --format semantickitti {options}"));
    export("").succeeds();
    let before = scratch.contents_below("set");
    scratch.write("in/08/velodyne/2.bin", [0; 5]);
    export("--no-strict").fails_with("gives 2 of its 3 sweeps");
    assert!(scratch.contents_below("set") == before);
    export("--no-strict --force").succeeds();
    assert!(!scratch.path("set/sequences/08/velodyne/000002.bin").exists());
}

#[test]
fn stored_labels_give_the_intensity_that_the_model_saw() {
    let scratch = with_a_drive();
    let photons = Vec::from_iter(street().iter().map(|&[x, y, z, i]| [x, y, z, 19.0 * i]));
    let sweep = |frame: i64| (1_000_000_000 + frame * 100_000_000, Cloud::from_points(&photons));
    scratch.write_bag("drive.mcap", &[0, 1, 2].map(sweep));
    let export = "--format semantickitti --poses poses.txt";
    scratch.segment(&format!("drive.mcap -o direct {export}")).succeeds();
    let stored = || scratch.run(&format!("segment labelled.mcap --use-labels -o stored {export}"));
    scratch.segment("drive.mcap -o labelled.mcap").succeeds();
    stored().fails_with("lack their intensity");
    scratch.segment("drive.mcap -o labelled.mcap --keep-fields").succeeds();
    stored().succeeds();
    let [direct, stored] = ["direct", "stored"]
        .map(|set| scratch.cloud(&format!("{set}/sequences/00/velodyne/000001.bin")));
    let mut pairs = direct.reader().unwrap().values().zip(stored.reader().unwrap().values());
    assert!(pairs.all(|(direct, stored)| (direct[3] - stored[3]).abs() < 1e-6));
}
