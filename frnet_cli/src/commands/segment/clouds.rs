//! Saves one labelled cloud, and says what became of its points.

use std::path::Path;

use anyhow::Result;
use frnet_core::{Segmentation, Settings};
use frnet_io::Format;

use crate::output::write_atomically;

pub fn save(
    frame: &Segmentation,
    settings: &Settings,
    format: Format,
    input: &Path,
    output: &Path,
) -> Result<()> {
    let title = input.file_name().unwrap_or_default().to_string_lossy();
    write_atomically(output, &format.encode(frame, settings, &title)?)
}

pub fn summary(frame: &Segmentation, output: &Path) -> String {
    let scan = frame.scan();
    let measured = scan.sources().len();
    format!(
        "{}: labelled {measured} of {} points ({} cropped, {} at the origin or not finite) and {} \
         interpolated ones",
        output.display(),
        scan.input_points(),
        scan.cropped_points(),
        scan.unusable_points(),
        frame.points().len() - measured
    )
}
