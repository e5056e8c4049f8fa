//! What the first bytes of a file mean to a scan: descend, read, or pass over.

use super::archive::{self, Archive};
use super::load;
use crate::base::compression::ZSTD_MAGIC;
use crate::base::error::{Error, ErrorKind};
use crate::format::container::Kind;

/// What a file holds.
#[derive(Clone, Copy)]
pub enum Content {
    /// Other files.
    Archive(&'static Archive),
    /// Images, perhaps.
    Container(Kind),
    Unrecognised,
}

impl Content {
    pub fn sniff(data: &[u8]) -> Content {
        let kind = Kind::sniff(data);
        if let Some(archive) = archive::KINDS.iter().find(|archive| (archive.recognises)(data, kind)) {
            return Content::Archive(archive);
        }
        kind.map_or(Content::Unrecognised, Content::Container)
    }
}

/// Whether a scan would read a file that starts with `head`.
pub fn is_recognised(head: &[u8]) -> bool {
    !matches!(Content::sniff(head), Content::Unrecognised)
}

/// Whether this is a zstd frame around something other than an image, as most in a folder or archive are.
pub fn is_other_zstd_file(data: &[u8]) -> bool {
    if !data.starts_with(ZSTD_MAGIC) {
        return false;
    }
    let Ok(head) = zstd::Decoder::with_buffer(data).and_then(|mut plain| load::head(&mut plain)) else {
        return true;
    };
    // Any frame is sniffed as an image, so one inside another proves nothing.
    Kind::sniff(&head) != Some(Kind::Image) || head.starts_with(ZSTD_MAGIC)
}

/// The error for a file that is not recognised, with a guess at what it is.
pub fn why_unrecognised(data: &[u8]) -> Error {
    const GZIP: &[u8] = b"\x1f\x8b";
    const XZ: &[u8] = b"\xfd7zXZ";
    const BZIP2: &[u8] = b"BZh";
    const PE: &[u8] = b"MZ";
    const ELF: &[u8] = b"\x7fE";

    if data.starts_with(PE) || data.starts_with(ELF) {
        return Error::at(0, "it starts like a program, but its header is damaged or cut short");
    }
    let cause = if data.is_empty() {
        "the file is empty"
    } else if [GZIP, XZ, BZIP2].iter().any(|magic| data.starts_with(magic)) {
        "it is compressed as a whole; unpack it first"
    } else if data.starts_with(b"version https://git-lfs") {
        "it is a Git LFS pointer, not the file itself"
    } else if data.starts_with(b"#!") {
        "it is a script; name the program or library that it starts"
    } else {
        "it is not an executable, library, object, archive, zip, SYCLBIN or device image"
    };
    Error::new(ErrorKind::Unsupported, cause).or_at(0)
}
