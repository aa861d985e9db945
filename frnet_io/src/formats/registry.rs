//! The table of formats. Reading, writing, folder searches, help and messages all come from it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use frnet_core::{Cloud, Point, Segmentation, Settings};

use super::table::Table;
use super::{bin, label, npy, pcd, picture, ply};
use crate::error::{Context, Result, bail, error};
use crate::files::{cannot_read, list_extensions, refuse_lfs_pointer, strip_extension};
use crate::limits::{MAX_UNPACKED_BYTES, check_unpacked};
use crate::options::ReadOptions;

/// In the order in which help and messages list them.
static FORMATS: &[Format] = &[
    Format::new("pcd")
        .starts_with(&[b"# .PCD", b"VERSION "])
        .reads(pcd::read)
        .writes(Writer::Cloud(pcd::write)),
    Format::new("ply").starts_with(&[b"ply\nformat", b"ply\r\nformat"]).reads(ply::read),
    Format::new("npy").starts_with(&[npy::MAGIC]).reads(npy::read),
    Format::new("bin").headerless().reads(bin::read_kitti),
    Format::new("pcd.bin").headerless().reads(bin::read_nuscenes),
    Format::new("label").writes(Writer::Labelled(label::write)),
    Format::new("png").writes(Writer::Labelled(picture::png)),
];

/// How bags begin, and their extensions, for telling that one was misnamed as a cloud.
const BAG_SIGNATURES: [(&[u8], &str); 2] = [(b"\x89MCAP", "mcap"), (b"#ROSBAG", "bag")];

/// Gives every field of the file.
type Reader = fn(&[u8], &ReadOptions) -> Result<Table>;

#[derive(Clone, Copy, Debug)]
enum Writer {
    /// Stores any cloud that is packed and little-endian, as the pipeline's outputs are.
    Cloud(fn(&Cloud) -> Vec<u8>),
    /// Needs a labelled sweep, its settings and a title.
    Labelled(fn(&Segmentation, &Settings, &str) -> Result<Vec<u8>>),
}

/// A kind of file that holds one sweep, or its labels, or its picture.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    extension: &'static str,
    /// How its files usually begin.
    signatures: &'static [&'static [u8]],
    /// Such a format would take any bytes for points, so other formats' files are refused for it.
    headerless: bool,
    reader: Option<Reader>,
    writer: Option<Writer>,
}

/// The words that an entry of the table is written in.
impl Format {
    const fn new(extension: &'static str) -> Self {
        Self { extension, signatures: &[], headerless: false, reader: None, writer: None }
    }

    const fn starts_with(self, signatures: &'static [&'static [u8]]) -> Self {
        Self { signatures, ..self }
    }

    const fn headerless(self) -> Self {
        Self { headerless: true, ..self }
    }

    const fn reads(self, reader: Reader) -> Self {
        Self { reader: Some(reader), ..self }
    }

    const fn writes(self, writer: Writer) -> Self {
        Self { writer: Some(writer), ..self }
    }
}

impl Format {
    /// Every format.
    pub fn all() -> impl Iterator<Item = Self> {
        FORMATS.iter().copied()
    }

    /// The format with this extension, which is given without its dot and in any case.
    pub fn named(extension: &str) -> Option<Self> {
        Self::all().find(|format| format.extension.eq_ignore_ascii_case(extension))
    }

    /// The extensions that can be written, for help and messages: `.pcd, .label or .png`.
    pub fn output_extensions() -> String {
        list_extensions(Self::all().filter(Self::can_write).map(|format| format.extension), " or ")
    }

    /// In lower case, without its dot.
    pub fn extension(&self) -> &'static str {
        self.extension
    }

    /// Whether [`Format::decode`] is supported.
    pub fn can_read(&self) -> bool {
        self.reader.is_some()
    }

    /// Whether [`Format::encode`] is supported.
    pub fn can_write(&self) -> bool {
        self.writer.is_some()
    }

    /// The cloud in a file's bytes, with all of its fields.
    pub fn decode(&self, file: &[u8], options: &ReadOptions) -> Result<Cloud<'static>> {
        let Some(read) = self.reader else {
            let others = list_extensions(cloud_extensions(), " or ");
            bail!(Unsupported, "a .{} file holds no cloud; give {others}", self.extension);
        };
        check_unpacked("the file", file.len() as u64)?;
        refuse_lfs_pointer(file)?;
        if self.headerless
            && let Some(real) = extension_by_signature(file)
        {
            bail!(
                UnknownFormat,
                "it holds a .{real} file, not bare float32 values; rename it to end in .{real}"
            );
        }
        read(file, options)?.into_cloud()
    }

    /// The bytes of a file of a labelled sweep. A picture shows `title`.
    pub fn encode(
        &self,
        frame: &Segmentation,
        settings: &Settings,
        title: &str,
    ) -> Result<Vec<u8>> {
        match self.writer {
            Some(Writer::Cloud(write)) => {
                let mut cloud = Cloud::default();
                frame.write_segmentation(&mut cloud);
                Ok(write(&cloud))
            }
            Some(Writer::Labelled(write)) => write(frame, settings, title),
            None => {
                let others = Self::output_extensions();
                bail!(Unsupported, ".{} files cannot be written; choose {others}", self.extension)
            }
        }
    }

    /// The bytes of a file of points that have no labels.
    pub fn encode_points(&self, points: &[Point]) -> Result<Vec<u8>> {
        let Some(Writer::Cloud(write)) = self.writer else {
            bail!(Unsupported, "points cannot be written as .{}; choose .pcd", self.extension);
        };
        Ok(write(&Cloud::from_points(points)))
    }
}

/// Reads a cloud file of the format that its name gives, with all of its fields.
pub fn read_cloud(path: &Path, options: &ReadOptions) -> Result<Cloud<'static>> {
    let read = || {
        let (_, format) = split_cloud_name(path)
            .ok_or_else(|| error!(UnknownFormat, "its name does not end as a cloud's does"))?;
        let file = File::open(path)?;
        check_unpacked("the file", file.metadata()?.len())?;
        let mut contents = Vec::new();
        file.take(MAX_UNPACKED_BYTES).read_to_end(&mut contents)?;
        format.decode(&contents, options)
    };
    read().with_context(|| cannot_read(path))
}

/// The name of a cloud file without its extension; `None` for any other name.
pub fn cloud_stem(path: &Path) -> Option<String> {
    split_cloud_name(path).map(|(stem, _)| stem)
}

/// The extensions that can be read, less those such as `pcd.bin` that only refine another.
pub fn cloud_extensions() -> impl Iterator<Item = &'static str> {
    let readable = Format::all().filter(Format::can_read);
    readable.map(|format| format.extension).filter(|extension| !extension.contains('.'))
}

/// The longest extension wins, so that `a.pcd.bin` is not taken for a plain `.bin`.
pub(super) fn split_cloud_name(path: &Path) -> Option<(String, Format)> {
    let split = |format: Format| Some((strip_extension(path, format.extension)?, format));
    let matches = Format::all().filter(Format::can_read).filter_map(split);
    matches.max_by_key(|(_, format)| format.extension.len())
}

fn extension_by_signature(file: &[u8]) -> Option<&'static str> {
    let clouds = FORMATS.iter().flat_map(|format| {
        format.signatures.iter().map(|&signature| (signature, format.extension))
    });
    let mut known = clouds.chain(BAG_SIGNATURES);
    known.find(|(signature, _)| file.starts_with(signature)).map(|(_, extension)| extension)
}
