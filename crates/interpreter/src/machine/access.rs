//! Loads, stores and copies, each with its checks. An access outside its object is not carried out.

use super::interpreter::{Running, State};
use crate::address::{ObjectId, Region};
use crate::code::{Content, Transfer};
use crate::memory::{Buffer, Effect, Extent};
use crate::race::{Mode, PAGE_SIZE, Space, Touch};
use crate::report::{Usage, Violation};
use crate::word::{Width, Word};
use imgtool_device::finding::Access;

/// A group remembers so many stray pointers in memory. Any more are known only by their address.
const MAX_STRAYS: usize = 4096;
/// A longer copy goes in pieces, between which other work items run.
const COPY_PIECE: u64 = 4096;
/// The longest text that is read.
const MAX_TEXT: u64 = 1 << 16;
/// The instructions that an access to global memory counts as, which keeps a journal from growing far beyond its limit.
const GLOBAL_COST: i64 = 8;

/// Bytes that are known to lie within an object.
#[derive(Clone, Copy)]
pub(super) struct Place<'l> {
    pub address: u64,
    pub home: Home<'l>,
}

#[derive(Clone, Copy)]
pub(super) enum Home<'l> {
    /// The number is the position in private memory.
    Private(usize),
    Local(usize),
    Global(&'l Buffer),
}

impl Place<'_> {
    fn advanced(self, bytes: u64) -> Self {
        let home = match self.home {
            Home::Private(at) => Home::Private(at + bytes as usize),
            Home::Local(at) => Home::Local(at + bytes as usize),
            global => global,
        };
        Place { address: self.address + bytes, home }
    }

    /// Whether an access crosses into the next word.
    #[inline]
    fn straddles(self, size: u8) -> bool {
        self.address % 8 + u64::from(size) > 8
    }
}

