//! A file that is not an unchanged output of ours is never replaced, and never counts as finished.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use frnet_core::Cloud;
use frnet_io::{BagWriter, Channel, Format, Header, Hooks, Message, Record};

use crate::support::{SMALL_MODEL, Scratch, bin_file, few_points, options_for, small_sweep};

const FORMATS: [&str; 8] = ["pcd", "ply", "las", "laz", "npy", "csv", "label", "png"];
const LABELS: &str = "--format label --label-ids model";

#[test]
fn true_labels_beside_their_sweeps_stay_and_the_other_inputs_go_on() {
    let scratch = Scratch::new();
    let truth = [40, 0, 0, 0].repeat(few_points(0).len() / 16);
    scratch.write("own/a.bin", few_points(0));
    scratch.write("own/a.label", &truth);
    scratch.write("own/b.bin", few_points(1));
    let line = "own -o own --format label --label-ids semantickitti";
    for options in ["", "--no-strict"] {
        let run = scratch.segment(&format!("{line} {options}"));
        run.fails_with("not replacing own/a.label").logs("--force").prints("1 failed");
        assert_eq!(scratch.read("own/a.label"), truth);
    }
    assert_eq!(scratch.read("own/b.label").len(), truth.len());
    scratch.segment(&format!("{line} --force")).succeeds().prints("redid 2 (--force)");
    assert_ne!(scratch.read("own/a.label"), truth);
}

#[test]
fn raw_clouds_bags_and_links_in_an_outputs_place_stay() {
    let scratch = Scratch::new();
    scratch.write("a.bin", few_points(0));
    scratch.write("raw.pcd", Format::named("pcd").unwrap().encode_points(&small_sweep()).unwrap());
    for name in ["in.mcap", "raw.mcap"] {
        scratch.write_bag(name, &[(1, Cloud::from_points(&small_sweep()))]);
    }
    symlink("raw.pcd", scratch.path("link.pcd")).unwrap();
    for (input, output) in [("a.bin", "raw.pcd"), ("a.bin", "link.pcd"), ("in.mcap", "raw.mcap")] {
        let before = scratch.read(output);
        let run = scratch.segment(&format!("{input} -o {output}"));
        run.fails_with(&format!("not replacing {output}: it is no output of frnet"));
        assert!(scratch.read(output) == before, "{output}");
    }
    symlink("unmounted/a.pcd", scratch.path("dangling.pcd")).unwrap();
    scratch.segment("a.bin -o dangling.pcd").fails_with("not replacing dangling.pcd");
    scratch.segment("raw.pcd -o link.pcd --force").fails_with("is also an input");
}

#[test]
fn an_output_that_was_edited_or_cut_is_neither_finished_nor_replaced() {
    let scratch = Scratch::new();
    scratch.write("clouds/a.bin", few_points(0));
    scratch.write_bag("bags/a.mcap", &[(1, Cloud::from_points(&small_sweep()))]);
    let clouds = FORMATS.map(|format| (format, format!("clouds -o out {}", options_for(format))));
    for (extension, line) in clouds.into_iter().chain([("mcap", "bags -o out".into())]) {
        let name = format!("out/a.{extension}");
        scratch.segment(&line).succeeds();
        let whole = scratch.read(&name);
        let mut edited = whole.clone();
        edited[whole.len() * 3 / 4] ^= 1;
        for changed in [&edited[..], &whole[..whole.len() - 4], &[&whole[..], &[0; 4]].concat()] {
            scratch.write(&name, changed);
            scratch.segment(&line).fails_with(&format!("not replacing {name}")).prints("skipped 0");
            assert!(scratch.read(&name) == changed, "{name}");
        }
        scratch.write(&name, &whole);
        scratch.segment(&line).succeeds().prints("skipped 1");
    }
}

