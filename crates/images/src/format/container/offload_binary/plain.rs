//! The bytes of one offload binary, which version 3 may store compressed.

use super::{Found, MAGIC, OffloadBinary, header};
use bytes::Bytes;
use imgtool_base::compression::{Compression, Packed, ZSTD_MAGIC};
use imgtool_base::error::Result;
use imgtool_base::view::View;

/// One offload binary, from its header to its end, after decompression.
pub(super) struct Plain {
    pub bytes: Bytes,
    /// Where it starts in its file, and how much of that it takes up.
    offset: u64,
    pub stored_size: u64,
    was_compressed: bool,
}

impl Plain {
    /// The one at the start of `data`, which is a part of `found.data`.
    pub(super) fn at(data: View, found: &Found) -> Result<Plain> {
        if !data.starts_with(MAGIC) {
            return Err(data.error(0, "an offload binary does not start with its magic number"));
        }
        let stored_size = data.u64(header::TOTAL_SIZE)?.max(header::SIZE);
        let stored = data.slice(0, stored_size, "the offload binary")?;
        let was_compressed = stored.u32(header::VERSION)? == 3 && stored.u64(header::INFLATED_SIZE)? != 0;
        let bytes = if was_compressed { inflate(stored, found)? } else { found.data.slice_ref(stored.bytes) };
        Ok(Plain { bytes, offset: stored.offset, stored_size, was_compressed })
    }

    /// What was compressed has no place in the file, so its offsets count from its own start.
    pub(super) fn view(&self) -> View<'_> {
        View { bytes: &self.bytes, offset: if self.was_compressed { 0 } else { self.offset } }
    }

    pub(super) fn parse(&self, found: &Found) -> Result<OffloadBinary<'_>> {
        if self.was_compressed {
            // The budget for references is that of the compressed size, and so too small.
            OffloadBinary::parse(self.view(), found.expansion).map_err(|error| error.in_compressed(self.offset))
        } else {
            OffloadBinary::parse(self.view(), found.references)
        }
    }
}

/// All from the entries on is one stream, whose first bytes tell its method.
fn inflate(stored: View, found: &Found) -> Result<Bytes> {
    let head = stored.slice(0, stored.u64(header::ENTRIES)?.max(header::SIZE_V3), "the header")?;
    let Some(body_size) = stored.u64(header::INFLATED_SIZE)?.checked_sub(head.len()) else {
        return Err(stored.error(header::INFLATED_SIZE, "the offload binary decompresses to less than its header"));
    };
    let body = stored.rest(head.len());
    found.references.spend(body.len()).map_err(|error| error.or_at(stored.offset))?;
    let packed = if body.starts_with(ZSTD_MAGIC) {
        Packed::new(Compression::Zstd, without_padding(body), body_size)?
    } else {
        Packed::new(Compression::Zlib, body, body_size)?
    };
    found.expansion.spend(body_size).map_err(|error| error.or_at(stored.offset))?;
    Ok([head.bytes, &packed.unpack()?].concat().into())
}

/// zstd would take the padding after a frame for another frame.
fn without_padding(frame: View) -> View {
    let size = zstd::zstd_safe::find_frame_compressed_size(frame.bytes).ok();
    size.and_then(|size| frame.slice(0, size as u64, "").ok()).unwrap_or(frame)
}
