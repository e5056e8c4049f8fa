//! Text and numbers from plain bytes, where nothing can fail and so no place is needed.

use std::borrow::Cow;

/// Bytes as text, with U+FFFD for whatever is not UTF-8.
#[inline(always)]
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    // The strict check is several times as fast as the lossy one, and names are nearly always valid.
    match str::from_utf8(bytes) {
        Ok(valid) => Cow::Borrowed(valid),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}

/// A text file's contents. PowerShell redirects to UTF-16, which its byte-order mark shows.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    text
}

/// The unsigned integer in the first eight bytes, or in as many as there are.
pub fn little_endian(bytes: &[u8]) -> u64 {
    let mut padded = [0; 8];
    let len = bytes.len().min(padded.len());
    padded[..len].copy_from_slice(&bytes[..len]);
    u64::from_le_bytes(padded)
}

/// `bytes` up to the first NUL, if there is one.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    match memchr::memchr(0, bytes) {
        Some(end) => &bytes[..end],
        None => bytes,
    }
}
