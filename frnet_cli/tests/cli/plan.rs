use std::io::Read;

use serde_json::Value;

use crate::support::{Scratch, bin_file, small_sweep};

const PLAN: &str = "plan --model demo --sensor qt128";

#[test]
fn a_small_sweep_is_priced_below_a_typical_frame() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&small_sweep()));
    let typical = scratch.run(&format!("{PLAN} --json")).succeeds().json();
    let small = scratch.run(&format!("{PLAN} a.bin --json")).succeeds().json();
    assert_eq!(small["programs"], small["program_list"].as_array().unwrap().len());
    assert_eq!(small["l1_peak_bytes"].as_u64(), typical["l1_peak_bytes"].as_u64());
    assert!(small["estimated_ms"].as_f64().unwrap() < typical["estimated_ms"].as_f64().unwrap());
    assert!(small["dram_bytes"].as_u64().unwrap() < typical["dram_bytes"].as_u64().unwrap());
    scratch.run(&format!("{PLAN} a.bin --capacity 10")).fails_with("p150.point_capacity");
    scratch.run(&format!("{PLAN} a.bin --html a.bin")).fails_with("also an input");
}

#[test]
fn the_text_and_the_page_open_with_speed_latency_the_model_and_a_caveat() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&small_sweep()));
    let text = scratch.run(&format!("{PLAN} a.bin --html p.html")).succeeds().stdout;
    let page = String::from_utf8(scratch.read("p.html")).unwrap();
    let report = scratch.run(&format!("{PLAN} a.bin --json")).json();
    let number = |path: &str| report.pointer(path).and_then(Value::as_f64).expect(path);
    let opening_of_text: String = text.lines().take(3).collect();
    let opening_of_page: String = page.split("</h1>").nth(1).unwrap().lines().take(5).collect();
    for words in [
        &format!("{:.1} frames a second", number("/frames_per_second")),
        &format!("{:.1} ms of end-to-end latency", number("/latency_ms")),
        "Model priced: demo, of width 16",
        "frnet plan --full-size",
        "no card has run",
    ] {
        assert!(opening_of_text.contains(words), "no {words:?} in {opening_of_text}");
        assert!(opening_of_page.contains(words), "no {words:?} in {opening_of_page}");
    }

    let parts = ["/host_transfers/upload_ms", "/estimated_ms", "/host_transfers/read_back_ms"];
    let [upload, replay, read_back] = parts.map(number);
    assert!((number("/latency_ms") - (upload + replay + read_back)).abs() < 1e-9);
    assert!((number("/frames_per_second") * (replay + read_back) - 1000.0).abs() < 1e-6);
    for key in ["/estimated_ms", "/latency_ms", "/frames_per_second"] {
        let [least, most] = [0, 1].map(|end| number(&format!("{key}_range/{end}")));
        assert!(least < number(key) && number(key) < most, "{key}");
    }
}

#[test]
fn the_json_keeps_its_released_keys() {
    let report = Scratch::new().run(&format!("{PLAN} --search 0 --json")).json();
    for (place, keys) in [
        ("", "estimated_ms programs dram_bytes l1_peak_bytes"),
        ("", "dram_peak_bytes points cells typical_frame precision origin measured_on measured"),
        ("/cores", "columns rows"),
        ("/predicted", "blocks tile_products dram_read_bytes dram_written_bytes l1_read_bytes"),
        ("/predicted", "l1_written_bytes read_commands write_commands"),
        ("/program_list/0", "name cores run multicast estimated_ms bottleneck predicted measured"),
        ("/program_list/0/busy_ms", "matrix sfpu pack setup reader writer start dram noc"),
        ("/alternatives/0", "name estimated_ms fits"),
        ("/calibration/0", "operations estimated_ms measured_ms"),
    ] {
        for key in keys.split(' ') {
            assert!(report.pointer(&format!("{place}/{key}")).is_some(), "{place}/{key}");
        }
    }
    let programs = report["program_list"].as_array().unwrap();
    for family in ["PointChain", "SegmentMaximum", "Convolution", "Resize"] {
        assert!(programs.iter().any(|program| program["family"] == family), "{family}");
    }
}

