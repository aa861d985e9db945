use crate::support::{SMALL_MODEL, Scratch, bin_file, small_sweep};

#[test]
fn bench_reports_each_stage_the_precision_and_the_memory() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&small_sweep()));
    let report =
        scratch.run(&format!("bench a.bin --runs 1 --warmup 0 --json {SMALL_MODEL}")).json();
    let number = |key: &str| report[key].as_f64().unwrap_or_else(|| panic!("no {key}: {report}"));
    let stages = ["preprocess_ms", "inference_ms", "postprocess_ms"].map(number);
    assert!(
        stages.iter().all(|&time| time > 0.0) && stages.iter().sum::<f64>() <= number("total_ms")
    );
    assert_eq!(number("input_points"), 800.0);
    assert!(number("points") >= 800.0 && (1.0..=number("points")).contains(&number("cells")));
    assert!(number("peak_memory_bytes") > 1e6);
    assert_eq!([&report["backend"], &report["precision"]], ["cpu", "default"]);
}
