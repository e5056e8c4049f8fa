//! The last accesses to each byte of a piece of memory.

use super::order::View;
use crate::code::Site;
use imgtool_device::finding::Access;

pub(crate) const PAGE_SIZE: u64 = 512;
/// A record has its site and its mode in one word.
const MODE_BITS: u32 = 3;

/// How memory is accessed. A narrow atomic is atomic only within its work-group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub(crate) enum Mode {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    NarrowRead,
    NarrowWrite,
}

impl Mode {
    pub(crate) fn access(self) -> Access {
        match self {
            Mode::Read => Access::Read,
            Mode::Write => Access::Write,
            _ => Access::Atomic,
        }
    }

    #[inline]
    fn writes(self) -> bool {
        matches!(self, Mode::Write | Mode::AtomicWrite | Mode::NarrowWrite)
    }

    /// Whether two accesses have to be ordered.
    fn conflicts_with(self, other: Mode, is_same_group: bool) -> bool {
        let is_atomic_for_both = |mode| match mode {
            Mode::Read | Mode::Write => false,
            Mode::AtomicRead | Mode::AtomicWrite => true,
            Mode::NarrowRead | Mode::NarrowWrite => is_same_group,
        };
        (self.writes() || other.writes()) && !(is_atomic_for_both(self) && is_atomic_for_both(other))
    }
}

/// An access that lies within one aligned word.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Touch {
    pub size: u8,
    pub mode: Mode,
    pub site: Site,
    pub time: u32,
}

/// An earlier access, or none if its time is 0.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Record {
    pub item: u32,
    time: u32,
    site_and_mode: u32,
}

impl Record {
    /// Every site is below this.
    pub(crate) const SITES: u32 = 1 << (u32::BITS - MODE_BITS);

    pub(crate) fn site(self) -> Site {
        self.site_and_mode >> MODE_BITS
    }

    #[inline]
    pub(crate) fn mode(self) -> Mode {
        Mode::from_repr(self.site_and_mode as u8 % (1 << MODE_BITS)).unwrap_or(Mode::Read)
    }

    #[inline]
    fn precedes(self, view: &View) -> bool {
        self.time == 0 || view.follows(self.item, self.time)
    }
}

/// The memory is cut into cells as large as its accesses allow. Each list has a record for every cell, or is empty.
#[derive(Default)]
pub(crate) struct Page {
    /// The base-2 logarithm of a cell's size in bytes.
    cell_bits: u32,
    /// The last plain write.
    writes: Vec<Record>,
    /// Two of the reads and atomics since that write. If they are unordered, a later write by either work item
    /// races with the other's.
    others: [Vec<Record>; 2],
    /// Whether an atomic write may be among those.
    has_atomic_writes: bool,
}

impl Page {
    fn lists(&mut self) -> [&mut Vec<Record>; 3] {
        let [first, second] = &mut self.others;
        [&mut self.writes, first, second]
    }

    fn records(&self) -> usize {
        self.writes.len() + self.others[0].len() + self.others[1].len()
    }

    /// The approximate memory use in bytes.
    pub(crate) fn size(&self) -> u64 {
        match self.records() {
            0 => 0,
            records => (2 * size_of::<Page>() + records * size_of::<Record>()) as u64,
        }
    }

    pub(crate) fn clear(&mut self) {
        for list in self.lists() {
            list.clear();
        }
        self.has_atomic_writes = false;
    }

    /// Records an access, and returns an earlier one that it races with.
    ///
    /// A write that leaves the value as it was (`is_change` is false) does not race with the previous write.
    #[inline]
    pub(crate) fn touch(&mut self, address: u64, touch: Touch, view: &View, is_change: bool) -> Option<Record> {
        let offset = (address % PAGE_SIZE) as usize;
        let cell_bits = (offset | usize::from(touch.size)).trailing_zeros();
        if cell_bits < self.cell_bits || self.records() == 0 {
            self.refine(cell_bits);
        }
        let site_and_mode = touch.site << MODE_BITS | touch.mode as u32;
        let new = Record { item: view.item, time: touch.time, site_and_mode };
        let mut conflict = None;
        for cell in offset >> self.cell_bits..(offset + usize::from(touch.size)) >> self.cell_bits {
            conflict = conflict.or_else(|| self.conflict(cell, touch.mode, view, is_change));
            self.remember(cell, new, touch.mode, view);
        }
        conflict
    }

    #[cold]
    fn refine(&mut self, cell_bits: u32) {
        let parts = 1 << self.cell_bits.saturating_sub(cell_bits);
        for list in self.lists().into_iter().filter(|list| !list.is_empty()) {
            *list = list.iter().flat_map(|&record| std::iter::repeat_n(record, parts)).collect();
        }
        self.cell_bits = cell_bits;
    }

    #[inline]
    fn conflict(&self, cell: usize, mode: Mode, view: &View, is_change: bool) -> Option<Record> {
        if let Some(&write) = self.writes.get(cell)
            && !write.precedes(view)
            && (is_change || mode != Mode::Write)
        {
            return Some(write);
        }
        if !mode.writes() && !self.has_atomic_writes {
            return None;
        }
        let mut others = self.others.iter().filter_map(|list| list.get(cell).copied());
        others.find(|other| !other.precedes(view) && mode.conflicts_with(other.mode(), view.group.includes(other.item)))
    }

    #[inline]
    fn remember(&mut self, cell: usize, new: Record, mode: Mode, view: &View) {
        let cells = PAGE_SIZE as usize >> self.cell_bits;
        let list = if mode == Mode::Write {
            for old in self.others.iter_mut().filter_map(|list| list.get_mut(cell)) {
                *old = Record::default();
            }
            &mut self.writes
        } else {
            self.has_atomic_writes |= mode.writes();
            &mut self.others[self.least_useful(cell, mode, view)]
        };
        if list.is_empty() {
            list.resize(cells, Record::default());
        }
        list[cell] = new;
    }

    /// Which of a cell's two reads or atomics makes room for a new one.
    #[inline]
    fn least_useful(&self, cell: usize, mode: Mode, view: &View) -> usize {
        let Some(first) = self.others[0].get(cell) else { return 0 };
        let is_superseded = |old: &Record| old.time == 0 || (old.mode() == mode && old.precedes(view));
        if is_superseded(first) {
            return 0;
        }
        // An access of another work-group is the likeliest to race with one that is still to come.
        let is_foreign = |old: &Record| old.time != 0 && !view.group.includes(old.item);
        let keeps_second = self.others[1].get(cell).is_some_and(is_foreign) && !is_foreign(first);
        if keeps_second { 0 } else { 1 }
    }
}
