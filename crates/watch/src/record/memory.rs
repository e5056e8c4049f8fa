//! Writing what an allocation or a global holds as an `.npy` file.

use super::peer::Peer;
use super::store::{Digest, Folder, Stored};
use bytes::Bytes;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_device::element::Element;
use imgtool_device::npy;
use imgtool_device::recording::Region;
use imgtool_device::recording::format::Contents;
use imgtool_wire::Source;

/// Some memory of the program, as it was before the launch.
pub(super) struct Snapshot {
    source: Source,
    size: u64,
    /// What the names of its files start with.
    stem: String,
    header: Vec<u8>,
    pub before: Stored,
}

/// Memory that is about to be read.
pub(super) struct Subject<'a> {
    pub source: Source,
    pub size: u64,
    pub stem: String,
    pub layout: &'a [Region],
    /// What it held when it was last read.
    pub last: Option<Digest>,
}

impl Snapshot {
    pub(super) fn take(subject: Subject, peer: &mut Peer, folder: &mut Folder) -> Result<Snapshot> {
        let Subject { source, size, stem, layout, last } = subject;
        let element = common_element(layout, size).unwrap_or(Element::U8);
        let header = npy::header(element, &[size / element.size as u64]).context(ErrorKind::Io, "no .npy header")?;
        let before =
            write(Part { name: format!("{stem}.before.npy"), header: &header, size }, &source, last, peer, folder)?;
        Ok(Snapshot { source, size, stem, header, before })
    }

    /// Reads the same memory again.
    pub(crate) fn take_after(&self, peer: &mut Peer, folder: &mut Folder) -> Result<Stored> {
        let part = Part { name: format!("{}.after.npy", self.stem), header: &self.header, size: self.size };
        write(part, &self.source, Some(self.before.digest), peer, folder)
    }

    /// Reads the same memory once more, and says whether it is still as in a file that was written of it.
    pub(crate) fn is_still(&self, stored: &Stored, peer: &mut Peer, folder: &Folder) -> Result<bool> {
        let file = folder.read(&stored.name)?;
        let (mut at, mut is_equal) = (self.header.len(), true);
        peer.read(self.source.clone(), self.size, |piece| {
            is_equal &= file.get(at..at + piece.len()) == Some(piece);
            at += piece.len();
            Ok(())
        })?;
        Ok(is_equal)
    }

    pub(super) fn bytes(&self, folder: &Folder) -> Result<Bytes> {
        let file = folder.read(&self.before.name)?;
        Ok(file.slice(self.header.len().min(file.len())..))
    }

    pub(super) fn contents(&self, layout: Vec<Region>) -> Contents {
        Contents { size: self.size, before: self.before.name.clone(), after: None, layout }
    }
}

/// A file to be written.
struct Part<'a> {
    name: String,
    header: &'a [u8],
    /// The size of the data.
    size: u64,
}

fn write(part: Part, source: &Source, like: Option<Digest>, peer: &mut Peer, folder: &mut Folder) -> Result<Stored> {
    let mut draft = folder.start(part.name, part.header.len() as u64 + part.size, like);
    // The header waits for the first piece, so that no file is left if the driver gives none.
    let mut header = Some(part.header);
    peer.read(source.clone(), part.size, |piece| {
        if let Some(header) = header.take() {
            draft.append(header)?;
        }
        draft.append(piece)
    })?;
    draft.finish()
}

/// The type of the array, if all that has a type is part of one.
fn common_element(layout: &[Region], size: u64) -> Option<Element> {
    let mut typed = layout.iter().filter(|region| region.is_typed()).peekable();
    let element = typed.peek()?.element()?;
    let is_whole = |bytes: u64| bytes.is_multiple_of(element.size as u64);
    let is_one_array = typed.all(|region| region.element() == Some(element) && is_whole(region.from));
    (is_one_array && is_whole(size)).then_some(element)
}