#[test]
fn a_plain_copy_of_a_folder_keeps_its_provenance_and_has_no_file_but_labels() {
    let scratch = Scratch::new();
    scratch.write("in/a.bin", few_points(0));
    scratch.write("in/b.bin", few_points(1));
    scratch.segment(&format!("in -o out {LABELS}")).succeeds();
    scratch.copy_plainly("out", "copy");
    scratch.run("info copy/a.label").succeeds().prints("a.bin");
    scratch.segment(&format!("in -o copy {LABELS}")).succeeds().prints("skipped 2");
    let other = scratch.run(&format!("segment in -o copy {LABELS} --model demo --backend cpu"));
    other.succeeds().prints("redid 2 (another model)");
    // SemanticKITTI's viewer takes every file at any depth for labels.
    assert_eq!(scratch.files_below("copy"), ["copy/a.label", "copy/b.label"]);
    assert_eq!(scratch.names("copy/.frnet").len(), 2, "the old records must go");
}

#[test]
fn two_inputs_that_want_one_name_leave_it_to_the_first() {
    for format in ["pcd", "label"] {
        let scratch = Scratch::new();
        scratch.write("00/000000.bin", few_points(0));
        scratch.write("01/000000.bin", few_points(1));
        let run =
            |input: &str| scratch.segment(&format!("{input} -o pred {}", options_for(format)));
        run("00").succeeds();
        let name = format!("pred/000000.{format}");
        let first = scratch.read(&name);
        for input in ["01", "01 --intensity-scale 2"] {
            run(input).fails_with(&format!("not replacing {name}: it was made from an input"));
            assert!(scratch.read(&name) == first);
        }
        run("00").succeeds().prints("skipped 1");
    }
}

#[test]
fn two_topics_that_want_one_name_leave_it_to_the_first() {
    let scratch = Scratch::new();
    let mut writer = BagWriter::create(&scratch.path("in/a.mcap"), &Hooks::default()).unwrap();
    for stamp in 1..=3 {
        for (topic, points) in [("/left", 30), ("/right", 40)] {
            let cloud = Cloud::from_points(&small_sweep()[..points]);
            let (channel, header) =
                (Channel::for_clouds(topic.into()), Header::new(stamp, "lidar"));
            let message = Message::from_cloud(&channel, stamp as u64, &header, &cloud);
            writer.write(&Record::Message(message)).unwrap();
        }
    }
    writer.finish().unwrap();
    for line in ["in/a.mcap -o out/frames", "in -o out/bags"] {
        scratch.segment(&format!("{line} --topic /left")).succeeds();
        let left = scratch.contents_below("out");
        let right = scratch.segment(&format!("{line} --topic /right --no-strict"));
        right.fails_with("it holds the labels of another topic, /left");
        assert!(scratch.contents_below("out") == left);
        scratch.segment(&format!("{line} --topic left --intensity-scale 2")).succeeds();
    }
}

#[test]
fn a_corrected_frame_stays_and_the_bags_others_are_redone() {
    let scratch = Scratch::new();
    scratch.write_bag("in.mcap", &[1, 2].map(|stamp| (stamp, Cloud::from_points(&small_sweep()))));
    scratch.write("ids.yaml", "default: 7");
    scratch.segment(&format!("in.mcap -o out {LABELS}")).succeeds();
    let [first, second] = scratch.files_below("out").try_into().unwrap();
    scratch.write(&first, "corrected");
    let again = scratch.segment("in.mcap -o out --format label --label-ids ids.yaml");
    again.fails_with(&format!("not replacing {first}")).logs("1 of 2 frame(s) were not written");
    assert_eq!(scratch.read(&first), b"corrected");
    assert_eq!(scratch.read(&second), [7, 0, 0, 0].repeat(800));
}

