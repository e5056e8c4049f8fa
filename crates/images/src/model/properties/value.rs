//! The value of a property, and the ways to read it. Only its key says which way is right.

use imgtool_base::error::Result;
use imgtool_base::view::{self, View};
use smallvec::SmallVec;
use std::borrow::Cow;

/// A number, or an array of bits in as many bytes as they need.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Number(u32),
    Bytes { bits: u64, data: SmallVec<[u8; 16]> },
}

impl Value {
    /// Reads a byte array, which starts with its length in bits.
    pub(crate) fn from_array(array: View) -> Result<Value> {
        const HEADER: u64 = size_of::<u64>() as u64;

        let bits = array.u64(0)?;
        let data = array.slice(HEADER, bits.div_ceil(8), "a property's value")?;
        Ok(Value::Bytes { bits, data: SmallVec::from_slice(data.bytes) })
    }

    /// The bytes of an array; none for a number.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Value::Number(_) => &[],
            Value::Bytes { data, .. } => data,
        }
    }

    /// Producers disagree on whether some numbers are numbers or four bytes.
    pub fn number(&self) -> Option<u32> {
        match self {
            Value::Number(number) => Some(*number),
            Value::Bytes { .. } => self.words().next(),
        }
    }

    /// The array as 32-bit numbers.
    pub fn words(&self) -> impl Iterator<Item = u32> {
        let (words, _) = self.bytes().as_chunks();
        words.iter().copied().map(u32::from_le_bytes)
    }

    /// The array as 64-bit numbers.
    pub(crate) fn double_words(&self) -> impl Iterator<Item = u64> {
        let (words, _) = self.bytes().as_chunks();
        words.iter().copied().map(u64::from_le_bytes)
    }

    /// The array as a string, which may end in a NUL.
    pub fn text(&self) -> Cow<'_, str> {
        view::text(view::until_nul(self.bytes()))
    }

    /// The array as one flag for each bit; none for a number.
    pub(super) fn flags(&self) -> Vec<bool> {
        let Value::Bytes { bits, data } = self else { return Vec::new() };
        let (bits, data) = inner_array(data).unwrap_or((*bits, data));
        (0..bits as usize).map(|bit| (data[bit / 8] >> (bit % 8)) & 1 == 1).collect()
    }
}

/// The length in bits and the bytes of an array within an array. A runtime that saves a loaded
/// SYCLBIN again wraps each argument mask like that.
fn inner_array(data: &[u8]) -> Option<(u64, &[u8])> {
    let (header, inner) = data.split_first_chunk()?;
    let bits = u64::from_le_bytes(*header);
    let is_array = !inner.is_empty() && bits.div_ceil(8) == inner.len() as u64;
    is_array.then_some((bits, inner))
}

impl FromIterator<u8> for Value {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Value {
        let data: SmallVec<_> = bytes.into_iter().collect();
        Value::Bytes { bits: 8 * data.len() as u64, data }
    }
}
