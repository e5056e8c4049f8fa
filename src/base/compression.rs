//! Decompression to a size that is declared, and checked, beforehand.

use crate::base::error::{Context, ErrorKind, Result};
use crate::base::limits;
use crate::base::view::View;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::io::Read;

pub const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
pub const CCOB_MAGIC: &[u8] = b"CCOB";

/// How stored bytes are compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

/// Compressed bytes and the size that they claim to have.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pub method: Compression,
    pub data: View<'a>,
    pub size: u64,
}

impl<'a> Packed<'a> {
    pub fn new(method: Compression, data: View<'a>, size: u64) -> Result<Self> {
        if size > limits::IMAGE {
            let limit = limits::IMAGE;
            return Err(data.error(0, format_args!("it declares {size} bytes decompressed; the limit is {limit}")));
        }
        Ok(Packed { method, data, size })
    }

    /// Calls `read` with the plain bytes. Its errors are placed at `offset`, where the stored bytes start.
    pub fn open<T>(self, offset: u64, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        read(View::new(&self.unpack()?)).map_err(|error| error.in_compressed(offset))
    }

    /// Recognises the two self-describing forms: a zstd frame and a compressed clang bundle.
    pub fn sniff(stored: View<'a>) -> Result<Option<Self>> {
        if stored.starts_with(CCOB_MAGIC) {
            return Self::ccob(stored).map(|(packed, _)| Some(packed));
        }
        if !stored.starts_with(ZSTD_MAGIC) {
            return Ok(None);
        }
        match zstd::zstd_safe::get_frame_content_size(stored.bytes) {
            Ok(Some(size)) => Self::new(Compression::Zstd, stored, size).map(Some),
            _ => Err(stored.error(0, "the zstd frame does not declare its size")),
        }
    }

    /// Reads a compressed clang bundle, and its whole length.
    pub fn ccob(stored: View<'a>) -> Result<(Self, u64)> {
        let method = match stored.u16(6)? {
            0 => Compression::Zlib,
            1 => Compression::Zstd,
            other => return Err(stored.error(6, format_args!("unknown bundle compression {other}"))),
        };
        let (header, total, size) = match stored.u16(4)? {
            1 => {
                // Version 1 has no total, so the frame has to say where it ends.
                let frame = zstd::zstd_safe::find_frame_compressed_size(stored.rest(20).bytes);
                (20, frame.map_or(stored.len(), |frame| 20 + frame as u64), stored.size32(8)?)
            }
            2 => (24, stored.size32(8)?, stored.size32(12)?),
            3 => (32, stored.u64(8)?, stored.u64(16)?),
            other => return Err(stored.error(4, format_args!("unknown compressed bundle version {other}"))),
        };
        let total = total.max(header);
        let data = stored.slice(0, total, "the compressed bundle")?.rest(header);
        Ok((Self::new(method, data, size)?, total))
    }

    pub fn unpack(self) -> Result<Vec<u8>> {
        let (name, size) = (self.method.name(), self.size);
        let plain = self.decode().map_err(|error| error.or_at(self.data.offset))?;
        if plain.len() as u64 != size {
            return Err(self.data.error(0, format_args!("the {name} data does not hold the {size} bytes it declares")));
        }
        Ok(plain)
    }

    fn decode(self) -> Result<Vec<u8>> {
        thread_local! {
            // A context costs more to make than a typical image costs to decompress.
            static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
        }
        let (data, size) = (self.data.bytes, self.size as usize);
        let mut plain = Vec::new();
        plain
            .try_reserve_exact(size)
            .context(ErrorKind::Damaged, format_args!("cannot hold {size} decompressed bytes"))?;
        match self.method {
            Compression::Zstd => {
                ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(data, &mut plain))
                    .context(ErrorKind::Damaged, "bad zstd data")?;
            }
            Compression::Zlib => {
                let mut stream = flate2::read::ZlibDecoder::new(data).take(self.size + 1);
                stream.read_to_end(&mut plain).context(ErrorKind::Damaged, "bad zlib data")?;
            }
            Compression::Lz4 => {
                plain.resize(size, 0);
                let written =
                    lz4_flex::block::decompress_into(data, &mut plain).context(ErrorKind::Damaged, "bad LZ4 data")?;
                plain.truncate(written);
            }
        }
        Ok(plain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn only_the_declared_size_is_accepted(plain: Vec<u8>, declared in 0..120u64) {
            let frame = zstd::bulk::compress(&plain, 1).unwrap();
            let block = lz4_flex::block::compress(&plain);
            for (method, data) in [(Compression::Zstd, frame), (Compression::Lz4, block)] {
                let unpack = |size| Packed::new(method, View::new(&data), size).unwrap().unpack().ok();
                prop_assert_eq!(unpack(plain.len() as u64), Some(plain.clone()));
                prop_assert_eq!(unpack(declared).is_some(), declared == plain.len() as u64);
            }
        }
    }
}
