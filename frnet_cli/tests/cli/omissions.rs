//! Nothing in a folder is passed over, or taken for finished, in silence.

use std::fs;
use std::os::unix::fs::symlink;

use frnet_core::Cloud;

use crate::support::{Scratch, bin_file, small_sweep};

fn table(header: &str) -> String {
    let rows = small_sweep().into_iter().map(|[x, y, z, i]| format!("{x},{y},{z},{i}\n"));
    format!("{header}\n{}", rows.collect::<String>())
}

#[test]
fn what_the_search_leaves_out_is_named_and_a_damaged_table_fails() {
    let scratch = Scratch::new();
    scratch.write("in/a/sweep.bin", bin_file(&small_sweep()));
    scratch.write("in/survey.csv", table("Easting,Northing,Elevation,Intensity"));
    scratch.write("in/cut.csv", table("x,y,z,intensity") + "\0\0\0\0");
    symlink("a", scratch.path("in/b")).unwrap();
    symlink("unmounted", scratch.path("in/disk")).unwrap();
    let run = scratch.segment("in -o out").fails_with("cut.csv").prints("labelled 1,");
    run.logs("survey.csv").logs("in/b (a second way").logs("in/disk (a link to nothing)");
}

#[test]
fn using_labels_again_keeps_their_losses_and_doubts_their_rows() {
    let scratch = Scratch::new();
    let sound = Cloud::from_points(&small_sweep());
    let without_fields = Cloud { fields: vec![], ..sound.clone() };
    scratch.write_bag("in.mcap", &[(1, sound), (2, without_fields)]);
    scratch.segment("in.mcap -o labelled.mcap --no-strict").succeeds();
    let again = scratch
        .run("segment labelled.mcap --use-labels -o ids --format label --label-ids model --strict");
    again.fails_with("without --keep-fields").prints("lost the labels of 1 refused frame(s)");
}

#[test]
fn a_model_that_is_no_file_is_refused() {
    let scratch = Scratch::new();
    scratch.write("sweep.bin", bin_file(&small_sweep()));
    symlink("/dev/zero", scratch.path("model.onnx")).unwrap();
    scratch.run("segment sweep.bin -o a.pcd --model model.onnx").fails_with("not an ordinary file");
    assert!(fs::metadata(scratch.path("a.pcd")).is_err());
}

#[test]
fn a_tables_own_count_and_doubtful_first_values_are_checked() {
    let scratch = Scratch::new();
    let rows = |count: u32, before: &str| {
        String::from_iter((0..count).map(|k| format!("{before}{}.5 -{k}.25 0.5 9.5\n", k * 7 % 11)))
    };
    for (text, points, warning) in [
        (format!("40\n{}50\n{}", rows(40, ""), rows(50, "")), 90, ""),
        (rows(40, "3 "), 40, "only whole numbers"),
        (format!("2024 05 01 12\n{}", rows(40, "")), 41, "may be a date"),
    ] {
        scratch.write("scan.pts", text);
        let outcome = scratch.run("info scan.pts --json").logs(warning);
        assert_eq!(outcome.stderr.is_empty(), warning.is_empty(), "{}", outcome.stderr);
        assert_eq!(outcome.json()["points"], points);
    }
}
