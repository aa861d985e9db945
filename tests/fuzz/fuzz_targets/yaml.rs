//! Any bytes, as a parameter file, as the value of `-p`, and as a bag's metadata.

#![no_main]

use frnet_core::{Parameters, Value, parse_yaml};
use tempfile::NamedTempFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    _ = text.parse::<Value>();
    _ = parse_yaml::<serde_json::Value>(&text);

    let file = NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, bytes).expect("room for a small file");
    let mut parameters = Parameters::default();
    if parameters.load_file(file.path(), None).is_ok() {
        _ = parameters.settings();
        _ = parameters.lidars();
    }
});
