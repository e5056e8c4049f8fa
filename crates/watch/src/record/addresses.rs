//! What an address of the recorded process leads to.

use imgtool_base::sys::procfs::{self, Mapping};
use imgtool_device::recording::MAX_DISTANCE_OUTSIDE;
use imgtool_device::recording::format::InvalidMemory;
use imgtool_device::relocate::Target;
use imgtool_wire as wire;
use imgtool_wire::{Freed, Memory};
use std::cell::OnceCell;

/// No heap object starts this close before an allocation, so such a pointer belongs to it even without a margin.
const ONE_ELEMENT: u64 = 16;
/// Every driver aligns an allocation to this at least.
const ALLOCATION_ALIGNMENT: u64 = 64;
/// A smaller value is taken for an address only where the types say that it is one.
const SMALLEST_EVIDENT_ADDRESS: u64 = 1 << 32;

/// The memory of a process at one launch.
pub(super) struct AddressSpace<'l> {
    process: u64,
    /// The live allocations that have an address, sorted by address.
    live: Vec<Extent>,
    /// Sorted by address.
    freed: &'l [Freed],
    /// For each range in `freed`, the highest end address of it and the ranges before it.
    freed_ends: Vec<u64>,
    /// Most launches have no pointer that needs them.
    mappings: OnceCell<Vec<Mapping>>,
}

struct Extent {
    start: u64,
    end: u64,
    margin: u64,
    allocation: usize,
}

/// What a pointer leads to.
pub(super) enum Referent {
    Allocation(Target),
    Invalid(InvalidMemory),
    /// Such as the memory of another context, or none at all.
    Unknown,
}

impl Extent {
    fn target(&self, address: u64) -> Target {
        Target { allocation: self.allocation, offset: address.wrapping_sub(self.start).cast_signed() }
    }

    /// How many bytes an address lies outside it. That is 0 just past its end too.
    fn distance(&self, address: u64) -> u64 {
        self.start.saturating_sub(address).max(address.saturating_sub(self.end))
    }
}

impl<'l> AddressSpace<'l> {
    pub(super) fn new(launch: &wire::Launch, freed: &'l [Freed]) -> Self {
        let mut live = Vec::new();
        for (number, allocation) in launch.allocations.iter().enumerate() {
            if !matches!(allocation.memory, Memory::Buffer) {
                let (start, margin) = (allocation.address, allocation.margin.min(MAX_DISTANCE_OUTSIDE));
                live.push(Extent { start, end: start.saturating_add(allocation.size), margin, allocation: number });
            }
        }
        live.sort_by_key(|extent| extent.start);
        let mut freed_ends = Vec::new();
        let mut last_end = 0;
        for range in freed {
            last_end = range.address.saturating_add(range.size).max(last_end);
            freed_ends.push(last_end);
        }
        AddressSpace { process: launch.process, live, freed, freed_ends, mappings: OnceCell::new() }
    }

    /// The allocation that a value points into or just outside of, whether or not the types call it a pointer.
    pub(super) fn find(&self, address: u64) -> Option<Target> {
        // Most values that are not pointers are rejected here.
        let (first, last) = (self.live.first()?, self.live.last()?);
        if address < first.start.saturating_sub(MAX_DISTANCE_OUTSIDE) || address.saturating_sub(last.end) > last.margin
        {
            return None;
        }
        let [before, after] = self.neighbours(address);
        let is_inside = |extent: &&Extent| extent.distance(address) == 0;
        let is_one_element_early = |extent: &&Extent| extent.distance(address) <= ONE_ELEMENT;
        // A margin may lie where an allocation was freed, and a pointer to the very start of that is a dangling one.
        let is_in_margin = |extent: &&Extent| extent.distance(address) <= extent.margin && !self.starts_freed(address);
        let owner = before.filter(is_inside).or(after.filter(is_one_element_early));
        Some(owner.or_else(|| before.into_iter().chain(after).find(is_in_margin))?.target(address))
    }

