//! Decompression of data whose size is declared, and checked against the limit, beforehand.

use crate::error::{Context, Error, ErrorKind, Result};
use crate::limits;
use crate::view::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::cell::{Cell, RefCell};
use std::io::Read;

pub const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
pub const CCOB_MAGIC: &[u8] = b"CCOB";
/// A thread keeps a buffer of up to this size for its next decompression.
const MAX_SPARE: usize = 32 * limits::MIB as usize;

/// How stored bytes are compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Compression {
    /// One zstd frame.
    Zstd,
    /// One zlib stream.
    Zlib,
    /// One raw LZ4 block.
    Lz4,
}

impl Compression {
    /// The name used in JSON, such as `zstd`.
    pub fn name(self) -> &'static str {
        match self {
            Compression::Zstd => "zstd",
            Compression::Zlib => "zlib",
            Compression::Lz4 => "lz4",
        }
    }
}

/// Compressed bytes, with their declared size after decompression.
#[derive(Clone, Copy)]
pub struct Compressed<'a> {
    pub method: Compression,
    pub data: View<'a>,
    pub size: u64,
}

impl<'a> Compressed<'a> {
    /// Rejects a size above the limit, before any memory is allocated for it.
    pub fn new(method: Compression, data: View<'a>, size: u64) -> Result<Self> {
        let limit = limits::IMAGE;
        if size > limit {
            let message = format_args!("it declares {size} bytes decompressed; the limit is {limit}");
            return Err(data.error_of(ErrorKind::Limit, 0, message));
        }
        Ok(Compressed { method, data, size })
    }

    /// Recognises the two self-describing forms: a zstd frame and a compressed clang bundle.
    pub fn sniff(stored: View<'a>) -> Result<Option<Self>> {
        if stored.starts_with(CCOB_MAGIC) {
            let (packed, _) = Compressed::ccob(stored)?;
            Ok(Some(packed))
        } else if stored.starts_with(ZSTD_MAGIC) {
            Compressed::zstd_frame(stored).map(Some)
        } else {
            Ok(None)
        }
    }

    fn zstd_frame(stored: View<'a>) -> Result<Self> {
        let kind = match zstd::zstd_safe::get_frame_content_size(stored.bytes) {
            Ok(Some(size)) => return Compressed::new(Compression::Zstd, stored, size),
            // The format lets a frame leave its size out.
            Ok(None) => ErrorKind::Unsupported,
            Err(_) => ErrorKind::Damaged,
        };
        Err(stored.error_of(kind, 0, "the zstd frame does not declare its size"))
    }

    /// Reads a compressed clang bundle. Also returns its stored length, including the header.
    pub fn ccob(stored: View<'a>) -> Result<(Self, u64)> {
        let unsupported = |field, message: String| stored.error_of(ErrorKind::Unsupported, field, message);
        let method = match stored.u16(ccob::METHOD)? {
            0 => Compression::Zlib,
            1 => Compression::Zstd,
            other => return Err(unsupported(ccob::METHOD, format!("unknown bundle compression {other}"))),
        };
        let (header_len, total, size) = match stored.u16(ccob::VERSION)? {
            1 => {
                // Version 1 has no total. A zstd frame shows where it ends, and other data extends to the end.
                let frame_len = zstd_frame_len(stored.rest(ccob::V1_LEN).bytes);
                (ccob::V1_LEN, frame_len.map_or(stored.len(), |len| ccob::V1_LEN + len), stored.size32(ccob::SIZES)?)
            }
            2 => (ccob::V2_LEN, stored.size32(ccob::SIZES)?, stored.size32(ccob::SIZES + 4)?),
            3 => (ccob::V3_LEN, stored.u64(ccob::SIZES)?, stored.u64(ccob::SIZES + 8)?),
            other => return Err(unsupported(ccob::VERSION, format!("unknown compressed bundle version {other}"))),
        };
        let total = total.max(header_len);
        let data = stored.slice(0, total, "the compressed bundle")?.rest(header_len);
        Ok((Compressed::new(method, data, size)?, total))
    }

