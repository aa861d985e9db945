//! `frnet segment`: labels a cloud, a bag, or a folder of either.

mod args;
mod bag;
mod clouds;
mod crop;
mod destination;
mod folder;

use anyhow::{Result, bail};
use frnet_io::{BagWriter, Format, InputKind, holds_other_inputs, read_cloud};

pub use self::args::Args;
use crate::console::print;
use crate::interrupt;
use crate::options::{find_model, open_stream};
use crate::output::refuse_to_replace;

pub fn run(args: Args) -> Result<()> {
    let mut parameters = args.model.parameters()?;
    args.crop.apply(&mut parameters);
    parameters.publish_interpolated &= !args.no_interpolated;
    let Args { input, output, .. } = &args;
    let extension = output.extension().unwrap_or_default().to_string_lossy();
    let output_format = Format::named(&extension).filter(Format::can_write);
    let output_is_bag = extension.eq_ignore_ascii_case(BagWriter::EXTENSION);
    let kind = InputKind::of(input)?;
    if kind != InputKind::Cloud {
        interrupt::catch()?;
    }
    match (kind, output_format) {
        (InputKind::Cloud, Some(format)) => {
            refuse_to_replace(input, output)?;
            let cloud = read_cloud(input, &args.reading.to_read_options())?;
            let mut stream = open_stream(&find_model(&parameters)?, &parameters)?;
            let frame = stream.segment(&cloud, args.crop.extrinsics.as_ref())?;
            // Up to here Ctrl-C may simply end the process, as there is no scratch file to remove.
            interrupt::catch()?;
            clouds::save(&frame, stream.settings(), format, input, output)?;
            Ok(print(clouds::summary(&frame, output))?)
        }
        (InputKind::Cloud, None) => {
            bail!("the output for a cloud must end in {}", Format::output_extensions())
        }
        (InputKind::Folder, _) if output_is_bag && holds_other_inputs(input) => {
            bail!("{} is not one recording, so the output must be a folder", input.display())
        }
        // A recorder that died leaves a folder with no metadata. Asking for a bag as the output
        // says that it is one recording.
        (InputKind::Bag | InputKind::Folder, _) if output_is_bag => {
            let job = bag::Job::new(input, output, &args)?;
            job.run(&mut open_stream(&find_model(&parameters)?, &parameters)?, &parameters)
        }
        (InputKind::Bag, _) => bail!(
            "{} is a bag, so the output must end in .{}",
            input.display(),
            BagWriter::EXTENSION
        ),
        (InputKind::Folder, Some(_)) if !output.is_dir() => bail!(
            "{} is a folder, so the output must be one too; choose its files with --format",
            input.display()
        ),
        _ => folder::run(&args, &parameters),
    }
}
