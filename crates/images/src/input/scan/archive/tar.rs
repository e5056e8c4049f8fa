//! Tar archives, which are also what `.deb` and conda packages keep their files in.

use super::sequence::{BoundedReader, RegularFile, StoredArchive, Visitor};
use super::{Archive, sequence};
use crate::format::container::FileKind;
use crate::input::scan::Scan;
use crate::input::scan::place::Place;
use crate::input::scan::scanner::Scanner;
use imgtool_base::bail;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_base::view::text;
use tar::{Entry, EntryType, Header};

pub(crate) const ARCHIVE: Archive = Archive {
    recognises,
    read: |scanner, place, data| read(scanner, place, &StoredArchive { data: data.clone(), codec: None, offset: 0 }),
};

const BLOCK: usize = 512;
const DAMAGED: &str = "bad or cut tar";

/// A tar starts with a name, which can look like anything. Its checksum is the sure sign.
pub(crate) fn recognises(head: &[u8], sniffed: Option<FileKind>) -> bool {
    const MAGIC_AT: usize = 257;

    let has_magic =
        head.get(MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar\0") || rest.starts_with(b"ustar  \0"));
    (has_magic && sniffed.is_none()) || head.get(..BLOCK).is_some_and(has_checksum)
}

fn has_checksum(block: &[u8]) -> bool {
    let mut header = Header::from_byte_slice(block).clone();
    let Ok(stated) = header.cksum() else { return false };
    header.set_cksum();
    header.cksum().is_ok_and(|computed| computed == stated)
}

pub(crate) fn read(scanner: &Scanner, place: &Place, source: &StoredArchive) -> Result<Scan> {
    sequence::read(scanner, place, source, walk)
}

fn walk(stream: &BoundedReader, visitor: &mut Visitor) -> Result<()> {
    let mut archive = tar::Archive::new(stream);
    // Reading on past the end finds an archive that was appended, and the compression's checksum.
    archive.set_ignore_zeros(true);
    for entry in archive.entries().context(ErrorKind::Damaged, DAMAGED)? {
        visit(stream, visitor, entry.context(ErrorKind::Damaged, DAMAGED)?)?;
    }
    // The padding of the last member is less than a block.
    if stream.gap() < BLOCK as u64 {
        bail!(Damaged, "{DAMAGED}: the mark of its end is missing");
    }
    Ok(())
}

fn visit(stream: &BoundedReader, visitor: &mut Visitor, entry: Entry<&BoundedReader>) -> Result<()> {
    let kind = entry.header().entry_type();
    let size = entry.size();
    let stored_size = match kind {
        EntryType::GNUSparse => entry.header().entry_size().context(ErrorKind::Damaged, DAMAGED)?,
        _ => size,
    };
    let name = visitor.name(&text(&entry.path_bytes()))?;
    stream.charge_member(stored_size).map_err(|error| error.within(&name))?;
    let target = text(&entry.link_name_bytes().unwrap_or_default()).into_owned();
    match kind {
        EntryType::Symlink => visitor.link(&name, &target)?,
        EntryType::Link => visitor.hard_link(&name, &target)?,
        EntryType::Directory | EntryType::XGlobalHeader => {}
        // The map of its holes comes first, and would hide what it is.
        _ if name.contains("GNUSparseFile.") => visitor.skip(&name, "it is stored with holes, in the PAX format"),
        _ => visitor.file(stream, RegularFile { name: &name, size, stored_size }, entry)?,
    }
    Ok(())
}
