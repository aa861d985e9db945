//! What a bag becomes, and what is said of its losses.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use frnet_core::Cloud;
use frnet_io::{ReadOptions, sweeps};

use crate::outputs::{POSE, stamped_street};
use crate::support::{SMALL_MODEL, Scratch, bin_file, small_sweep, street};

fn small_frames(count: i64) -> Vec<(i64, Cloud<'static>)> {
    (0..count).map(|stamp| (stamp, Cloud::from_points(&small_sweep()))).collect()
}

/// A picture's compressed pixels, without the comment before them.
fn pixels(scratch: &Scratch, name: &str) -> Vec<u8> {
    let file = scratch.read(name);
    file[file.windows(4).position(|window| window == b"IDAT").unwrap()..].to_vec()
}

#[test]
fn frames_are_named_by_their_stamps_and_hold_what_the_output_bag_does() {
    let scratch = Scratch::new();
    let stamps = [999_999_999, 1_700_000_000_000_000_005, 1_700_000_000_000_000_005];
    scratch.write_bag("in.mcap", &stamps.map(|stamp| (stamp, stamped_street())));
    let options = format!("--keep-fields --without car {POSE}");
    scratch.segment(&format!("in.mcap -o out.mcap {options}")).succeeds().prints("; cropped ");
    scratch.segment(&format!("in.mcap -o frames --stats counts.csv {options}")).succeeds();
    let names = scratch.names("frames");
    let expected = ["0000000000999999999", "1700000000000000005", "1700000000000000005_0000002"];
    assert_eq!(names, expected.map(|stem| format!("{stem}.pcd")));
    let table = String::from_utf8(scratch.read("counts.csv")).unwrap();
    assert!(table.lines().nth(3).unwrap().starts_with("in.mcap,/points,2,1700000000000000005,"));

    scratch.run("segment out.mcap -o stored --use-labels").succeeds();
    let mut reading = ReadOptions::default();
    reading.topic = Some("/lidar_frnet/segmentation".into());
    let in_bag = Vec::from_iter(sweeps(&scratch.path("out.mcap"), &reading));
    assert_eq!(in_bag.len(), 3);
    for (sweep, name) in in_bag.into_iter().zip(names) {
        let cloud = sweep.unwrap().cloud;
        assert!(cloud.field("timestamp").is_some() && !cloud.class_ids().unwrap().contains(&5));
        assert!(cloud.data == scratch.cloud(&format!("frames/{name}")).data);
        assert!(cloud.data == scratch.cloud(&format!("stored/{name}")).data);
    }

    scratch.write_bag("in.mcap", &small_frames(1));
    scratch.segment("in.mcap -o frames").succeeds().logs("3 .pcd file(s) that this run did not");
    scratch.segment("in.mcap -o frame.pcd").fails_with("must end in .mcap");
}

#[test]
fn a_picture_of_a_selection_is_that_of_the_selected_cloud() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&street()));
    scratch.segment("a.bin -o a.pcd --keep-fields").succeeds();
    scratch.segment("a.pcd -o direct.png --only car").succeeds();
    scratch.run("segment a.pcd -o stored.png --only car --use-labels --sensor qt128").succeeds();
    scratch.segment("a.pcd -o other.png --without car").succeeds();
    assert!(pixels(&scratch, "direct.png") == pixels(&scratch, "stored.png"));
    assert!(pixels(&scratch, "direct.png") != pixels(&scratch, "other.png"));
}

#[test]
fn the_pictures_of_a_bag_have_one_scale_which_an_option_sets() {
    let scratch = Scratch::new();
    scratch.write_bag("in.mcap", &small_frames(1));
    let draw = |options: &str| {
        scratch.segment(&format!("in.mcap -o out --format png {options}")).succeeds();
        pixels(&scratch, "out/0000000000000000000.png")
    };
    let by_default = draw("");
    assert!(by_default == draw("--picture-range 40") && by_default != draw("--picture-range 10"));
}

