//! CUDA fat binaries: a 16-byte header, then PTX and cubin entries, each with a header of its own.

use super::Part;
use crate::base::compression::{Compression, Packed};
use crate::base::error::Result;
use crate::base::view::View;

pub const MAGIC: &[u8] = b"\x50\xed\x55\xba";

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ARCH_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY_SPECIFIC: u64 = 0x20_0000;
const MIN_ENTRY_HEADER: u64 = 48;

/// The fat binary at the start of `data`, without what follows it.
pub fn extent(data: View) -> Result<View> {
    let header = u64::from(data.u16(6)?).max(16);
    data.slice(0, data.u64(8)?.saturating_add(header), "the fat binary")
}

pub fn parts(payload: View) -> Result<Vec<Part>> {
    let mut rest = extent(payload)?.rest(u64::from(payload.u16(6)?).max(16));
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let header_size = rest.size32(4)?;
        if header_size < MIN_ENTRY_HEADER {
            return Err(rest.error(4, format_args!("a fat binary entry has a header of {header_size} bytes")));
        }
        let header = rest.slice(0, header_size, "a fat binary entry's header")?;
        let stored = rest.slice(header_size, header.u64(8)?, "a fat binary entry")?;
        let flags = header.u64(40)?;
        let method = [(FLAG_LZ4, Compression::Lz4), (FLAG_ZSTD, Compression::Zstd)]
            .into_iter()
            .find(|(flag, _)| flags & flag != 0);
        let packed = match method {
            Some((_, method)) => {
                Some(Packed::new(method, stored.slice(0, header.size32(16)?, "compressed code")?, header.u64(56)?)?)
            }
            None => None,
        };
        let suffix = match flags {
            _ if flags & FLAG_ARCH_SPECIFIC != 0 => "a",
            _ if flags & FLAG_FAMILY_SPECIFIC != 0 => "f",
            _ => "",
        };
        parts.push(Part { arch: Some(format!("sm_{}{suffix}", header.u32(28)?)), stored, packed });
        rest = rest.rest(header_size + stored.len());
    }
    Ok(parts)
}
