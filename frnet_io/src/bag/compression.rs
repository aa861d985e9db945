//! zstd, lz4 and bzip2 around files, chunks and messages. All keep what precedes a cut.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use super::record::Message;
use crate::error::{Result, bail};
use crate::limits::{MAX_UNPACKED_BYTES, check_unpacked};

/// The most that is allocated on a header's word alone, before the bytes have been seen.
const MAX_RESERVED_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    None,
    Zstd,
    Lz4,
    Bzip2,
}

impl Codec {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name {
            "" | "none" => Self::None,
            "zstd" => Self::Zstd,
            "lz4" => Self::Lz4,
            "bz2" => Self::Bzip2,
            _ => bail!(
                Unsupported,
                "chunks use the compression {name:?}; rewrite the bag with zstd or lz4"
            ),
        })
    }

    /// By the magic number of a zstd or an lz4 frame.
    pub fn recognise(start: &[u8]) -> Self {
        match start {
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Lz4,
            _ => Self::None,
        }
    }

    fn decoder<'a>(
        self,
        packed: impl BufRead + Send + 'a,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::None => Box::new(packed),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?),
            Self::Lz4 => Box::new(lz4::Decoder::new(packed)?),
            Self::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(packed)),
        })
    }

    /// Unpacks at most `limit` bytes. Memory grows with what the stream really holds, not with
    /// what a header claims.
    pub fn unpack(self, packed: &[u8], limit: u64) -> Unpacked {
        let mut bytes = Vec::new();
        let read = self.decoder(packed).and_then(|d| d.take(limit).read_to_end(&mut bytes));
        Unpacked { bytes, is_sound: read.is_ok() }
    }

    /// Unpacks as the result is read.
    pub fn unpack_stream(
        self,
        packed: impl BufRead + Send + 'static,
    ) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(BufReader::new(EndsAtCut(self.decoder(packed)?))))
    }
}

pub struct Unpacked {
    pub bytes: Vec<u8>,
    /// False if the stream was damaged or cut, and `bytes` are only what came before that.
    pub is_sound: bool,
}

/// Makes a compressed stream that was cut short end like a plain file that was.
struct EndsAtCut<R>(R);

impl<R: Read> Read for EndsAtCut<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(0),
            other => other,
        }
    }
}

/// The next `count` bytes, or as many as are left.
pub fn read_up_to(input: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count.min(MAX_RESERVED_BYTES) as usize);
    input.take(count.min(MAX_UNPACKED_BYTES)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Undoes rosbag2's per-message compression, and returns false if the message is beyond use.
/// CDR starts with a zero byte, so no metadata is needed to tell the two apart.
pub fn unpack_message(message: &mut Message) -> Result<bool> {
    let codec = Codec::recognise(&message.data);
    if codec == Codec::None || message.channel.encoding != "cdr" {
        return Ok(true);
    }
    if let Ok(Some(claimed)) = zstd::zstd_safe::get_frame_content_size(&message.data) {
        check_unpacked("a message", claimed)?;
    }
    let unpacked = codec.unpack(&message.data, MAX_UNPACKED_BYTES);
    message.data = unpacked.bytes;
    Ok(unpacked.is_sound && (message.data.len() as u64) < MAX_UNPACKED_BYTES)
}
