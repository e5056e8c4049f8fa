//! What a register holds: one scalar, and which of its bits are uninitialised.

use super::address::{ObjectId, Region};

/// The bits of a scalar: 1, 8, 16, 32 or 64.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Width(pub u8);

impl Width {
    pub(crate) const BOOL: Width = Width(1);
    pub(crate) const HALF: Width = Width(16);
    pub(crate) const WORD: Width = Width(32);
    pub(crate) const LONG: Width = Width(64);

    #[inline]
    pub(crate) fn of_bytes(size: u8) -> Width {
        Width(8 * size)
    }

    pub(crate) fn bytes(self) -> u8 {
        self.0.div_ceil(8)
    }

    #[inline]
    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.0)
    }

    #[inline]
    pub(crate) fn sign_bit(self) -> u64 {
        1 << (self.0 - 1)
    }

    #[inline]
    pub(crate) fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.0;
        (bits << unused).cast_signed() >> unused
    }
}

/// The provenance of a value.
///
/// For a value with uninitialised bits, it is the object that they were read from. For a pointer it is its object,
/// but only while arithmetic has taken it out of that object's window.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Trace(u32);

impl Trace {
    pub(crate) const NONE: Trace = Trace(0);
    /// Uninitialised bits that were only moved about may be padding. Those that went into arithmetic are not.
    const COMPUTED: u32 = 1 << 31;

    pub(crate) fn of(object: ObjectId) -> Trace {
        Trace(object.0)
    }

    pub(crate) fn object(self) -> ObjectId {
        ObjectId(self.0 & !Trace::COMPUTED)
    }

    pub(crate) fn computed(self) -> Trace {
        Trace(self.0 | Trace::COMPUTED)
    }

    pub(crate) fn is_computed(self) -> bool {
        self.0 & Trace::COMPUTED != 0
    }
}

/// A scalar, zero-extended.
///
/// A processor stalls on a wide load of what it has just stored in narrow pieces.
/// So the interpreter moves a word field by field, and their order keeps the compiler from joining two.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub(crate) struct Word {
    pub bits: u64,
    pub trace: Trace,
    pub uninit: u64,
}

impl Word {
    pub(crate) const ZERO: Word = Word::new(0);

    #[inline]
    pub(crate) const fn new(bits: u64) -> Word {
        Word { bits, uninit: 0, trace: Trace::NONE }
    }

    #[inline(always)]
    pub(crate) fn copied(&self) -> Word {
        Word { bits: self.bits, trace: self.trace, uninit: self.uninit }
    }

    #[inline(always)]
    pub(crate) fn assign(&mut self, value: Word) {
        self.bits = value.bits;
        self.trace = value.trace;
        self.uninit = value.uninit;
    }

    /// Whether both are fully initialised and have no provenance.
    #[inline(always)]
    pub(crate) fn are_plain_with(&self, other: &Word) -> bool {
        self.uninit | other.uninit | u64::from(self.trace.0 | other.trace.0) == 0
    }

    pub(crate) fn undefined(width: Width) -> Word {
        Word { bits: 0, uninit: width.mask(), trace: Trace::NONE }
    }

    /// `trace` is kept only if a bit is uninitialised.
    #[inline]
    pub(crate) fn partly_initialised(bits: u64, uninit: u64, trace: Trace) -> Word {
        Word { bits, uninit, trace: if uninit == 0 { Trace::NONE } else { trace } }
    }

    /// The result of a function in which any bit may depend on any other.
    #[inline]
    pub(crate) fn computed_from(bits: u64, width: Width, operands: &[Word]) -> Word {
        match operands.iter().find(|operand| !operand.is_initialised()) {
            Some(culprit) => Word { bits, uninit: width.mask(), trace: culprit.trace.computed() },
            None => Word::new(bits),
        }
    }

    #[inline]
    pub(crate) fn is_initialised(self) -> bool {
        self.uninit == 0
    }

    /// Whether it is a pointer that has left the window of its object.
    #[inline]
    pub(crate) fn is_stray(self) -> bool {
        self.is_initialised() && self.trace != Trace::NONE
    }

    /// The object that a pointer came from.
    pub(crate) fn object(self) -> ObjectId {
        if self.is_stray() { self.trace.object() } else { ObjectId::at(self.bits) }
    }

    /// A pointer, moved by some bytes.
    #[inline]
    pub(crate) fn moved(self, distance: u64) -> Word {
        let bits = self.bits.wrapping_add(distance);
        if ObjectId::at(bits) == ObjectId::at(self.bits) || !self.is_initialised() {
            return Word { bits, ..self };
        }
        let home = self.object();
        // Compilers do arithmetic on integers as offsets from null.
        let is_stray = home != ObjectId::at(bits) && home.region() != Region::Nowhere;
        Word { bits, uninit: 0, trace: if is_stray { Trace::of(home) } else { Trace::NONE } }
    }
}
