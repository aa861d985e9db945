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
