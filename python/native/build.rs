//! Writes the licence notices, which maturin takes from `OUT_DIR` however the wheel is built.

use std::env::var;
use std::process::Command;

const ROOT: &str = "../..";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for input in ["Cargo.lock", "LICENSE", "scripts/packages"] {
        println!("cargo::rerun-if-changed={ROOT}/{input}");
    }
    let status = Command::new(var("PYO3_PYTHON").unwrap_or("python3".into()))
        .args(["scripts/packages/notices.py", "frnet_python", "--target", &var("TARGET")?])
        .args(["--features", &var("CARGO_CFG_FEATURE")?])
        .args(["--output", &(var("OUT_DIR")? + "/NOTICES.txt")])
        .current_dir(ROOT)
        .status()?;
    if status.success() { Ok(()) } else { Err("the licence notices could not be written".into()) }
}
