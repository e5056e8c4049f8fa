//! Protects the pages of host and shared USM that commands in flight use, so that an access of the host faults.

use super::{PAGE, faults, mapping};
use crate::allocations::{Allocation, Allocations};
use crate::in_flight::MemoryAccess;
use foldhash::HashMap;
use std::ops::Range;

/// In an allocation up to this size, a page is guarded if a command touches any of its bytes. In a larger one it must
/// touch all: a system call on the bytes beside them would fail on a guarded page, and not fault.
const SMALL_ALLOCATION: u64 = 64 << 10;

const UNGUARDED: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

/// The numbers of the last commands in flight that read and write a page.
#[derive(Clone, Copy, Default)]
struct Guard {
    reader: Option<u64>,
    writer: Option<u64>,
}

impl Guard {
    fn protection(self) -> libc::c_int {
        match self {
            Guard { writer: Some(_), .. } => libc::PROT_NONE,
            Guard { reader: Some(_), .. } => libc::PROT_READ,
            _ => UNGUARDED,
        }
    }
}

/// By the address of their page.
#[derive(Default)]
pub(crate) struct Guards(HashMap<u64, Guard>);

fn guarded_pages(range: &Range<u64>, allocation: &Allocation) -> Range<u64> {
    let round_down = |address: u64| address - address % PAGE;
    let is_small = allocation.size <= SMALL_ALLOCATION;
    let start = if is_small { round_down(range.start) } else { range.start.next_multiple_of(PAGE) };
    let reaches_end = is_small || range.end == allocation.addresses().end;
    start..if reaches_end { range.end.next_multiple_of(PAGE) } else { round_down(range.end) }
}

impl Guards {
    pub(crate) fn add(&mut self, command: u64, touches: &[MemoryAccess], allocations: &Allocations) {
        self.update(touches, allocations, |_| Some(command));
        if !self.0.is_empty() {
            faults::catch();
        }
    }

    pub(crate) fn remove(&mut self, command: u64, touches: &[MemoryAccess], allocations: &Allocations) {
        if !self.0.is_empty() {
            self.update(touches, allocations, |last| last.filter(|&last| last != command));
        }
    }

    /// Lets the host go on after its first access to a page. Returns whether the page now allows that.
    pub(super) fn lift(&mut self, address: u64) -> bool {
        self.0.remove(&(address - address % PAGE));
        unprotect(address)
    }

    /// Replaces the last reader or writer of each page that is touched.
    fn update(
        &mut self,
        touches: &[MemoryAccess],
        allocations: &Allocations,
        change: impl Fn(Option<u64>) -> Option<u64>,
    ) {
        // Neighbouring pages that get the same protection share one system call.
        let mut runs: Vec<(Range<u64>, libc::c_int)> = Vec::new();
        for touch in touches {
            let Some(allocation) = allocations.at(touch.start()).filter(|it| it.is_host_visible()) else { continue };
            for page in touch.ranges.iter().flat_map(|range| guarded_pages(range, allocation).step_by(PAGE as usize)) {
                let guard = self.0.entry(page).or_default();
                let before = guard.protection();
                let last = if touch.writes { &mut guard.writer } else { &mut guard.reader };
                *last = change(*last);
                let after = guard.protection();
                if after == UNGUARDED {
                    self.0.remove(&page);
                }
                match runs.last_mut() {
                    _ if after == before => {}
                    Some((pages, protection)) if *pages == (page..page + PAGE) => *protection = after,
                    Some((pages, protection)) if pages.end == page && *protection == after => pages.end += PAGE,
                    _ => runs.push((page..page + PAGE, after)),
                }
            }
        }
        for (pages, protection) in runs {
            mapping::protect(pages, protection);
        }
    }
}

/// Returns whether the page of this address is mapped.
pub(super) fn unprotect(address: u64) -> bool {
    let page = address - address % PAGE;
    mapping::protect(page..page + PAGE, UNGUARDED)
}
