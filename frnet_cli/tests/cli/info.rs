use serde_json::{Value, json};

use crate::support::{Outcome, Scratch, bin_file, public_data};

#[test]
fn means_are_over_the_finite_points() {
    let scratch = Scratch::new();
    let points =
        [[3.0, 6.0, -9.0, 30.0], [0.0; 4], [f32::NAN, 1.0, 1.0, 99.0], [0.0, 0.0, 3.0, 3.0]];
    scratch.write("A.BIN", bin_file(&points));
    let expected = json!({
        "points": 4, "finite": 3, "at_origin": 1,
        "mean_x": 1.0, "mean_y": 2.0, "mean_z": -2.0, "mean_intensity": 11.0,
    });
    assert_agrees(&scratch.run("info A.BIN --json").json(), &expected, "A.BIN");
    assert!(scratch.run("info A.BIN").succeeds().stdout.contains("mean_intensity   11.0000\n"));
    scratch.write("xyz.bin", &bin_file(&points)[..12]);
    let expected = json!({ "points": 1, "mean_intensity": null });
    assert_agrees(&scratch.run("info xyz.bin --columns 3 --json").json(), &expected, "xyz.bin");
}

#[test]
fn a_bin_whose_values_suggest_another_count_is_read_so_with_a_warning() {
    let scratch = Scratch::new();
    scratch.write("four.pcd.bin", bin_file(&[[5.0, -2.0, -1.0, 9.0]; 100]));
    let guessed = scratch.run("info four.pcd.bin --json");
    assert!(guessed.stderr.contains("give --columns 4"), "{}", guessed.stderr);
    assert_eq!(guessed.json()["points"], 100);
    let told = scratch.run("info four.pcd.bin --columns 4 --json");
    assert_eq!(told.stderr, "");
    assert_eq!(told.json()["points"], 100);
}

#[test]
fn a_folder_is_described_input_by_input() {
    let scratch = Scratch::new();
    scratch.write("in/deep/a.bin", bin_file(&[[1.0; 4]]));
    scratch.write("in/bad.pcd", "");
    let inputs = &scratch.run("info in --json").json()["inputs"];
    assert_eq!(inputs["deep/a.bin"]["points"], 1);
    assert!(inputs["bad.pcd"]["error"].as_str().unwrap().contains("not a PCD file"));
}

#[test]
fn a_model_is_described() {
    let scratch = Scratch::new();
    scratch.write("models/frnet_qt128.onnx", frnet_models::DEMO_QT128);
    let expected = json!({ "sensor": "qt128", "grid": [128, 256], "classes": 27, "demo": true });
    for input in ["demo --sensor qt128", "models", "models/frnet_qt128.onnx"] {
        assert_agrees(&scratch.run(&format!("info {input} --json")).json(), &expected, input);
    }
}

#[test]
#[ignore = "needs the public recordings in FRNET_TEST_DATA; scripts/test then runs it"]
fn every_public_file_matches_its_expected_values() {
    let data = public_data();
    let expected = std::fs::read(data.join("expected.json")).unwrap();
    let expected: serde_json::Map<_, _> = serde_json::from_slice(&expected).unwrap();
    assert!(!expected.is_empty());
    for (name, mut expected) in expected {
        let found = Outcome::of(Scratch::new().command("info --json").arg(data.join(&name))).json();
        // The other keys describe the labels, or how the values were taken.
        let described = |key: &str| {
            ["topics", "points", "finite", "at_origin", "intensity_range"].contains(&key)
                || key.starts_with("mean_")
        };
        expected.as_object_mut().unwrap().retain(|key, _| described(key));
        assert_agrees(&found, &expected, &name);
        let topics = |report: &Value| report["topics"].as_object().map(|topics| topics.len());
        assert_eq!(topics(&found), topics(&expected), "{name}");
    }
}

/// `found` may have more keys.
fn assert_agrees(found: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(entries) => entries.iter().for_each(|(key, value)| {
            let found = found.get(key).unwrap_or_else(|| panic!("{place} has no {key}"));
            assert_agrees(found, value, &format!("{place} {key}"));
        }),
        Value::Array(items) => {
            (0..items.len()).for_each(|k| assert_agrees(&found[k], &items[k], place))
        }
        Value::Number(number) if number.is_f64() => {
            let (found, expected) = (found.as_f64().expect(place), number.as_f64().unwrap());
            assert!((found - expected).abs() <= 1e-9 * (1.0 + expected.abs()), "{place}: {found}");
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}
