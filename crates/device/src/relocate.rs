//! Pointers that lie in memory: telling them from numbers, and moving them along with what they point to.
//!
//! A pointer is 8 aligned bytes whose value is an address in an allocation, or just past its end. One that lies
//! further outside counts only if the map is told of it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The size of a pointer, and its alignment.
pub const POINTER: usize = size_of::<u64>();

/// A place in one of several allocations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub allocation: usize,
    pub offset: i64,
}

impl Target {
    pub fn start_of(allocation: usize) -> Target {
        Target { allocation, offset: 0 }
    }

    /// Its address, given the address of each allocation.
    pub fn among(self, addresses: &[u64]) -> u64 {
        addresses[self.allocation].wrapping_add_signed(self.offset)
    }
}

/// Where allocations lie in one process or on one device.
pub struct AddressMap {
    /// The allocations, sorted by their starts.
    extents: Vec<Extent>,
    /// The end of the last allocation, which rules out most numbers at once.
    end: u64,
    /// The known targets outside their allocations, by address.
    outside: BTreeMap<u64, Target>,
}

struct Extent {
    start: u64,
    size: u64,
    allocation: usize,
}

impl AddressMap {
    /// Accepts the address and size of each allocation. One without an address only occupies a position.
    pub fn new(allocations: impl IntoIterator<Item = (Option<u64>, u64)>) -> AddressMap {
        let mut extents = Vec::new();
        let mut end = 0;
        for (allocation, (address, size)) in allocations.into_iter().enumerate() {
            if let Some(start) = address {
                extents.push(Extent { start, size, allocation });
                end = end.max(start.saturating_add(size));
            }
        }
        extents.sort_by_key(|extent| extent.start);
        AddressMap { extents, end, outside: BTreeMap::new() }
    }

    /// Adds places that lie outside their allocations, as the pointer to an array that is counted from 1 does.
    pub fn with_outside(mut self, targets: &[Target]) -> AddressMap {
        let starts: BTreeMap<usize, u64> =
            self.extents.iter().map(|extent| (extent.allocation, extent.start)).collect();
        for &target in targets {
            if let Some(start) = starts.get(&target.allocation) {
                self.outside.insert(start.wrapping_add_signed(target.offset), target);
            }
        }
        self
    }

    /// What an address points to. Where one allocation ends as the next starts, it is the next.
    pub fn find(&self, address: u64) -> Option<Target> {
        if let Some(&target) = self.outside.get(&address) {
            return Some(target);
        }
        if address > self.end || address < self.extents.first()?.start {
            return None;
        }
        let extent = &self.extents[self.extents.partition_point(|extent| extent.start <= address) - 1];
        let offset = address - extent.start;
        (offset <= extent.size).then_some(Target { allocation: extent.allocation, offset: offset as i64 })
    }

    /// Each pointer in some memory, with the byte at which it lies.
    pub fn pointers_in<'a>(&'a self, memory: &'a [u8]) -> impl Iterator<Item = (usize, Target)> + 'a {
        let (words, _) = memory.as_chunks::<POINTER>();
        words
            .iter()
            .enumerate()
            .filter_map(|(index, word)| Some((index * POINTER, self.find(u64::from_le_bytes(*word))?)))
    }

    /// A copy of some memory for when the allocations lie at `addresses`.
    pub fn moved(&self, memory: &[u8], addresses: &[u64]) -> Vec<u8> {
        let mut copy = memory.to_vec();
        for (at, target) in self.pointers_in(memory) {
            copy[at..at + POINTER].copy_from_slice(&target.among(addresses).to_le_bytes());
        }
        copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_is_in_an_allocation_or_just_past_it() {
        let map = AddressMap::new([(Some(0x1100), 0x10), (None, 0x4000), (Some(0x1000), 0x100)]);
        let found = |address| map.find(address).map(|target| (target.allocation, target.offset));
        assert_eq!([0, 0xfff, 0x1111, u64::MAX].map(found), [None; 4]);
        assert_eq!([0x1000, 0x10ff, 0x1100, 0x1110].map(found), [(2, 0), (2, 0xff), (0, 0), (0, 0x10)].map(Some));
    }
}
