//! `frnet man-pages`: writes a man page for the command and for each subcommand, for packages.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::interrupt;

#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
    /// Replace pages that differ
    #[arg(long)]
    force: bool,
}

/// The pages get no record, which would end up in the package.
pub fn run(Args { folder, force }: Args, command: clap::Command) -> Result<()> {
    // The commit would make every page's footer overflow its line.
    let command = command.version(env!("CARGO_PKG_VERSION"));
    let scratch = tempfile::tempdir()?;
    clap_mangen::generate_to(command, &scratch)?;
    for entry in fs::read_dir(&scratch)? {
        let entry = entry?;
        let page = fs::read(entry.path())?;
        let path = folder.join(entry.file_name());
        if !(path.is_file() && fs::read(&path).is_ok_and(|old| old == page)) {
            interrupt::claim(&path, force, None::<&PathBuf>)?;
            frnet_io::write_atomically(&path, &page)?;
        }
    }
    Ok(())
}