#[test]
fn an_older_large_bag_of_the_same_name_and_size_is_not_taken_for_the_finished_one() {
    let scratch = Scratch::new();
    for (folder, points) in [("first", 0..40), ("second", 40..80)] {
        let name = format!("{folder}/a.mcap");
        scratch.write_bag(&name, &[(1, Cloud::from_points(&small_sweep()[points]))]);
        // What follows a bag's end is no part of it, and takes no room on the disk.
        let file = fs::File::options().write(true).open(scratch.path(&name)).unwrap();
        file.set_len((64 << 20) + 1).unwrap();
    }
    scratch.segment("first -o out --no-strict").succeeds();
    let second = scratch.segment("second -o out --no-strict");
    second.fails_with("an input with other contents").prints("skipped 0");
}

#[test]
fn every_command_keeps_a_file_that_is_not_its_own_and_replaces_one_that_is() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&small_sweep()));
    scratch.write("a.label", [40, 0, 0, 0].repeat(800));
    for (line, name) in [
        ("plan --html", "page.html"),
        ("plan --save-recipe", "recipe.json"),
        ("segment a.bin -o a.pcd --stats", "counts.csv"),
        ("eval a.bin --classes semantickitti --picture", "scores.png"),
        ("demo --save-sweep", "street.pcd"),
        ("demo -o", "street.png"),
    ] {
        let line = format!("{line} {name} {SMALL_MODEL}");
        scratch.write(name, "mine");
        scratch.run(&line).fails_with(&format!("not replacing {name}"));
        assert_eq!(scratch.read(name), b"mine");
        scratch.run(&format!("{line} --force")).succeeds();
        assert_ne!(scratch.read(name), b"mine");
        scratch.run(&line).succeeds();
    }
    scratch.write("mine.json", "mine");
    for option in ["--profile mine.json", "-p p150.profile:=mine.json"] {
        let run = scratch.run(&format!("bench a.bin {option} {SMALL_MODEL}"));
        run.fails_with("not replacing mine.json");
    }
    scratch.write("man/frnet.1", "mine");
    scratch.run("man-pages man").fails_with("not replacing man/frnet.1");
}

#[test]
fn not_even_force_replaces_what_a_run_reads() {
    let scratch = Scratch::new();
    let parameters = "/**: {ros__parameters: {threads: 1}}";
    scratch.write("a.bin", few_points(0));
    for (line, name) in [
        ("plan --html", "p.yaml"),
        ("segment a.bin -o a.pcd --stats", "p.yaml"),
        ("segment a.bin -o", "p.csv"),
        ("demo -o", "p.png"),
    ] {
        scratch.write(name, parameters);
        let run = scratch.run(&format!("{line} {name} --params {name} --force {SMALL_MODEL}"));
        run.fails_with("is also an input");
        assert_eq!(scratch.read(name), parameters.as_bytes());
    }
}

#[test]
fn a_replaced_output_keeps_its_mode() {
    let scratch = Scratch::new();
    scratch.write("a.bin", few_points(0));
    scratch.write_bag("a.mcap", &[(1, Cloud::from_points(&small_sweep()))]);
    for (input, name, mode) in
        [("a.bin", "out.pcd", 0o400), ("a.bin", "out.npy", 0o660), ("a.mcap", "out.mcap", 0o400)]
    {
        scratch.segment(&format!("{input} -o {name}")).succeeds();
        fs::set_permissions(scratch.path(name), Permissions::from_mode(mode)).unwrap();
        let before = scratch.read(name);
        scratch.segment(&format!("{input} -o {name} --intensity-scale 0.5")).succeeds();
        assert!(scratch.read(name) != before);
        assert_eq!(scratch.path(name).metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn a_recipe_counts_by_its_contents_and_not_by_its_path() {
    let scratch = Scratch::new();
    scratch.write("in/a.bin", few_points(0));
    for (name, contents, summary) in [
        ("a.json", "{}", "labelled 1"),
        ("moved/b.json", "{}", "skipped 1"),
        ("moved/b.json", "[]", "redid 1 (other options)"),
    ] {
        scratch.write(name, contents);
        scratch.segment(&format!("in -o out -p p150.recipe:={name}")).succeeds().prints(summary);
    }
}
