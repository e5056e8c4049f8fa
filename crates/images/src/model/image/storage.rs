//! An image's bytes, as they are stored and after decompression.

use super::Image;
use bytes::Bytes;
use imgtool_base::compression::Packed;
use imgtool_base::error::{Error, Result};
use imgtool_base::view::View;
use sha2::{Digest, Sha256};
use std::borrow::Cow;

/// An image's bytes, which it borrows from its file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Storage {
    pub stored: Bytes,
    /// Why they are never to be decompressed.
    pub refusal: Option<Error>,
}

impl Image {
    /// The bytes as they lie in the file.
    pub fn stored(&self) -> &[u8] {
        &self.storage.stored
    }

    /// The bytes after decompression. It is an error if they are damaged, or past the limit on what a file may expand to.
    pub fn data(&self) -> Result<Cow<'_, [u8]>> {
        match self.packed()? {
            Some(packed) => Ok(Cow::Owned(packed.unpack()?)),
            None => Ok(Cow::Borrowed(self.stored())),
        }
    }

    /// Calls `read` with the plain payload, and places its errors in the file.
    #[doc(hidden)]
    pub fn open<T>(&self, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let outcome = match self.packed()? {
            Some(packed) => packed.open(self.offset, read),
            None => read(self.stored_view()),
        };
        outcome.map_err(|error| error.or_at(self.offset))
    }

    /// How much of the file it takes up.
    #[doc(hidden)]
    pub fn stored_size(&self) -> u64 {
        self.storage.stored.len() as u64
    }

    /// The SHA-256 of the plain payload, in hex.
    #[doc(hidden)]
    pub fn sha256(&self) -> Result<String> {
        self.open(|payload| Ok(sha256(payload.bytes)))
    }

    pub(crate) fn stored_view(&self) -> View<'_> {
        View { bytes: &self.storage.stored, offset: self.offset }
    }

    /// The stored bytes, if they are compressed. Every decompression starts here, so none can miss the refusal.
    fn packed(&self) -> Result<Option<Packed<'_>>> {
        match &self.storage.refusal {
            Some(refusal) => Err(refusal.clone()),
            None => Packed::sniff(self.stored_view()),
        }
    }
}

/// The SHA-256 of `bytes`, in hex.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
