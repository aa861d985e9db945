//! CDR and ROS 1 serialisation. They differ in a four-byte prefix, alignment and strings.

use super::names::without_leading_slashes;
use crate::bytes::{Bytes, Short};
use crate::error::{Result, bail};

pub struct Decoder<'a> {
    rest: Bytes<'a>,
    /// Alignment counts from the start of the payload.
    payload_length: usize,
    pub ros1: bool,
    big_endian: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(encoding: &str, message: &'a [u8]) -> Result<Self> {
        let (payload, big_endian) = match (encoding, message) {
            ("ros1", _) => (message, false),
            // The prefix is two bytes for the representation, and two of options.
            ("cdr", [0, order @ (0 | 1), _, _, payload @ ..]) => (payload, *order == 0),
            ("cdr", _) => bail!(Unsupported, "the message is not plain CDR"),
            _ => bail!(
                Unsupported,
                "messages are encoded as {encoding:?}; only cdr and ros1 can be read"
            ),
        };
        let ros1 = encoding == "ros1";
        Ok(Self { rest: Bytes(payload), payload_length: payload.len(), ros1, big_endian })
    }

    /// The bytes of a number, little-endian.
    fn number<const N: usize>(&mut self) -> Result<[u8; N], Short> {
        if !self.ros1 {
            let position = self.payload_length - self.rest.0.len();
            self.rest.take(position.next_multiple_of(N) - position)?;
        }
        let mut bytes = self.rest.array()?;
        if self.big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    pub fn u8(&mut self) -> Result<u8, Short> {
        self.rest.u8()
    }

    pub fn u32(&mut self) -> Result<u32, Short> {
        self.number().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Short> {
        self.number().map(u64::from_le_bytes)
    }

    pub fn f64(&mut self) -> Result<f64, Short> {
        self.number().map(f64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Short> {
        let length = self.u32()?;
        self.rest.take(length as usize)
    }

    /// A string's bytes without their terminator. They need not be UTF-8.
    fn text(&mut self) -> Result<&'a [u8], Short> {
        let mut text = self.bytes()?;
        while let [rest @ .., 0] = text {
            text = rest;
        }
        Ok(text)
    }

    /// The name of a TF frame, as ROS 2 would have it.
    pub fn frame(&mut self) -> Result<&'a [u8], Short> {
        let name = self.text()?;
        Ok(if self.ros1 { without_leading_slashes(name) } else { name })
    }

    /// Whether all of the message has been read. CDR may be padded, so it always counts as read.
    pub fn is_at_end(&self) -> bool {
        !self.ros1 || self.rest.0.is_empty()
    }

    pub fn string(&mut self) -> Result<String, Short> {
        Ok(String::from_utf8_lossy(self.text()?).into_owned())
    }
}

/// Writes little-endian CDR.
pub struct Encoder(Vec<u8>);

impl Encoder {
    const PREFIX: [u8; 4] = [0, 1, 0, 0];

    pub fn with_capacity(bytes: usize) -> Self {
        let mut message = Vec::with_capacity(bytes);
        message.extend(Self::PREFIX);
        Self(message)
    }

    /// Appends numbers of `size` bytes each, which are already little-endian.
    pub fn numbers(&mut self, size: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.0.resize(Self::PREFIX.len() + self.written().next_multiple_of(size), 0);
            self.0.extend_from_slice(bytes);
        }
    }

    pub fn u8(&mut self, value: u8) {
        self.0.push(value);
    }

    pub fn u32(&mut self, value: u32) {
        self.numbers(4, &value.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.u32(bytes.len() as u32);
        self.0.extend_from_slice(bytes);
    }

    pub fn string(&mut self, text: &[u8]) {
        self.u32(text.len() as u32 + 1);
        self.0.extend_from_slice(text);
        self.0.push(0);
    }

    pub fn written(&self) -> usize {
        self.0.len() - Self::PREFIX.len()
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}
