//! `frnet verify` passes when it should, and fails when it should.

use frnet_models::{DEMO_QT128, Lidar, street_sweep};
use frnet_network::Network;

use crate::support::{Outcome, Scratch, bin_file};

const QUICK: &str = "verify --model demo --sensor qt128 --backend cpu";

fn with_a_street() -> Scratch {
    let scratch = Scratch::new();
    let sweep = street_sweep(&Lidar::qt128().with_azimuth_steps(100), 1);
    scratch.write("street.bin", bin_file(&sweep.points));
    scratch
}

/// The demo model with another bias for its first class.
fn with_first_bias(bias: f32) -> Vec<u8> {
    let biases = Network::from_onnx(DEMO_QT128).unwrap().classify.bias;
    let stored: Vec<_> = biases.iter().flat_map(|value| value.to_le_bytes()).collect();
    let at = DEMO_QT128.windows(stored.len()).position(|bytes| bytes == stored).unwrap();
    [&DEMO_QT128[..at], &bias.to_le_bytes(), &DEMO_QT128[at + 4..]].concat()
}

#[test]
#[ignore = "needs ONNX Runtime's library in ORT_DYLIB_PATH; scripts/test runs it"]
fn by_default_onnx_runtime_judges_generated_streets() {
    let report = Scratch::new().run(&format!("{QUICK} --sweeps 2 --json")).json();
    assert_eq!(report["against"], "onnxruntime");
    assert_eq!(report["sweeps"][1]["name"], "generated street 2");
    assert!(report["agreement"].as_f64().unwrap() > 0.999, "{report}");
    assert!(report["correlation"].as_f64().unwrap() > 0.9999, "{report}");
}

#[test]
fn a_model_that_labels_differently_fails_the_gate() {
    let scratch = with_a_street();
    scratch.write("roadless.onnx", with_first_bias(-100.0));
    let command = "verify street.bin --model roadless.onnx --sensor qt128 --backend cpu --against cpu --against-model";
    let same = scratch.run(&format!("{command} roadless.onnx")).succeeds();
    assert!(
        same.stdout.contains("passed: the least label agreement is 100.00 %"),
        "{}",
        same.stdout
    );

    let other = scratch.run(&format!("{command} demo")).fails_with("under the gate of 98.50 %");
    assert!(other.stdout.contains("worst class: drivable_surface, 0.00 %"), "{}", other.stdout);
    let other = scratch.run(&format!("{command} demo --json")).fails_with("1 of 1 sweeps");
    let report: serde_json::Value = serde_json::from_str(&other.stdout).unwrap();
    assert_eq!(report["passed"], false);
}

#[test]
fn every_input_counts_until_there_are_enough() {
    let scratch = with_a_street();
    scratch.write("void.bin", bin_file(&[[0.0; 4]]));
    let inputs = "street.bin void.bin street.bin absent.bin";
    let outcome = scratch.run(&format!("{QUICK} {inputs} --against cpu --sweeps 2 --json"));
    for warning in ["void.bin has no points", "cpu is its own judge"] {
        assert!(outcome.stderr.contains(warning), "{}", outcome.stderr);
    }
    assert_eq!(outcome.json()["sweeps"].as_array().unwrap().len(), 2);
}

#[test]
fn the_precision_fast_says_which_products_were_checked() {
    let scratch = with_a_street();
    for (products, in_fp32) in [("integer", false), ("float", true)] {
        let line = format!("{QUICK} street.bin --against cpu --precision fast --json");
        let outcome = Outcome::of(scratch.command(&line).env("FRNET_FAST_PRODUCTS", products));
        for warning in ["fast is fp32 on this CPU", "cpu is its own judge"] {
            assert_eq!(outcome.stderr.contains(warning), in_fp32, "{}", outcome.stderr);
        }
        assert_eq!(outcome.json()["cpu_products"], products);
    }
}

#[test]
fn nothing_to_compare_is_no_pass() {
    let scratch = Scratch::new();
    scratch.write("void.bin", bin_file(&[[f32::NAN; 4]]));
    scratch.run(&format!("{QUICK} void.bin --against cpu")).fails_with("no point to compare");
}

#[test]
fn a_judge_with_another_grid_is_refused() {
    let scratch = Scratch::new();
    scratch.write("qt.onnx", DEMO_QT128);
    scratch
        .run("verify --model demo --against cpu --against-model qt.onnx")
        .fails_with("128 x 256");
}

#[test]
fn a_missing_judge_says_how_to_get_it() {
    let scratch = Scratch::new();
    Outcome::of(scratch.command(QUICK).env("ORT_DYLIB_PATH", scratch.path("absent.so")))
        .fails_with("absent.so")
        .fails_with("pip install 'onnxruntime>=1.19'");
}

#[test]
#[ignore = "needs python3; scripts/test runs it"]
fn a_wheel_without_a_library_is_named() {
    let scratch = Scratch::new();
    // All that the wheel of 1.18 has of these.
    scratch.write("site/onnxruntime/__init__.py", "");
    scratch.write("site/onnxruntime/capi/libonnxruntime_providers_shared.so", "");
    let mut command = scratch.command(QUICK);
    Outcome::of(command.env_remove("ORT_DYLIB_PATH").env("PYTHONPATH", scratch.path("site")))
        .fails_with("site/onnxruntime has no library")
        .fails_with("onnxruntime>=1.19");
}

#[test]
#[ignore = "needs ONNX Runtime's library in ORT_DYLIB_PATH; scripts/test runs it"]
fn a_provider_that_cannot_start_never_falls_back_to_the_cpu() {
    let scratch = with_a_street();
    let library = scratch.path("onnxruntime/capi/libonnxruntime.so");
    scratch.write("onnxruntime/capi/build_and_package_info.py", "cuda_version = '13.0'");
    scratch.write("nvidia/cu13/lib/libcudart.so.13", "damaged");
    std::os::unix::fs::symlink(std::env::var_os("ORT_DYLIB_PATH").unwrap(), &library).unwrap();
    for provider in ["cuda", "tensorrt"] {
        let line =
            format!("verify street.bin --model demo --backend onnxruntime --provider {provider}");
        let mut command = scratch.command(&line);
        command.env("ORT_DYLIB_PATH", &library).env_remove("XDG_CACHE_HOME");
        Outcome::of(command.env("CUDA_VISIBLE_DEVICES", ""))
            .fails_with(&format!("cannot use the {provider} provider"))
            .logs("lib/libcudart.so.13 (");
    }
    assert_eq!(scratch.names(".cache/frnet/tensorrt").len(), 1);
}
