//! What the first bytes of a file mean to a scan: descend, read, or pass over.

use super::archive::{self, Archive};
use super::codec::Codec;
use super::{compressed, skipped};
use crate::format::container::FileKind;
use imgtool_base::error::{Error, ErrorKind};

/// What a file holds.
#[derive(Clone, Copy)]
pub(super) enum Content {
    /// Other files.
    Archive(&'static Archive),
    /// Another file.
    Compressed(Codec),
    /// Images, perhaps.
    Container(FileKind),
    Unrecognised,
}

impl Content {
    pub(super) fn sniff(data: &[u8]) -> Content {
        let kind = FileKind::sniff(data);
        if let Some(archive) = archive::KINDS.iter().find(|archive| (archive.recognises)(data, kind)) {
            return Content::Archive(archive);
        }
        if let Some(codec) = Codec::sniff(data).filter(|_| !compressed::is_stored_image(data)) {
            return Content::Compressed(codec);
        }
        kind.map_or(Content::Unrecognised, Content::Container)
    }
}

/// Whether a scan would read a file that starts with `head`.
pub fn is_recognised(head: &[u8]) -> bool {
    Codec::sniff(head).is_some() || skipped::needs_whole(head) || !matches!(Content::sniff(head), Content::Unrecognised)
}

/// The error for a file that is not recognised, with a guess at what it is.
pub(crate) fn why_unrecognised(data: &[u8]) -> Error {
    const PE: &[u8] = b"MZ";
    const ELF: &[u8] = b"\x7fE";

    if data.starts_with(PE) || data.starts_with(ELF) {
        return Error::at(0, "it starts like a program, but its header is damaged or cut short");
    }
    let cause = if data.is_empty() {
        "the file is empty"
    } else if data.starts_with(skipped::LFS_POINTER) {
        "it is a Git LFS pointer, not the file itself"
    } else if data.starts_with(b"#!") {
        "it is a script; name the program or library that it starts"
    } else {
        "it is not an executable, library, object, archive, package, SYCLBIN or device image"
    };
    Error::new(ErrorKind::Unsupported, cause).or_at(0)
}