    /// What a value that is known to be a pointer leads to.
    pub(super) fn resolve(&self, address: u64) -> Referent {
        if let Some(target) = self.find(address) {
            return Referent::Allocation(target);
        }
        if self.is_freed(address) {
            return Referent::Invalid(InvalidMemory::Freed);
        }
        if self.mapping(address).is_some_and(|mapping| mapping.is_readable) {
            return Referent::Invalid(InvalidMemory::Host);
        }
        // The host has nothing here. Unless another allocation could start here, it is an array that is counted from 1.
        let [_, next] = self.neighbours(address);
        let is_near = |next: &&Extent| next.distance(address) <= (next.end - next.start).min(MAX_DISTANCE_OUTSIDE);
        match next.filter(is_near) {
            Some(next) if !address.is_multiple_of(ALLOCATION_ALIGNMENT) => Referent::Allocation(next.target(address)),
            _ => Referent::Unknown,
        }
    }

    /// Whether a value of no known type is a pointer beyond reasonable doubt.
    pub(crate) fn is_evident_address(&self, value: u64) -> bool {
        value >= SMALLEST_EVIDENT_ADDRESS
            && (self.is_freed(value) || self.mapping(value).is_some() || is_intel_gpu_address(value))
    }

    /// The last allocation that starts at or before an address, and the next.
    fn neighbours(&self, address: u64) -> [Option<&Extent>; 2] {
        let next = self.live.partition_point(|extent| extent.start <= address);
        [self.live[..next].last(), self.live.get(next)]
    }

    fn is_freed(&self, address: u64) -> bool {
        let started = self.freed.partition_point(|range| range.address <= address);
        self.freed_ends[..started].last().is_some_and(|&end| address < end)
    }

    fn starts_freed(&self, address: u64) -> bool {
        self.freed.binary_search_by_key(&address, |range| range.address).is_ok()
    }

    fn mapping(&self, address: u64) -> Option<&Mapping> {
        let mappings = self.mappings.get_or_init(|| procfs::mappings(self.process));
        let next = mappings.partition_point(|mapping| mapping.addresses.end <= address);
        mappings.get(next).filter(|mapping| mapping.addresses.contains(&address))
    }
}

/// False for most numbers, which spares them any closer look. Nothing is mapped in the first page.
pub(crate) fn may_be_address(value: u64) -> bool {
    (4096..1 << 57).contains(&value) || value >> 56 == 0xff
}

/// Device memory lies in the upper half of 57 or of 48 bits. The very top is left out, as small negative numbers lie there.
fn is_intel_gpu_address(value: u64) -> bool {
    matches!(value >> 40, 0xff_0000..=0xff_00ff | 0xff_ff80..=0xff_fffe)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEVICE: u64 = 0xff00_0000_0020_0000;

    fn resolved(address: u64) -> String {
        let extent = |start, allocation| Extent { start, end: start + 0x1000, margin: 0, allocation };
        let freed = [Freed { address: DEVICE + 0x2_0000, size: 0x800 }, Freed { address: DEVICE + 0x2_0100, size: 8 }];
        let space = AddressSpace {
            process: std::process::id().into(),
            live: vec![extent(DEVICE, 0), extent(DEVICE + 0x1_0000, 1)],
            freed: &freed,
            freed_ends: vec![DEVICE + 0x2_0800; 2],
            mappings: OnceCell::new(),
        };
        match space.resolve(address) {
            Referent::Allocation(target) => format!("{} {}", target.allocation, target.offset),
            Referent::Invalid(memory) => format!("{memory:?}"),
            Referent::Unknown => "Unknown".to_owned(),
        }
    }

    #[test]
    fn the_addresses_of_a_gpu_need_no_margins() {
        let on_the_stack = 0u64;
        for (address, expected) in [
            (DEVICE + 0x1000, "0 4096"),
            (DEVICE - 4, "0 -4"),
            (DEVICE + 0x1_0000 - 33 * 4, "1 -132"),
            (DEVICE + 0x1_0000 - 0x400, "Unknown"),
            (DEVICE + 0x8004, "Unknown"),
            (DEVICE + 0x2_0400, "Freed"),
            ((&raw const on_the_stack).addr() as u64, "Host"),
        ] {
            assert_eq!(resolved(address), expected, "{address:#x}");
        }
    }
}
