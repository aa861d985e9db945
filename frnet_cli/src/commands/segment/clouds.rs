//! The files that one labelled cloud can become.

use std::path::Path;

use anyhow::Result;
use frnet_core::{Cloud, Segmentation, Settings};

use crate::output::write_atomically;
use crate::{formats, picture};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OutputFormat {
    Pcd,
    Label,
    Png,
}

impl OutputFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Pcd => "pcd",
            Self::Label => "label",
            Self::Png => "png",
        }
    }
}

pub fn save(
    frame: &Segmentation,
    settings: &Settings,
    format: OutputFormat,
    input: &Path,
    output: &Path,
) -> Result<()> {
    let contents = match format {
        OutputFormat::Pcd => {
            let mut cloud = Cloud::default();
            frame.write_segmentation(&mut cloud);
            formats::write_pcd(&cloud)
        }
        OutputFormat::Label => {
            frame.input_classes().into_iter().flat_map(|id| u32::from(id).to_le_bytes()).collect()
        }
        OutputFormat::Png => {
            picture::png(frame, settings, &input.file_name().unwrap_or_default().to_string_lossy())?
        }
    };
    write_atomically(output, &contents)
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
