//! `frnet demo`, which needs nothing but the binary.

use frnet_models::{Lidar, street_sweep};

use crate::support::{Scratch, bin_file};

/// The number that follows `words` at the start of a line.
fn figure(text: &str, words: &str) -> f64 {
    let rest = text.lines().find_map(|line| line.strip_prefix(words));
    rest.unwrap_or_else(|| panic!("no {words} in: {text}")).trim().parse().unwrap()
}

#[test]
fn it_labels_a_street_correctly_and_draws_it() {
    for options in ["", "--sensor qt128"] {
        let scratch = Scratch::new();
        scratch.write("autoware_data/ml_models/lidar_frnet/frnet_ot128.onnx", "not to be used");
        let text = scratch.run(&format!("demo --backend cpu {options}")).succeeds().stdout;
        assert!(text.contains("the demo model (not Autoware's)"), "{text}");
        for class in ["drivable_surface", "sidewalk", "manmade", "vegetation", "car"] {
            assert!(figure(&text, class) > 200.0, "{text}");
        }
        assert!(figure(&text, "inference") > 0.0, "{text}");
        let right = text.lines().find_map(|line| line.split_once(" % of the")).unwrap().0;
        assert!(right.parse::<f64>().unwrap() > 85.0, "{text}");
        assert!(scratch.read("frnet_demo.png").starts_with(b"\x89PNG"));
    }
}

#[test]
fn both_models_are_named_and_state_the_mountings_that_they_learned() {
    let scratch = Scratch::new();
    for name in ["demo", "demo-small"] {
        let outcome = scratch.run(&format!("info {name} --json")).succeeds();
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
        let report = outcome.json();
        assert_eq!((&report["model"], &report["demo"]), (&name.into(), &true.into()));
        let number = |value: &serde_json::Value| value.as_f64().unwrap() as f32;
        let value = |key: &str| &report["description"][key]["value"];
        assert_eq!(number(value("trained_tilt_deg")), Lidar::RANDOM_TILT_DEG);
        assert_eq!([0, 1].map(|end| number(&value("trained_heights")[end])), Lidar::RANDOM_HEIGHTS);
    }
}

#[test]
fn the_small_model_finds_the_ground_of_sparse_sensors() {
    let scratch = Scratch::new();
    let (mut both, mut either) = (0, 0);
    for seed in 0..4 {
        let sweep = street_sweep(&Lidar::random_within(seed, 16).with_azimuth_steps(600), seed);
        scratch.write("sweep.bin", bin_file(&sweep.points));
        let files = format!("sweep.bin -o {seed}.label --label-ids model");
        scratch.run(&format!("segment {files} --model demo-small -p check_pose:=false")).succeeds();
        for (label, truth) in scratch.read(&format!("{seed}.label")).chunks(4).zip(sweep.labels) {
            let is_ground = [label[0], truth].map(|class| class <= 2);
            both += u32::from(is_ground[0] && is_ground[1]);
            either += u32::from(is_ground[0] || is_ground[1]);
        }
    }
    assert!(f64::from(both) > 0.85 * f64::from(either), "{both} of {either}");
}

#[test]
fn the_seed_chooses_the_street_and_the_saved_sweep_can_be_labelled() {
    let scratch = Scratch::new();
    for (name, seed) in [("a", 7), ("b", 7), ("c", 8)] {
        let files = format!("-o {name}.png --save-sweep {name}.pcd");
        scratch.run(&format!("demo --sensor qt128 --seed {seed} {files}")).succeeds();
    }
    assert!(scratch.read("a.png") == scratch.read("b.png"));
    assert!(scratch.read("a.pcd") != scratch.read("c.pcd"));
    scratch.run("segment a.pcd --model demo --sensor qt128 -o again.png").succeeds();
    assert!(scratch.read("again.png").starts_with(b"\x89PNG"));
}

#[test]
fn outputs_of_another_kind_and_missing_models_are_refused() {
    let scratch = Scratch::new();
    scratch.run("demo -o street.jpg").fails_with("ends in .png");
    scratch.run("demo --save-sweep street.bin").fails_with("ends in .pcd");
    scratch.run("demo --model absent.onnx").fails_with("absent.onnx");
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 0);
}
