//! Prints the library that a build with the p150 backend would use, or fails with the reason.
//! CMakeLists.txt compiles this with plain `rustc`, to decide whether to build that backend.

#[allow(dead_code, reason = "only the search is needed")]
#[path = "../src/sdk.rs"]
mod sdk;

use std::process::ExitCode;

fn main() -> ExitCode {
    match sdk::Sdk::find_with_headers() {
        Ok(sdk) => {
            print!("{}", sdk.library.display());
            ExitCode::SUCCESS
        }
        Err(reason) => {
            print!("{reason}");
            ExitCode::FAILURE
        }
    }
}