#[test]
fn a_loss_is_in_every_summary_and_fails_even_once_the_output_is_finished() {
    let scratch = Scratch::new();
    let mut frames = small_frames(2);
    scratch.write_bag("in/whole.mcap", &frames);
    let whole = scratch.read("in/whole.mcap");
    scratch.write("in/cut.mcap", &whole[..whole.len() - 20]);
    frames[1].1.fields[0].name = "u".into();
    scratch.write_bag("in/malformed.mcap", &frames);

    scratch.segment("in/whole.mcap -o one.mcap").succeeds();
    let refused = "lost the labels of 1 refused frame(s)";
    scratch.segment("in/malformed.mcap -o one.mcap --no-strict").succeeds().prints(refused);
    scratch.segment("in/cut.mcap -o frames").fails_with("--no-strict").prints("truncated");
    assert_eq!(scratch.names("frames").len(), 2);

    scratch.segment("in -o out --no-strict").succeeds().prints("0 failed, 2 with losses");
    let rerun = scratch.segment("in -o out").fails_with("2 output(s) lack");
    rerun.prints("labelled 0, skipped 3").prints(refused).prints("in/cut.mcap: lost the end of");
    scratch.run("info out/malformed.mcap").succeeds().prints("1 refused frame(s)");
}

/// Starts labelling `in.mcap`, and returns once the output's temporary file is there.
fn start_writing(scratch: &Scratch, hangup: &str) -> Child {
    let mut command = Command::new("env");
    command.args([&format!("--{hangup}-signal=HUP"), env!("CARGO_BIN_EXE_frnet")]);
    command.args(format!("segment in.mcap -o out.mcap {SMALL_MODEL}").split(' '));
    command.current_dir(scratch.path("")).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    while !scratch.names("")[0].starts_with(".frnet-") && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

fn hang_up(mut child: Child) -> Option<i32> {
    Command::new("sh").args(["-c", &format!("kill -HUP {}", child.id())]).status().unwrap();
    child.wait().unwrap().code()
}

#[test]
fn no_temporary_file_outlasts_a_hangup_or_the_run_after_a_kill() {
    let scratch = Scratch::new();
    scratch.write_bag("in.mcap", &small_frames(500));
    assert_eq!(hang_up(start_writing(&scratch, "default")), Some(1));
    assert_eq!(scratch.names(""), ["in.mcap", "out.partial.mcap"]);

    let mut killed = start_writing(&scratch, "default");
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(scratch.names("").len(), 3);
    scratch.write_bag("in.mcap", &small_frames(1));
    scratch.segment("in.mcap -o out.mcap").succeeds();
    assert_eq!(scratch.names(""), ["in.mcap", "out.mcap"]);
}

#[test]
fn a_file_that_is_not_ours_stays_if_it_has_the_partial_name_or_appears_meanwhile() {
    let scratch = Scratch::new();
    scratch.write_bag("in.mcap", &small_frames(500));
    scratch.write("out.partial.mcap", "mine");
    assert_eq!(hang_up(start_writing(&scratch, "default")), Some(1));
    assert_eq!(scratch.read("out.partial.mcap"), b"mine");

    let rule = frnet_io::OutputRule::new(false, "--force");
    let output = rule.claim(&scratch.path("late.csv")).unwrap();
    scratch.write("late.csv", "mine");
    assert!(output.write_report(b"ours").unwrap_err().to_string().contains("in the meantime"));
    assert_eq!(scratch.read("late.csv"), b"mine");
}

#[test]
fn under_nohup_a_hangup_stops_nothing() {
    let scratch = Scratch::new();
    scratch.write_bag("in.mcap", &small_frames(20));
    assert_eq!(hang_up(start_writing(&scratch, "ignore")), Some(0));
    assert_eq!(scratch.names(""), ["in.mcap", "out.mcap"]);
}
