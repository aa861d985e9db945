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
fn the_p150_never_falls_back() {
    let scratch = Scratch::new();
    scratch.write("a.bin", bin_file(&small_sweep()));
    let arguments = "segment a.bin -o a.label --model demo --backend p150 --device-id 999";
    let mut command = scratch.command(arguments);
    command.env_remove("TT_METAL_RUNTIME_ROOT").env_remove("TT_METAL_HOME");
    crate::support::Outcome::of(&mut command).fails_with("TT_METAL_HOME");
    assert!(!scratch.path("a.label").exists());
}
