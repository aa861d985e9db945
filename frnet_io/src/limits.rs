//! Sizes that no real file reaches. A header that claims more is refused before any allocation.

use crate::error::{Result, ensure};

/// The most that one cloud file, bag chunk or bag message may take once unpacked. It holds
/// `MAX_POINTS` points of 32 bytes, which is the size of Autoware's widest layout.
pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;

pub fn check_unpacked(what: &str, bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MAX_UNPACKED_BYTES,
        TooLarge,
        "{what} claims {bytes} bytes, above the limit of {MAX_UNPACKED_BYTES}: the file is \
         damaged, or has to be split into smaller parts"
    );
    Ok(())
}

/// What any compressed part of a bag may unpack to, however small it is.
const ALWAYS_ALLOWED_BYTES: u64 = 128 << 20;
/// Far above what sensor data reaches, and far below the 32,000 of zstd on zeros.
const MAX_PART_RATIO: u64 = 256;
/// The same two for a whole file, which takes disk and time but no memory.
const ALWAYS_ALLOWED_FILE_BYTES: u64 = 512 << 20;
const MAX_FILE_RATIO: u64 = 1000;

/// The most that a chunk or message of `packed` bytes may unpack to.
pub fn part_limit(packed: u64) -> u64 {
    packed.saturating_mul(MAX_PART_RATIO).clamp(ALWAYS_ALLOWED_BYTES, MAX_UNPACKED_BYTES)
}

/// The most that a bag's file of `packed` bytes may unpack to.
pub fn file_limit(packed: u64) -> u64 {
    packed.saturating_mul(MAX_FILE_RATIO).max(ALWAYS_ALLOWED_FILE_BYTES)
}

/// Refuses a compressed cloud file that claims to unpack to more than any real one of its size.
/// Sweeps shrink to a tenth at best, so only one that is small anyway may expand further.
pub fn check_expansion(packed: u64, unpacked: u64) -> Result<()> {
    const ALWAYS_ALLOWED: u64 = 64 << 20;
    const MAX_RATIO: u64 = 100;
    check_unpacked("the compressed data", unpacked)?;
    ensure!(
        unpacked <= ALWAYS_ALLOWED.max(MAX_RATIO * packed),
        TooLarge,
        "its {packed} bytes claim to unpack to {unpacked}, which no sweep does; if it is sound, \
         save it without compression"
    );
    Ok(())
}

/// What is left of the bytes that one pass may unpack from chunks or from messages. Compression
/// within compression would otherwise make hours of work of a few kilobytes.
pub struct UnpackingBudget(u64);

impl UnpackingBudget {
    /// One layer of zstd never gives more.
    const RATIO: u64 = 1 << 15;

    pub fn for_file_of(bytes: u64) -> Self {
        Self(bytes.saturating_mul(Self::RATIO).saturating_add(ALWAYS_ALLOWED_FILE_BYTES))
    }

    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        ensure!(
            bytes <= self.0,
            TooLarge,
            "its parts unpack to more than {} times its size, which is above the limit; if it is \
             sound, rewrite it with one compression only",
            Self::RATIO
        );
        self.0 -= bytes;
        Ok(())
    }
}
