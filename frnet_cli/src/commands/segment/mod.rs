//! `frnet segment`: labels a cloud, a bag, or a folder of either.

mod bag;
mod clouds;
mod crop;
mod folder;
mod overlap;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;

use self::clouds::OutputFormat;
use crate::bag::holds_other_inputs;
use crate::console::print;
use crate::input::Kind;
use crate::options::{CropOptions, InputOptions, ModelOptions, open_pipeline};
use crate::output::refuse_to_replace;
use crate::{formats, interrupt};

#[derive(clap::Args)]
pub struct Args {
    /// A cloud (.pcd, .ply, .npy, .bin), a bag (.mcap, .db3, .bag, rosbag2 folder) or a folder
    input: PathBuf,
    /// .pcd, .label or .png for a cloud; .mcap for a bag; a folder for a folder
    #[arg(short, long)]
    output: PathBuf,
    /// Leave interpolated points out of the output clouds
    #[arg(long)]
    no_interpolated: bool,
    #[command(flatten)]
    bags: bag::Options,
    #[command(flatten)]
    folders: folder::Options,
    #[command(flatten)]
    reading: InputOptions,
    #[command(flatten)]
    crop: CropOptions,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let mut parameters = args.model.parameters()?;
    args.crop.apply(&mut parameters);
    parameters.publish_interpolated &= !args.no_interpolated;
    let Args { input, output, .. } = &args;
    let extension = extension(output);
    let kind = Kind::of(input)?;
    if kind != Kind::Cloud {
        interrupt::catch()?;
    }
    match (kind, OutputFormat::from_str(&extension, true)) {
        (Kind::Cloud, Ok(format)) => {
            refuse_to_replace(input, output)?;
            let cloud = formats::read(input, &args.reading)?;
            let mut pipeline = open_pipeline(&parameters)?;
            let settings = pipeline.settings().clone();
            let frame = pipeline.segment(&cloud, args.crop.extrinsics.as_ref())?;
            // Until now there was no scratch file to remove.
            interrupt::catch()?;
            clouds::save(frame, &settings, format, input, output)?;
            Ok(print(clouds::summary(frame, output))?)
        }
        (Kind::Cloud, Err(_)) => bail!("the output for a cloud must end in .pcd, .label or .png"),
        (Kind::Folder, _) if extension == "mcap" && holds_other_inputs(input) => {
            bail!("{} is not one recording, so the output must be a folder", input.display())
        }
        // A recorder that died leaves a folder with no metadata, which only the output tells apart.
        (Kind::Bag | Kind::Folder, _) if extension == "mcap" => {
            let job = bag::Job::new(input, output, &args)?;
            job.run(&mut open_pipeline(&parameters)?, &parameters)
        }
        (Kind::Bag, _) => bail!("{} is a bag, so the output must end in .mcap", input.display()),
        (Kind::Folder, Ok(_)) if !output.is_dir() => bail!(
            "{} is a folder, so the output must be one too; choose its files with --format",
            input.display()
        ),
        (Kind::Folder, _) => folder::run(&args, &parameters),
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
