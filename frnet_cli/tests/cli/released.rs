//! The options and the parameter file of the released commit 4af799b still work.

use crate::support::{Scratch, bin_file, small_sweep};

/// A line for each command: its name, then its options.
const OPTIONS: &str = include_str!("released/options.txt");
const PARAMETERS: &str = include_str!("released/all.param.yaml");

/// Values that an option took, which is all of them where it had a list. A switch takes none.
fn values_of(option: &str) -> &'static [&'static str] {
    match option {
        "--filtered" | "--force" | "--help" | "--json" | "--no-crop" | "--no-interpolated"
        | "--quiet" | "--verbose" | "--visualization" => &[],
        "--against" | "--backend" => &["auto", "cpu", "p150", "p150-emulated", "onnxruntime"],
        "--dispatch" => &["worker", "ethernet"],
        "--extrinsics" => &["-1,0,2,0,0,0", "1,0,2,0,0,0,1"],
        "--format" => &["pcd", "label", "png"],
        "--intensity-scale" | "--timeout-ms" => &["2.5"],
        "--output-topic" | "--topic" => &["/points"],
        "--precision" => &["default", "precise"],
        "--provider" => &["cpu", "cuda", "tensorrt"],
        "--sensor" => &["ot128", "qt128"],
        "--shard" => &["1/4"],
        // A count, or the name of a file.
        _ => &["4"],
    }
}

/// The command reads the arguments before `--help`, and then runs nothing.
fn accepts(scratch: &Scratch, arguments: &str) -> bool {
    scratch.run(&format!("{arguments} --help")).status == Some(0)
}

#[test]
fn each_command_accepts_its_released_options() {
    let scratch = Scratch::new();
    let mut refused = vec![];
    for line in OPTIONS.lines() {
        let (command, options) = line.split_once(' ').unwrap();
        for option in options.split(' ') {
            let mut uses: Vec<String> =
                values_of(option).iter().map(|value| format!("{option}={value}")).collect();
            match option {
                "--output" => uses.push("-o out".into()),
                "--help" | "--quiet" | "--verbose" => {
                    uses.extend([option, &option[1..3]].map(String::from));
                }
                _ if uses.is_empty() => uses.push(option.into()),
                _ => {}
            }
            let lines = uses.iter().map(|arguments| format!("{command} {arguments}"));
            refused.extend(lines.filter(|arguments| !accepts(&scratch, arguments)));
        }
    }
    assert!(refused.is_empty(), "{refused:#?}");
}

#[test]
fn help_hides_no_wrong_option_from_that_test() {
    let scratch = Scratch::new();
    for wrong in ["--no-such-option", "--threads=many", "--dispatch=post", "--no-crop=1", "--runs"]
    {
        assert!(!accepts(&scratch, &format!("bench {wrong}")), "{wrong}");
    }
}

#[test]
fn the_released_parameter_file_runs_with_no_name_ignored() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&small_sweep()));
    let run_with = |parameters: &str| {
        scratch.write("all.yaml", parameters);
        scratch.run("segment a.bin -o a.label --label-ids model --params all.yaml")
    };
    run_with(PARAMETERS).succeeds();
    assert_eq!(scratch.read("a.label").len(), 4 * small_sweep().len());
    run_with(&PARAMETERS.replace("threads", "treads")).fails_with("unknown parameter");
}
