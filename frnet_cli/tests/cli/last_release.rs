//! What the released commit 9b27c31 wrote still opens, and its options and parameters still work.

use rustix::fs::{XattrFlags, setxattr};
use serde_json::json;

use crate::support::{Scratch, few_points};

/// A scratch folder with that release's files in `old`.
fn with_samples() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy_plainly(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/released/9b27c31"), "old");
    scratch
}

#[test]
fn its_outputs_open_but_are_neither_finished_nor_replaced() {
    let scratch = with_samples();
    scratch.write("clouds/sweep.bin", few_points(0));
    scratch.write_bag("bags/drive.mcap", &[(1, scratch.cloud("clouds/sweep.bin"))]);
    for (name, line) in [
        ("old/sweep.pcd", "clouds -o old"),
        ("old/sweep.ply", "clouds -o old --format ply"),
        ("old/sweep.las", "clouds -o old --format las"),
        ("old/drive.mcap", "bags -o old"),
    ] {
        let provenance = &scratch.run(&format!("info {name} --json")).json()["provenance"];
        assert_eq!(provenance["version"], "0.2.0", "{name}");
        let reused = format!("segment {name} --use-labels --only car --sensor qt128 -o cars");
        scratch.run(&(reused + if name.ends_with("mcap") { "" } else { ".npy" })).succeeds();

        let before = scratch.read(name);
        let run = scratch.segment(line).prints("skipped 0");
        run.fails_with(&format!("not replacing {name}: it is the output of an earlier release"));
        assert!(scratch.read(name) == before, "{name}");
        scratch.segment(&format!("{line} --force")).succeeds();
    }
}

#[test]
fn its_records_in_an_extended_attribute_or_a_hidden_file_are_read() {
    let scratch = with_samples();
    let labels = scratch.read("old/sweep.label");
    let provenance = scratch.run("info old/sweep.pcd --json").json()["provenance"].take();
    let record = json!({"output_sha256": frnet_io::sha256(&labels), "provenance": provenance});
    let record = record.to_string();
    let attribute = "user.frnet.provenance";
    setxattr(scratch.path("old/sweep.label"), attribute, record.as_bytes(), XattrFlags::empty())
        .expect("the temporary folder must have extended attributes");
    scratch.write("hidden/sweep.label", &labels);
    scratch.write(&format!("hidden/.frnet/{}", frnet_io::sha256(b"sweep.label")), &record);

    scratch.write("a.bin", few_points(0));
    for name in ["old/sweep.label", "hidden/sweep.label"] {
        let found = || scratch.run(&format!("info {name} --json")).json()["provenance"].take();
        assert_eq!(found(), provenance);
        scratch
            .segment(&format!("a.bin -o {name} --label-ids model"))
            .fails_with("earlier release");
        scratch.write(name, "corrected");
        assert!(found().is_null());
    }
}

#[test]
fn its_options_and_parameters_are_all_still_there() {
    let scratch = with_samples();
    for line in include_str!("released/9b27c31/options.txt").lines() {
        let (command, options) = line.split_once(' ').unwrap();
        let help = scratch.run(&format!("{command} --help")).succeeds().stdout;
        for option in options.split(' ') {
            assert!(help.split_whitespace().any(|word| word == option), "{command} {option}");
        }
    }
    let run = scratch.run("segment old/drive.mcap -o out.mcap --params old/all.param.yaml");
    let log = run.succeeds().prints("labelled 2 frame(s)").stderr;
    assert!(!log.contains("unknown parameter"), "{log}");
}
