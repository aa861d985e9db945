//! Cloud files. Every reader gives a [`Cloud`] with all the fields of the file.

mod bin;
mod npy;
mod pcd;
mod ply;
mod table;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use frnet_core::Cloud;

pub use self::pcd::write as write_pcd;
pub use self::table::type_code;
use crate::console::warn_once;
use crate::limits::{MAX_UNPACKED_BYTES, check_unpacked};
use crate::options::InputOptions;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Pcd,
    Ply,
    Npy,
    Bin { columns: usize },
}

const SUFFIXES: [(&str, Format); 5] = [
    (".pcd.bin", Format::Bin { columns: bin::NUSCENES_COLUMNS }),
    (".bin", Format::Bin { columns: bin::KITTI_COLUMNS }),
    (".pcd", Format::Pcd),
    (".ply", Format::Ply),
    (".npy", Format::Npy),
];

fn split_name(path: &Path) -> Option<(String, Format)> {
    let name = path.file_name()?.to_string_lossy();
    let lower = name.to_ascii_lowercase();
    let (suffix, format) = SUFFIXES.into_iter().find(|(suffix, _)| lower.ends_with(suffix))?;
    Some((name[..name.len() - suffix.len()].to_owned(), format))
}

/// The name of a cloud file without its extensions.
pub fn stem(path: &Path) -> Option<String> {
    split_name(path).map(|(stem, _)| stem)
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        split_name(path).map(|(_, format)| format)
    }

    fn parse(self, file: &[u8]) -> Result<Cloud<'static>> {
        refuse_lfs_pointer(file)?;
        let table = match self {
            Self::Pcd => pcd::read(file),
            Self::Ply => ply::read(file),
            Self::Npy => npy::read(file),
            Self::Bin { columns } => bin::read(file, columns),
        };
        table?.into_cloud()
    }
}

/// Data sets are often cloned without their large files.
pub fn refuse_lfs_pointer(start: &[u8]) -> Result<()> {
    ensure!(
        !start.starts_with(b"version https://git-lfs"),
        "it is a Git LFS pointer, not the data; run `git lfs pull`"
    );
    Ok(())
}

pub fn read(path: &Path, options: &InputOptions) -> Result<Cloud<'static>> {
    let read = || {
        let mut format = Format::of(path).context("its name does not end as a cloud's does")?;
        let (file, mut contents) = (File::open(path)?, Vec::new());
        check_unpacked("the file", file.metadata()?.len())?;
        file.take(MAX_UNPACKED_BYTES).read_to_end(&mut contents)?;
        if let Format::Bin { columns } = &mut format {
            *columns = options.columns.map_or(*columns, usize::from);
        }
        let cloud = format.parse(&contents)?;
        if let (Format::Bin { columns }, None) = (format, options.columns)
            && let Some(other) = bin::likelier_columns(&contents, columns)
        {
            warn_once(format!(
                "a .bin was read as {columns} columns because of its name, but its values suggest \
                 {other}; if so, give --columns {other}"
            ));
        }
        anyhow::Ok(cloud)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
