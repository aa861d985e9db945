//! `frnet demo`, which needs nothing but the binary.

use crate::support::Scratch;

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