    /// Calls `read` with the decompressed bytes. Its errors get the file offset `offset`, where the stored bytes start.
    pub fn open<T>(self, offset: u64, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        thread_local! {
            // Fresh memory costs a quarter as much as decompressing into it does.
            static SPARE: Cell<Vec<u8>> = Cell::default();
        }
        let output = self.unpack_into(SPARE.take())?;
        let outcome = read(View::new(&output)).map_err(|error| error.in_compressed(offset));
        if output.capacity() <= MAX_SPARE {
            SPARE.set(output);
        }
        outcome
    }

    /// The decompressed bytes, which must be exactly as many as were declared.
    pub fn unpack(self) -> Result<Vec<u8>> {
        self.unpack_into(Vec::new())
    }

    fn unpack_into(self, buffer: Vec<u8>) -> Result<Vec<u8>> {
        let output = self.decode(buffer).map_err(|error| error.or_at(self.data.offset))?;
        if output.len() as u64 != self.size {
            let message =
                format_args!("the {} data does not hold the {} bytes it declares", self.method.name(), self.size);
            return Err(Error::at(self.data.offset, message));
        }
        Ok(output)
    }

    fn decode(self, mut output: Vec<u8>) -> Result<Vec<u8>> {
        thread_local! {
            // Creating a context costs more than decompressing a typical image.
            static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
        }
        let data = self.data.bytes;
        let size = self.size as usize;
        output.clear();
        if output.capacity() < size {
            // Growing it would copy the old contents.
            output = Vec::new();
        }
        output
            .try_reserve_exact(size)
            .context(ErrorKind::Limit, format_args!("cannot hold {size} decompressed bytes"))?;
        match self.method {
            Compression::Zstd => {
                ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(data, &mut output))
                    .context(ErrorKind::Damaged, "bad zstd data")?;
            }
            Compression::Zlib => {
                // One byte too many is enough to show that the declared size is wrong.
                let mut stream = flate2::read::ZlibDecoder::new(data).take(self.size + 1);
                stream.read_to_end(&mut output).context(ErrorKind::Damaged, "bad zlib data")?;
            }
            Compression::Lz4 => {
                output.resize(size, 0);
                let written =
                    lz4_flex::block::decompress_into(data, &mut output).context(ErrorKind::Damaged, "bad LZ4 data")?;
                output.truncate(written);
            }
        }
        Ok(output)
    }
}

/// The stored length of the zstd frame at the start of `data`; `None` if there is no whole frame.
pub fn zstd_frame_len(data: &[u8]) -> Option<u64> {
    zstd::zstd_safe::find_frame_compressed_size(data).ok().map(|len| len as u64)
}

/// The fields of a compressed clang bundle's header, and its length in each version.
pub mod ccob {
    pub const VERSION: u64 = 4;
    pub const METHOD: u64 = 6;
    /// Version 1 has the decompressed size here. Later versions put the total stored size first, and version 3 widens
    /// both to 64 bits.
    pub const SIZES: u64 = 8;

    pub const V1_LEN: u64 = 20;
    pub const V2_LEN: u64 = 24;
    pub const V3_LEN: u64 = 32;
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn only_the_declared_size_is_accepted(output: Vec<u8>, declared in 0..120u64) {
            let frame = zstd::bulk::compress(&output, 1).unwrap();
            let block = lz4_flex::block::compress(&output);
            for (method, data) in [(Compression::Zstd, frame), (Compression::Lz4, block)] {
                let unpack = |size| Compressed::new(method, View::new(&data), size).unwrap().unpack().ok();
                prop_assert_eq!(unpack(output.len() as u64), Some(output.clone()));
                prop_assert_eq!(unpack(declared).is_some(), declared == output.len() as u64);
            }
        }
    }
}
