//! The numbers of LLVM's bitstream, which are packed from the least significant bit on.

use imgtool_base::error::{Error, Result};
use imgtool_base::view::View;

/// Blocks and blobs start and end at multiples of this many bits.
const WORD_BITS: u64 = 32;
/// The chunk width of a count.
const COUNT_WIDTH: u32 = 6;

/// A place in the bits of one block.
pub(super) struct Bits<'a> {
    data: View<'a>,
    /// In bits, and never past the end.
    position: u64,
}

impl<'a> Bits<'a> {
    pub(super) fn new(data: View<'a>) -> Self {
        Bits { data, position: 0 }
    }

    /// Damage at this place.
    pub(super) fn error(&self, message: &str) -> Error {
        self.data.error(self.position / 8, message)
    }

    /// The bytes from this place on.
    pub(super) fn rest(&self) -> View<'a> {
        self.data.rest(self.position / 8)
    }

    fn left(&self) -> u64 {
        self.data.len() * 8 - self.position
    }

    /// A number of `width` bits, which is at most 32.
    pub(super) fn fixed(&mut self, width: u32) -> Result<u64> {
        if u64::from(width) > self.left() {
            return Err(self.error("a bitcode block ends in the middle of a record"));
        }
        let bytes = &self.data.bytes[(self.position / 8) as usize..];
        let mut word = [0; 8];
        let available = bytes.len().min(word.len());
        word[..available].copy_from_slice(&bytes[..available]);
        let value = (u64::from_le_bytes(word) >> (self.position % 8)) & ((1 << width) - 1);
        self.position += u64::from(width);
        Ok(value)
    }

    /// A number in chunks of `width` bits, of which the highest says that another chunk follows.
    pub(crate) fn vbr(&mut self, width: u32) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(self.error("a bitcode number is longer than 64 bits"))
    }

    /// A count of things that take at least a bit each.
    pub(super) fn count(&mut self) -> Result<u64> {
        let count = self.vbr(COUNT_WIDTH)?;
        if count > self.left() {
            return Err(self.error("a bitcode record declares more fields than its block can hold"));
        }
        Ok(count)
    }

    /// `len` bytes, with padding to a whole word before and after them.
    pub(crate) fn aligned_bytes(&mut self, len: u64, what: &str) -> Result<View<'a>> {
        let start = self.position.next_multiple_of(WORD_BITS);
        let bytes = self.data.slice(start / 8, len, what)?;
        self.position = (start + len * 8).next_multiple_of(WORD_BITS).min(self.data.len() * 8);
        Ok(bytes)
    }
}
