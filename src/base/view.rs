//! A bounds-checked little-endian view that knows where in its file it lies.

use crate::base::error::{Error, Result};
use crate::base::limits;
use std::borrow::Cow;
use std::fmt::Display;

#[derive(Debug, Clone, Copy, Default)]
pub struct View<'a> {
    pub bytes: &'a [u8],
    /// The offset of `bytes` in the file, for error messages.
    pub offset: u64,
}

impl<'a> View<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        View { bytes, offset: 0 }
    }

    pub fn len(self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }

    pub fn starts_with(self, magic: &[u8]) -> bool {
        self.bytes.starts_with(magic)
    }

    pub fn error(self, at: u64, message: impl Display) -> Error {
        Error::at(self.offset.saturating_add(at.min(self.len())), message)
    }

    /// The `len` bytes at `at`. `what` names them if they do not fit.
    #[inline]
    pub fn slice(self, at: u64, len: u64, what: &str) -> Result<View<'a>> {
        match at.checked_add(len) {
            Some(end) if end <= self.len() => {
                Ok(View { bytes: &self.bytes[at as usize..end as usize], offset: self.offset + at })
            }
            _ => Err(self.overrun(at, len, what)),
        }
    }

    #[cold]
    fn overrun(self, at: u64, len: u64, what: &str) -> Error {
        let left = self.len().saturating_sub(at);
        self.error(at, format_args!("{what} runs past the end: it needs {len} bytes and {left} are there"))
    }

    /// Everything from `at` on; empty if that is past the end.
    pub fn rest(self, at: u64) -> View<'a> {
        let at = at.min(self.len());
        View { bytes: &self.bytes[at as usize..], offset: self.offset + at }
    }

    /// The view of `part`, which a library has borrowed from these bytes.
    pub fn locate(self, part: &'a [u8]) -> View<'a> {
        let at = part.first().and_then(|first| self.bytes.element_offset(first)).unwrap_or(0);
        View { bytes: part, offset: self.offset + at as u64 }
    }

    /// `count` records of `size` bytes at `at`. A count that cannot fit is refused before any work.
    pub fn table(self, at: u64, count: u64, size: u64, what: &str) -> Result<Records<'a>> {
        Ok(self.slice(at, count.saturating_mul(size), what)?.records(size))
    }

    /// The whole records of `size` bytes in this view.
    pub fn records(self, size: u64) -> Records<'a> {
        Records { rest: self, size }
    }

    #[inline]
    fn array<const N: usize>(self, at: u64) -> Result<[u8; N]> {
        let bytes = usize::try_from(at).ok().and_then(|at| self.bytes.get(at..)?.first_chunk());
        bytes.copied().ok_or_else(|| self.overrun(at, N as u64, "a field"))
    }

    pub fn u8(self, at: u64) -> Result<u8> {
        self.array(at).map(u8::from_le_bytes)
    }

    pub fn u16(self, at: u64) -> Result<u16> {
        self.array(at).map(u16::from_le_bytes)
    }

    pub fn u32(self, at: u64) -> Result<u32> {
        self.array(at).map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(self, at: u64) -> Result<u64> {
        self.array(at).map(u64::from_le_bytes)
    }

    /// A 32-bit size or offset, widened for arithmetic.
    pub fn size32(self, at: u64) -> Result<u64> {
        self.u32(at).map(u64::from)
    }

    /// Reads an LEB128 number and steps over it.
    pub fn take_leb128(&mut self, signed: bool) -> Result<u64> {
        let mut value = 0;
        for index in 0..10 {
            let byte = self.u8(index)?;
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte & 0x80 == 0 {
                *self = self.rest(index + 1);
                let negative = signed && byte & 0x40 != 0 && index < 9;
                return Ok(if negative { value | !0 << (7 * index + 7) } else { value });
            }
        }
        Err(self.error(0, "an LEB128 number is longer than 64 bits"))
    }

    /// The NUL-terminated string at `at`.
    #[inline(always)]
    pub fn c_string(self, at: u64, what: &str) -> Result<Cow<'a, str>> {
        let rest = self.rest(at).bytes;
        match memchr::memchr(0, &rest[..rest.len().min(limits::STRING)]) {
            Some(end) => Ok(text(&rest[..end])),
            None => {
                Err(self.error(at, format_args!("{what} has no end within {} bytes", limits::STRING.min(rest.len()))))
            }
        }
    }
}

/// Bytes as text, with U+FFFD for whatever is not UTF-8.
#[inline(always)]
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    // The strict check is several times as fast as the lossy one, and names are nearly always valid.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// A text file's contents. PowerShell redirects to UTF-16, which its byte-order mark shows.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The unsigned integer in the first eight bytes, or in as many as there are.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// What follows the zeros that a linker pads with.
pub fn skip_padding(data: View) -> View {
    data.rest(data.bytes.iter().take_while(|&&byte| byte == 0).count() as u64)
}

/// `bytes` up to the first NUL, if there is one.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

#[derive(Clone)]
pub struct Records<'a> {
    rest: View<'a>,
    size: u64,
}

impl<'a> Iterator for Records<'a> {
    type Item = View<'a>;

    fn next(&mut self) -> Option<View<'a>> {
        let record = View { bytes: self.rest.bytes.get(..self.size as usize)?, offset: self.rest.offset };
        self.rest = self.rest.rest(self.size);
        Some(record)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = (self.rest.len() / self.size) as usize;
        (count, Some(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn leb128_matches_the_dwarf_examples() {
        let read = |bytes: &[u8], signed| View::new(bytes).take_leb128(signed).unwrap();
        assert_eq!(read(&[0xb9, 0x64], false), 12857);
        assert_eq!(read(&[0x7e], true) as i64, -2);
        assert_eq!(read(&[0xff, 0x7e], true) as i64, -129);
        assert_eq!(read(&[0xff, 0x00], true), 127);
    }

    proptest! {
        #[test]
        fn a_slice_is_exact_or_an_error(bytes: Vec<u8>, at in prop_oneof![0..300u64, any::<u64>()], len in prop_oneof![0..300u64, any::<u64>()]) {
            let fits = u128::from(at) + u128::from(len) <= bytes.len() as u128;
            let slice = View::new(&bytes).slice(at, len, "it");
            prop_assert_eq!(slice.map(|view| (view.offset, view.len())).ok(), fits.then_some((at, len)));
        }
    }
}
