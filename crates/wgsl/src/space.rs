//! The shader's memory, and who has which part of it.
//!
//! A pointer is a `u64` whose high half says what it points into: local memory, private memory, or one
//! allocation of the arena. Every access is checked against that.

use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_spirv::layout::Layout;
use std::ops::Range;

/// The high half of a pointer into local memory. That of null is 0.
pub(crate) const LOCAL: u64 = 1;
pub(crate) const PRIVATE: u64 = 2;
/// The allocation of the module's variables.
pub const MODULE_DATA: u32 = 3;
/// The allocation of the kernel's arguments. Those of its buffers follow.
pub const ARGUMENTS: u32 = 4;

/// The addresses of local arrays are this far apart, so that an overrun of one does not land in the next.
pub(crate) const LOCAL_SPACING: u64 = 1 << 20;
const MAX_PRIVATE: u64 = 64 << 10;

/// What an access is known to go to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Local,
    Private,
    /// Any of the other spaces, decided at run time.
    Generic,
}

/// The memory that has been set aside. Nothing is recursive, so each variable has one fixed address.
#[derive(Default)]
pub(crate) struct Reserved {
    pub data_size: u64,
    pub private_size: u64,
    /// Where each array is in local memory.
    pub local_arrays: Vec<Range<u64>>,
}

impl Reserved {
    /// Returns the offset in [`MODULE_DATA`].
    pub(crate) fn data(&mut self, layout: Layout) -> u64 {
        let place = after(self.data_size, layout);
        self.data_size = place.end;
        place.start
    }

    /// Returns the address.
    pub(crate) fn private(&mut self, layout: Layout) -> u64 {
        let place = after(self.private_size, layout);
        self.private_size = place.end;
        address(PRIVATE, place.start)
    }

    /// Returns the address.
    pub(crate) fn local(&mut self, layout: Layout) -> u64 {
        let number = self.local_arrays.len() as u64;
        self.local_arrays.push(after(self.local_size(), layout));
        address(LOCAL, number * LOCAL_SPACING)
    }

    pub(crate) fn local_size(&self) -> u64 {
        self.local_arrays.last().map_or(0, |last| last.end)
    }

    /// Refuses more than a shader can address.
    pub(crate) fn check(&self) -> Lowered<()> {
        if self.private_size > MAX_PRIVATE {
            return refuse(format_args!("more than {MAX_PRIVATE} bytes of private memory"));
        }
        let arrays = self.local_arrays.len() as u64;
        if self.local_size() >= LOCAL_SPACING || arrays * LOCAL_SPACING > u32::MAX.into() {
            return refuse(format_args!("{} bytes of local memory in {arrays} arrays", self.local_size()));
        }
        Ok(())
    }
}

fn after(end: u64, layout: Layout) -> Range<u64> {
    let start = end.next_multiple_of(layout.align.max(8));
    start..start + layout.size
}

pub(crate) fn address(allocation: u64, offset: u64) -> u64 {
    allocation << 32 | offset & u64::from(u32::MAX)
}

/// Places allocations in the arena, which starts with the error word and a spare one.
pub(crate) fn lay_out_arena(sizes: impl Iterator<Item = u64>) -> Lowered<Vec<Range<u64>>> {
    let mut places = Vec::new();
    let mut end = 8u64;
    for size in sizes {
        let start = end.next_multiple_of(256);
        end = start.saturating_add(size);
        if end > u32::MAX.into() {
            return refuse("buffers of more than 4 GiB in all");
        }
        places.push(start..end);
    }
    Ok(places)
}