#[test]
fn a_saved_recipe_gives_the_same_plan_and_fits_no_other_model() {
    let scratch = Scratch::new();
    let saving = format!("{PLAN} --search 50 --seed 3 --save-recipe r.json --html p.html --json");
    let searched = scratch.run(&saving).succeeds().json();
    let named = scratch.run(&format!("{PLAN} --recipe r.json --json")).succeeds().json();
    assert_eq!(searched["program_list"], named["program_list"]);
    assert!(String::from_utf8(scratch.read("p.html")).unwrap().contains("<svg"));
    scratch.run("plan --model demo --recipe r.json").fails_with("other shapes");
}

#[test]
fn the_full_size_shape_is_priced_without_a_model_file() {
    let scratch = Scratch::new();
    scratch.write("autoware_data/ml_models/lidar_frnet/frnet_qt128.onnx", "not a model");
    scratch.write("a.bin", bin_file(&small_sweep()));
    let plan = |options: &str| {
        scratch.run(&format!("plan --full-size --sensor qt128 a.bin --json {options}")).json()
    };
    let default = plan("");
    let precise = plan("--precision precise");
    assert_eq!(default["model"]["name"], "the full-size stand-in");
    assert_eq!(default["origin"], "the shipped recipe qt128");
    assert_eq!(precise["origin"], "the shipped recipe qt128-precise");
    assert_eq!(default["typical_frame"], false);
    assert_eq!(scratch.run("plan --full-size --model demo").status, Some(2));
}

#[test]
fn recipes_of_version_1_open_for_their_own_shapes_and_are_saved_as_version_2() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&small_sweep()));
    scratch.write("demo.json", include_str!("released/demo_qt128.recipe.json"));
    scratch.write("full.json", include_str!("released/full_ot128.recipe.json"));
    let read = |name| serde_json::from_slice::<Value>(&scratch.read(name)).unwrap();
    for (plan, old) in [(PLAN, "demo.json"), ("plan --full-size", "full.json")] {
        scratch.run(&format!("{plan} a.bin --recipe {old} --save-recipe new.json")).succeeds();
        let (old, new) = (read(old), read("new.json"));
        assert_eq!([&old["version"], &new["version"]], [1, 2]);
        assert_eq!(old["choices"], new["choices"]);
    }
    for other in ["plan --model demo", "plan --full-size --sensor qt128"] {
        scratch.run(&format!("{other} --recipe demo.json")).fails_with("other shapes");
    }
}

#[test]
fn a_profile_of_version_1_shows_its_samples_and_says_that_its_plan_is_older() {
    let mut text = String::new();
    let packed = include_bytes!("released/demo_qt128.profile.json.gz");
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    let scratch = Scratch::new();
    scratch.write("p.json", &text);
    let printed = scratch.run(&format!("{PLAN} --profile p.json --html p.html")).succeeds().stdout;
    let page = String::from_utf8(scratch.read("p.html")).unwrap();
    let report = scratch.run(&format!("{PLAN} --profile p.json --json")).json();
    for words in [&printed, &page, &report["profile_note"].to_string()] {
        assert!(words.contains("The profile is of an older plan"));
    }

    let profile: Value = serde_json::from_str(&text).unwrap();
    let stored = profile["programs"].as_array().unwrap();
    let shown = report["measured_programs"].as_array().unwrap();
    assert_eq!(stored.len(), shown.len());
    for (stored, shown) in stored.iter().zip(shown) {
        let samples = stored["samples"].as_array().unwrap();
        let total = |key| samples.iter().map(|sample| sample[key].as_u64().unwrap()).sum::<u64>();
        assert_eq!(shown["counted"]["dram_read_bytes"], total("dram_read_bytes"));
        assert_eq!(shown["counted"]["matrix_phases"], 3 * total("tile_products"));
        let name = stored["name"].as_str().unwrap();
        let ms = format!("{:.3}", shown["ms"].as_f64().unwrap());
        assert!(printed.lines().any(|line| line.starts_with(name) && line.ends_with(&ms)));
        assert!(page.contains(&format!("{name}: {ms} ms")), "{name}");
    }
    scratch.run("plan --model demo --profile p.json").fails_with("other shapes");
}

#[test]
fn the_p150_never_falls_back() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&small_sweep()));
    let arguments =
        "segment a.bin -o a.label --label-ids model --model demo --backend p150 --device-id 999";
    let mut command = scratch.command(arguments);
    command.env_remove("TT_METAL_RUNTIME_ROOT").env_remove("TT_METAL_HOME");
    crate::support::Outcome::of(&mut command).fails_with(if cfg!(feature = "p150") {
        "tt-smi"
    } else {
        "TT_METAL_HOME"
    });
    assert!(!scratch.path("a.label").exists());
}
