//! Any bytes, as a file of each format: refused, or a cloud whose every point can be read.

#![no_main]

use frnet_io::{Format, ReadOptions};

/// One extension for each reader.
const FORMATS: [&str; 7] = ["pcd", "ply", "npy", "npz", "laz", "csv", "bin"];

/// cargo-fuzz turns on the `laz` crate's assertions, which damaged data fails. The reader catches
/// that crate's panics, so they are only printed.
fn survive_panics_of_laz() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(place) if place.file().contains("/laz-") => eprintln!("caught in laz: {place}"),
        _ => abort(panic),
    }));
}

libfuzzer_sys::fuzz_target!(init: survive_panics_of_laz(), |file: &[u8]| {
    for extension in FORMATS {
        let format = Format::named(extension).expect("a known format");
        if let Ok(cloud) = format.decode(file, &ReadOptions::default()) {
            assert_eq!(cloud.data.len(), cloud.point_count() * cloud.point_step as usize);
            let values = cloud.reader().expect("a reader gives only sound clouds").values();
            values.for_each(|point| _ = std::hint::black_box(point));
        }
    }
});