impl<'l> Running<'_, 'l> {
    /// Locates `size` bytes at `offset` from a pointer, and reports an access outside its object.
    #[inline(always)]
    pub(super) fn locate(&mut self, pointer: Word, offset: u64, size: u64, access: Access) -> Option<Place<'l>> {
        let address = pointer.bits.wrapping_add(offset);
        let home = match ObjectId::at(address).region() {
            _ if !pointer.is_initialised() || pointer.is_stray() => None,
            Region::Private => Extent::locate(&self.launch.privates, address, size).map(Home::Private),
            Region::Local => Extent::locate(&self.launch.locals, address, size).map(Home::Local),
            _ => self.launch.memory.holder(address, size).map(Home::Global),
        };
        if home.is_none() {
            self.report_nowhere(pointer, address, size, access);
        }
        Some(Place { address, home: home? })
    }

    #[cold]
    fn report_nowhere(&mut self, pointer: Word, address: u64, size: u64, access: Access) {
        self.report(match pointer.is_initialised() {
            true => Violation::Outside { access, address, size, object: pointer.object() },
            false => Violation::Uninitialised { usage: Usage::Address(access), source: pointer.trace.object() },
        });
    }

    /// Checks an address against an alignment, given as a base-2 logarithm, and reports a violation.
    #[inline(always)]
    pub(crate) fn check_alignment(&mut self, address: u64, power: u8, access: Access) -> bool {
        let is_aligned = address.trailing_zeros() >= power.into();
        if !is_aligned {
            self.report(Violation::Misaligned { access, address, align: 1 << power });
        }
        is_aligned
    }

    #[inline(always)]
    pub(super) fn load(&mut self, pointer: Word, Transfer { offset, size, align }: Transfer) -> Word {
        let Some(place) = self.locate(pointer, offset.into(), size.into(), Access::Read) else { return Word::ZERO };
        self.check_alignment(pointer.bits, align, Access::Read);
        if place.straddles(size) {
            self.read_bytewise(place, size).copied()
        } else {
            self.read(place, size, Mode::Read)
        }
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        pointer: Word,
        Transfer { offset, size, align }: Transfer,
        content: Content,
        value: Word,
    ) {
        let Some(place) = self.locate(pointer, offset.into(), size.into(), Access::Write) else { return };
        self.check_alignment(pointer.bits, align, Access::Write);
        if !value.is_initialised() {
            self.check_content(place, size, content, value, Access::Write);
        }
        if place.straddles(size) {
            self.write_bytewise(place, size, value);
        } else {
            self.write(place, size, Mode::Write, value);
        }
    }

    /// Reports an uninitialised value on its way into a buffer.
    #[cold]
    pub(crate) fn check_content(&mut self, place: Place, size: u8, content: Content, value: Word, access: Access) {
        let is_wrong = match content {
            Content::Value => value.trace.is_computed() || value.uninit == Width::of_bytes(size).mask(),
            Content::MaybePadding => value.trace.is_computed(),
            Content::Filler => false,
        };
        if is_wrong && matches!(place.home, Home::Global(_)) {
            self.report(Violation::Uninitialised {
                usage: Usage::Content(access, place.address),
                source: value.trace.object(),
            });
        }
    }

    /// Reads a value without recording an access.
    #[inline(always)]
    pub(super) fn peek(&self, Place { address, home }: Place, size: u8) -> Word {
        match home {
            Home::Private(at) => self.item.private.load(ObjectId::at(address), at, size),
            Home::Local(at) => self.shared.local.load(ObjectId::at(address), at, size),
            Home::Global(buffer) => Word::new(self.shared.journal.peek(buffer, address, size)),
        }
    }

    #[inline(always)]
    pub(super) fn read(&mut self, place: Place, size: u8, mode: Mode) -> Word {
        match place.home {
            Home::Local(at) => self.touch_local(place.address, at, size, mode, true),
            Home::Global(buffer) if !buffer.is_constant => {
                self.note(buffer, place.address, size, mode, Effect::None, 0)
            }
            _ => {}
        }
        let value = self.peek(place, size);
        if self.shared.strays.is_empty() { value } else { self.as_stray(place, value).copied() }
    }

    /// A value that was read, with its object if it is a stray pointer.
    #[cold]
    fn as_stray(&self, place: Place, value: Word) -> Word {
        let stray = self.shared.strays.get(&self.stray_key(place)).copied();
        stray.filter(|stray| stray.bits == value.bits && value.is_initialised()).unwrap_or(value)
    }

    #[inline(always)]
    pub(super) fn write(&mut self, place: Place, size: u8, mode: Mode, value: Word) {
        let object = ObjectId::at(place.address);
        match place.home {
            Home::Private(at) => self.item.private.store(object, at, size, value),
            Home::Local(at) => {
                let old = self.shared.local.load(object, at, size);
                let is_change = old.bits != value.bits || self.launch.counts_same_values;
                self.touch_local(place.address, at, size, mode, is_change);
                self.shared.local.store(object, at, size, value);
            }
            Home::Global(buffer) => {
                self.note(buffer, place.address, size, mode, Effect::Set, value.bits);
                buffer.note_undefined(place.address, size, value.uninit);
            }
        }
        if value.is_stray() || !self.shared.strays.is_empty() {
            self.keep_if_stray(place, value);
        }
    }

    fn stray_key(&self, place: Place) -> (u64, u32) {
        (place.address, if matches!(place.home, Home::Private(_)) { self.item.index } else { 0 })
    }

    #[cold]
    fn keep_if_stray(&mut self, place: Place, value: Word) {
        let key = self.stray_key(place);
        self.shared.strays.remove(&key);
        if value.is_stray() && self.shared.strays.len() < MAX_STRAYS {
            self.shared.strays.insert(key, value);
        }
    }

    #[inline]
    fn touch_local(&mut self, address: u64, at: usize, size: u8, mode: Mode, is_change: bool) {
        let touch = Touch { size, mode, site: self.site, time: self.shared.time };
        let page = &mut self.shared.pages[at / PAGE_SIZE as usize];
        if let Some(other) = page.touch(at as u64, touch, self.item.clock.view(Space::Local), is_change) {
            self.report(Violation::Race { address, size, mode, other });
        }
    }

    #[inline]
    pub(super) fn note(&mut self, buffer: &Buffer, address: u64, size: u8, mode: Mode, effect: Effect, operand: u64) {
        let time = self.shared.time;
        if !self.is_view_journaled {
            self.shared.journal.set_view(self.item.clock.view(Space::Global), time);
            self.is_view_journaled = true;
        }
        self.shared.journal.note(buffer, address, Touch { size, mode, site: self.site, time }, effect, operand);
        self.fuel -= GLOBAL_COST;
    }

    #[cold]
    fn read_bytewise(&mut self, place: Place, size: u8) -> Word {
        let mut whole = Word::ZERO;
        for at in 0..u64::from(size) {
            let byte = self.read(place.advanced(at), 1, Mode::Read);
            let trace = if byte.is_initialised() { whole.trace } else { byte.trace };
            whole = Word {
                bits: whole.bits | byte.bits << (8 * at),
                uninit: whole.uninit | byte.uninit << (8 * at),
                trace,
            };
        }
        whole
    }

    #[cold]
    fn write_bytewise(&mut self, place: Place, size: u8, value: Word) {
        for at in 0..u64::from(size) {
            let byte =
                Word::partly_initialised(value.bits >> (8 * at) & 0xff, value.uninit >> (8 * at) & 0xff, value.trace);
            self.write(place.advanced(at), 1, Mode::Write, byte);
        }
    }

    /// The target comes first in `pointers` and `aligns`. It fails if the work item has to pause in the middle.
    pub(super) fn copy(
        &mut self,
        pointers: [Word; 2],
        aligns: [u8; 2],
        size: Word,
        content: Content,
    ) -> Result<(), State> {
        if !size.is_initialised() {
            self.report(Violation::Uninitialised { usage: Usage::Address(Access::Write), source: size.trace.object() });
            return Ok(());
        }
        let size = size.bits;
        if size == 0 {
            return Ok(());
        }
        let from = self.locate(pointers[1], 0, size, Access::Read);
        let Some(to) = self.locate(pointers[0], 0, size, Access::Write) else { return Ok(()) };
        let start = self.item.copied;
        let end = size.min(start + COPY_PIECE);
        let first_uninit = self.copy_piece(to.advanced(start), from.map(|from| from.advanced(start)), end - start);
        if start == 0 {
            self.check_alignment(to.address, aligns[0], Access::Write);
            self.check_alignment(from.map_or(0, |from| from.address), aligns[1], Access::Read);
            // A struct without members is one byte of padding.
            if let Some(value) = first_uninit.filter(|_| size > 1) {
                self.check_content(to, 8, content, Word { uninit: u64::MAX, ..value }, Access::Write);
            }
        }
        self.fuel -= ((end - start) / 8) as i64;
        self.item.copied = if end == size { 0 } else { end };
        if end == size { Ok(()) } else { Err(State::Ready) }
    }

    /// Without a source it writes zeros. If every bit was uninitialised, it returns the first value.
    fn copy_piece(&mut self, to: Place, from: Option<Place>, length: u64) -> Option<Word> {
        let mut first = None;
        let mut is_all_uninit = true;
        let mut done = 0;
        while done < length {
            let (to, from) = (to.advanced(done), from.map(|from| from.advanced(done)));
            let common_alignment = (to.address | from.map_or(0, |from| from.address)).trailing_zeros();
            let size = 1 << common_alignment.min((length - done).ilog2()).min(3);
            let value = from.map_or(Word::ZERO, |from| self.read(from, size, Mode::Read));
            self.write(to, size, Mode::Write, value);
            is_all_uninit &= value.uninit == Width::of_bytes(size).mask();
            first.get_or_insert(value);
            done += u64::from(size);
        }
        first.filter(|_| is_all_uninit)
    }

    /// The C string at a pointer.
    pub(super) fn text(&mut self, pointer: Word) -> String {
        let mut bytes = Vec::new();
        for offset in 0..MAX_TEXT {
            match self.load(pointer.moved(offset), Transfer { offset: 0, size: 1, align: 0 }).bits {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        self.fuel -= bytes.len() as i64;
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
