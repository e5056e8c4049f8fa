//! The plain bytes of a streamed archive, charged to the budget before they are read.

use super::sequence::Source;
use crate::input::scan::Progress;
use crate::input::scan::codec::Decoder;
use imgtool_base::error::{Context, Error, ErrorKind, Result};
use imgtool_base::limits::{Budget, MIB};
use std::cell::{Cell, RefCell};
use std::io::{self, Read};

/// The most that may lie between the contents of two members, or after the last. The libraries that parse headers
/// hold them in memory, whatever length they declare.
const MAX_GAP: u64 = 4 * MIB;

/// It is read through a shared reference, so that it can be asked while a library's reader has it.
pub struct BoundedReader<'a> {
    source: &'a Source,
    decoder: RefCell<Decoder<'a>>,
    budget: &'a Budget,
    progress: &'a dyn Progress,
    position: Cell<u64>,
    /// Where the contents of the latest member end.
    paid_until: Cell<u64>,
}

impl<'a> BoundedReader<'a> {
    pub fn new(source: &'a Source, budget: &'a Budget, progress: &'a dyn Progress) -> Result<Self> {
        let decoder = Decoder::new(source.codec, &source.data).context(ErrorKind::Damaged, "cannot decompress it")?;
        progress.expect(source.data.len() as u64);
        let (position, paid_until) = Default::default();
        Ok(BoundedReader { source, decoder: RefCell::new(decoder), budget, progress, position, paid_until })
    }

    /// How many plain bytes have been read.
    pub fn position(&self) -> u64 {
        self.position.get()
    }

    /// How many bytes have been read since the contents of the latest member.
    pub fn gap(&self) -> u64 {
        self.position().saturating_sub(self.paid_until.get())
    }

    /// Pays for the header that was just read, and for the contents that it declares. Even those that are passed
    /// over have to be decompressed.
    pub fn admit(&self, size: u64) -> Result<()> {
        self.budget.spend(self.gap().saturating_add(size))?;
        self.paid_until.set(self.position().saturating_add(size));
        Ok(())
    }

    /// Gives an error the place in the file that the reader has reached.
    pub fn locate(&self, error: Error) -> Error {
        let offset = self.source.offset + self.decoder.borrow().consumed();
        error.or_at(offset)
    }
}

impl Read for &BoundedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.gap() > MAX_GAP {
            return Err(io::Error::other(format!("a header or padding is too long (the limit is {MAX_GAP} bytes)")));
        }
        let mut decoder = self.decoder.borrow_mut();
        let before = decoder.consumed();
        let count = decoder.read(buffer)?;
        self.progress.advance(decoder.consumed() - before);
        self.position.set(self.position() + count as u64);
        Ok(count)
    }
}
