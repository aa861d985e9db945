//! A checked cursor over little-endian binary data.

use crate::error::{Error, ErrorKind};

/// The data is too short for what was to be read, or is otherwise malformed.
#[derive(Debug, thiserror::Error)]
#[error("the data ends before its own headers say it should")]
pub struct Short;

impl From<Short> for Error {
    fn from(short: Short) -> Self {
        Self::new(ErrorKind::Damaged, short)
    }
}

/// The bytes that have not been read yet.
#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Short> {
        self.0.split_off(..count).ok_or(Short)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Short> {
        self.take(N)?.try_into().map_err(|_| Short)
    }

    pub fn u8(&mut self) -> Result<u8, Short> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Result<u16, Short> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, Short> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Short> {
        self.array().map(u64::from_le_bytes)
    }

    /// Bytes that follow their 32-bit length.
    pub fn prefixed(&mut self) -> Result<&'a [u8], Short> {
        let length = self.u32()?;
        self.take(length as usize)
    }

    /// Bytes that follow their 64-bit length.
    pub fn long_prefixed(&mut self) -> Result<&'a [u8], Short> {
        let length = self.u64()?;
        self.take(length.try_into().map_err(|_| Short)?)
    }

    pub fn string(&mut self) -> Result<String, Short> {
        Ok(String::from_utf8_lossy(self.prefixed()?).into_owned())
    }
}
