//! The emulator must catch what a card might let pass. Each fault is planted in a copy of the
//! kernels, which another run of this test program then uses.

use std::fs;

use super::*;

/// A name, a file, a text in it, what replaces that, and the complaint.
const FAULTS: [[&str; 5]; 7] = [
    [
        "no_barrier",
        "staging.h",
        "    barrier();\n",
        "",
        "no barrier between a shared write and a read",
    ],
    [
        "short_wait",
        "staging.h",
        "await_copies<T::STAGES - 2>",
        "await_copies<T::STAGES - 1>",
        "before its copy was awaited",
    ],
    [
        "early_overwrite",
        "product.h",
        "index + T::STAGES - 1}",
        "index + T::STAGES}",
        "no barrier between a shared read and a write",
    ],
    [
        "out_of_bounds",
        "staging.h",
        "at / 16 * PART, live)",
        "at / 16 * PART, true)",
        "global access out of bounds",
    ],
    [
        "unwritten",
        "cells.h",
        "if (!args.cells.is_whole(piece)) return;",
        "return;",
        "global memory that nothing wrote",
    ],
    [
        "race",
        "cells.h",
        "store_quad(args.means + pixel,",
        "store_quad(args.means + pixel / 2,",
        "race on global memory",
    ],
    [
        "diverged",
        "classify.h",
        "block_index() * (BLOCK / 4) >= count",
        "index >= count",
        "the lanes of a warp diverged",
    ],
];
const COMMON_FAULTS: [&str; 3] = ["no_barrier", "out_of_bounds", "unwritten"];

#[test]
fn a_frame_with_a_crowded_cell_runs() {
    let network = tiny();
    let plan =
        frnet_core::testing::plan_in_pixels(network.grid, &[vec![2; 131], vec![3]].concat(), 1);
    assert_eq!(
        open(&network, "", Precision::Fp16).run(&plan, &Want::default()).unwrap().labels.len(),
        132
    );
}

#[test]
fn a_missing_barrier_and_reads_of_wrong_memory_are_caught() {
    check_caught(|name| COMMON_FAULTS.contains(&name));
}

#[test]
#[ignore = "is slow"]
fn slow_each_other_planted_fault_is_caught() {
    check_caught(|name| !COMMON_FAULTS.contains(&name));
}

fn check_caught(is_chosen: impl Fn(&str) -> bool) {
    if is_on_a_gpu() {
        return;
    }
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/../../kernels/cuda");
    for [name, file, text, replacement, complaint] in
        FAULTS.into_iter().filter(|it| is_chosen(it[0]))
    {
        let copy = build_emulator(None).join(name);
        fs::create_dir_all(&copy).unwrap();
        for entry in fs::read_dir(sources).unwrap().flatten().filter(|entry| entry.path().is_file())
        {
            let mut source = fs::read_to_string(entry.path()).unwrap();
            if entry.file_name() == file {
                assert!(source.contains(text), "{file} no longer has `{text}`");
                source = source.replace(text, replacement);
            }
            // A copy that has not changed need not be compiled again.
            let path = copy.join(entry.file_name());
            if fs::read_to_string(&path).ok().as_ref() != Some(&source) {
                fs::write(path, source).unwrap();
            }
        }
        let mut test = Command::new(std::env::current_exe().unwrap());
        let output = test
            .arg("a_frame_with_a_crowded_cell_runs")
            .env(PLANTED, build_emulator(Some(name)))
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(!output.status.success() && printed.contains(complaint), "{name}: {printed}");
    }
}
