//! What tar and cpio share: they have no directory, so their members are read one after another, as a stream.

use super::bounded_reader::BoundedReader;
use super::links::ArchiveLinks;
use crate::input::scan::codec::Codec;
use crate::input::scan::place::{NAME_COST, Place, Reached, member_name};
use crate::input::scan::scanner::Scanner;
use crate::input::scan::spool::CANNOT_UNPACK;
use crate::input::scan::{Scan, is_recognised, load};
use bytes::Bytes;
use imgtool_base::error::{Context, Error, ErrorKind, Result};
use imgtool_base::view::View;
use std::collections::HashMap;
use std::io::Read;

/// What a member costs the budget beside its size and its name. Empty ones compress to almost nothing.
const MEMBER_COST: u64 = 8 << 10;
/// How many copies of a member's path may be kept, with room to spare.
const PATH_COPIES: u64 = 16;

/// An archive as it is stored.
pub struct Source {
    pub data: Bytes,
    pub codec: Option<Codec>,
    /// Where it starts in its file.
    pub offset: u64,
}

/// Reads the headers of one format from a stream, and tells the visitor of each member.
pub(crate) type Walk = fn(&BoundedReader, &mut Visitor) -> Result<()>;

/// A regular file in an archive. The reader is at its first byte.
pub(crate) struct Regular<'a> {
    pub name: &'a str,
    pub size: u64,
    /// How much of the stream it takes, which is less than its size if it has holes.
    pub stored_size: u64,
}

/// Scans the members that the path leads to. What comes before any damage is kept.
pub(crate) fn read(scanner: &Scanner, place: &Place, source: &Source, walk: Walk) -> Result<Scan> {
    let mut first = Visitor::new(scanner, place, source, None);
    let is_sound = first.run(walk);
    let Visitor { mut scan, names, links, .. } = first;
    links.name_libraries(place, &mut scan);
    if !is_sound {
        return Ok(scan);
    }
    place.expect_member(&names)?;

    // A link may come after its target, which has gone by unread.
    let detours = links.detours(place, &names)?;
    if !detours.is_empty() {
        let mut second = Visitor::new(scanner, place, source, Some(detours));
        second.run(walk);
        scan.append(second.scan);
    }
    Ok(scan)
}

/// One pass over an archive.
pub(crate) struct Visitor<'a> {
    scanner: &'a Scanner<'a>,
    archive: &'a Place<'a>,
    source: &'a Source,
    /// In a second pass, the only members to read.
    detours: Option<HashMap<String, Place<'a>>>,
    names: Vec<String>,
    links: ArchiveLinks,
    scan: Scan,
}

impl<'a> Visitor<'a> {
    fn new(
        scanner: &'a Scanner<'a>,
        archive: &'a Place<'a>,
        source: &'a Source,
        detours: Option<HashMap<String, Place<'a>>>,
    ) -> Self {
        let (names, links, scan) = Default::default();
        Visitor { scanner, archive, source, detours, names, links, scan }
    }

    /// Returns whether the archive could be read to its end.
    fn run(&mut self, walk: Walk) -> bool {
        let source = self.source;
        let outcome = BoundedReader::new(source, self.archive.budget, self.scanner.progress)
            .and_then(|stream| walk(&stream, self).map_err(|error| stream.locate(error)));
        if let Err(error) = &outcome {
            self.scan.append(Scan::failure(&self.archive.path, error));
        }
        outcome.is_ok()
    }

    /// Takes note of a member of any kind, and returns the name that it has in paths.
    pub(crate) fn name(&mut self, stored: &str) -> Result<String> {
        // The archive's path is copied into that of each member.
        let path_cost = PATH_COPIES * self.archive.path.len() as u64;
        self.archive.budget.spend(MEMBER_COST + path_cost + NAME_COST * stored.len() as u64)?;
        let name = member_name(stored).to_owned();
        self.names.push(name.clone());
        Ok(name)
    }

    /// Takes note of a symbolic link.
    pub(crate) fn link(&mut self, name: &str, target: &str) -> Result<()> {
        self.archive.budget.spend(NAME_COST * target.len() as u64)?;
        self.links.add(name, target);
        Ok(())
    }

    /// The target of a hard link is the whole name of a member.
    pub(crate) fn hard_link(&mut self, name: &str, target: &str) -> Result<()> {
        self.link(name, &format!("/{target}"))
    }

    /// Reads a file, if it is wanted. An error means that the archive cannot be read any further.
    pub(crate) fn file(&mut self, stream: &BoundedReader, file: Regular, contents: impl Read) -> Result<()> {
        let Some(place) = self.place_of(file.name) else { return Ok(()) };
        let data = self.contents(stream, &file, contents).map_err(|error| error.within(file.name))?;
        self.scan.append(self.scanner.read(&place, Ok(data)));
        Ok(())
    }

    /// Reports a file that is stored in a way that is not read.
    pub(crate) fn skip(&mut self, name: &str, reason: &str) {
        if let Some(place) = self.place_of(name) {
            match place.reached {
                Reached::ByName => {
                    self.scan.append(Scan::failure(&place.path, &Error::new(ErrorKind::Unsupported, reason)))
                }
                Reached::InPassing => self.scan.skip(&place.path, reason),
            }
        }
    }

    fn place_of(&mut self, name: &str) -> Option<Place<'a>> {
        match &mut self.detours {
            Some(detours) => detours.remove(name),
            None => self.archive.enter(name),
        }
    }

    /// A file's bytes, or only the first of them if those show that it cannot hold images.
    fn contents(&self, stream: &BoundedReader, file: &Regular, mut contents: impl Read) -> Result<Bytes> {
        if self.source.codec.is_none() && file.size == file.stored_size {
            let archive = View { bytes: &self.source.data, offset: self.source.offset };
            let member = archive.slice(stream.position(), file.size, "the member")?;
            return Ok(self.source.data.slice_ref(member.bytes));
        }
        let head = load::head(&mut contents).context(ErrorKind::Damaged, CANNOT_UNPACK)?;
        if head.len() as u64 == file.size || (!load::is_whole(&head) && !is_recognised(&head)) {
            return Ok(head.into());
        }
        // The reader has charged the stored bytes to the budget.
        self.archive.budget.spend(file.size.saturating_sub(file.stored_size))?;
        self.scanner.spool.unpack(head.chain(contents), file.size)
    }
}
