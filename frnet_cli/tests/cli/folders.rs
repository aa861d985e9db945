use crate::support::{Outcome, SMALL_MODEL, Scratch, bin_file, small_sweep};

fn segment(scratch: &Scratch, arguments: &str) -> Outcome {
    scratch.run(&format!("segment {arguments} {SMALL_MODEL}"))
}

fn names(scratch: &Scratch, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(scratch.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_second_run_does_only_what_the_first_could_not() {
    let scratch = Scratch::new();
    let sweep = small_sweep();
    scratch.write("in/a.bin", "cut short");
    scratch.write("in/day/b.BIN", bin_file(&sweep));
    scratch.write("in/._b.bin", "a companion from macOS");
    scratch.write("in/notes.txt", "no cloud");
    let first = segment(&scratch, "in -o in/out --format label").fails_with("in/a.bin");
    assert!(first.stdout.contains("labelled 1, skipped 0 already finished, 1 failed"));
    segment(&scratch, "in/day/b.BIN -o alone.label").succeeds();
    assert_eq!(scratch.read("in/out/day/b.label"), scratch.read("alone.label"));

    scratch.write("in/a.bin", bin_file(&sweep[..10]));
    scratch.write("in/out/day/b.label", "finished");
    let second = segment(&scratch, "in -o in/out --format label").succeeds();
    assert!(second.stdout.contains("labelled 1, skipped 1 already finished, 0 failed"));
    assert_eq!(scratch.read("in/out/day/b.label"), b"finished");
    assert_eq!(scratch.read("in/out/a.label").len(), 40);
}

#[test]
fn shards_split_a_folder_and_equal_stems_keep_their_suffixes() {
    let scratch = Scratch::new();
    for name in ["a.bin", "a.pcd.bin", "b.bin"] {
        scratch.write(&format!("in/{name}"), []);
    }
    segment(&scratch, "in -o out --shard 1/2").succeeds();
    assert_eq!(names(&scratch, "out"), ["a.pcd.bin.pcd", "b.pcd"]);
    segment(&scratch, "in -o out --shard 0/2").succeeds();
    assert_eq!(names(&scratch, "out"), ["a.bin.pcd", "a.pcd.bin.pcd", "b.pcd"]);
    assert_eq!(segment(&scratch, "in -o out --shard 2/2").status, Some(2));
}

#[test]
fn outputs_that_would_pass_for_inputs_are_refused() {
    let scratch = Scratch::new();
    scratch.write("in/a.bin", []);
    segment(&scratch, "in -o in").fails_with("separate output folder");
    segment(&scratch, "in -o all.pcd").fails_with("--format");
    segment(&scratch, "in -o all.mcap").fails_with("must be a folder");
    segment(&scratch, "in -o in --format label").succeeds();
    assert_eq!(names(&scratch, "in"), ["a.bin", "a.label"]);
}
