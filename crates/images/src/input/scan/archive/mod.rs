//! Archives: files that hold other files.
//!
//! A kind of archive is one module that defines an [`Archive`], and one entry in [`KINDS`]. Its reader
//! lists the names of the members, asks [`Place::members`] which are wanted, and hands the bytes of each
//! to [`Scanner::read`]. Whatever it decompresses, it first charges to [`Place::budget`]. One that has
//! no directory leaves all that to [`sequence`].
//!
//! A `.deb` is an `ar` of tars, and a `.conda` a zip of them, so neither needs a module.

mod ar;
pub(crate) mod cpio;
mod links;
mod rpm;
pub(super) mod sequence;
pub(crate) mod tar;
mod zip;

use super::Scan;
use super::place::Place;
use super::scanner::Scanner;
use crate::format::container::FileKind;
use bytes::Bytes;
use imgtool_base::error::Result;

/// Every kind of archive that a scan descends into.
pub(crate) const KINDS: &[Archive] = &[tar::ARCHIVE, ar::ARCHIVE, zip::ARCHIVE, rpm::ARCHIVE, cpio::ARCHIVE];

/// How to tell one kind of archive, and how to read it.
pub(super) struct Archive {
    /// Whether a file is of this kind, given its first [`FileKind::HEAD`] bytes and what [`FileKind::sniff`] makes of them.
    pub recognises: fn(head: &[u8], sniffed: Option<FileKind>) -> bool,
    /// Scans the members, in their order. An error is for the archive as a whole.
    pub read: fn(&Scanner, &Place, &Bytes) -> Result<Scan>,
}
