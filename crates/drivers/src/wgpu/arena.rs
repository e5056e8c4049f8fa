//! The allocations of a launch, kept on the host and packed into the one buffer that a shader sees.

use imgtool_device::driver::{Attempt, outside_every_buffer, zeros};
use imgtool_wgsl::{ARGUMENTS, MODULE_DATA};
use std::collections::HashSet;
use std::ops::Range;

/// The numbers before this one are reserved for the module's data and the arguments.
const FIRST_BUFFER: usize = ARGUMENTS as usize + 1;

pub(super) struct Arena {
    /// The high half of an address is a position in this list.
    allocations: Vec<Vec<u8>>,
    /// The positions that are free and empty, but kept because a later allocation is live.
    freed: HashSet<usize>,
}

impl Default for Arena {
    fn default() -> Arena {
        Arena { allocations: vec![Vec::new(); FIRST_BUFFER], freed: HashSet::new() }
    }
}

impl Arena {
    /// Returns the address of the new allocation.
    pub(super) fn allocate(&mut self, size: usize) -> Attempt<u64> {
        let number = self.allocations.len() as u64;
        self.allocations.push(zeros(size)?);
        Ok(number << 32)
    }

    pub(super) fn free(&mut self, address: u64) {
        let number = (address >> 32) as usize;
        if address as u32 != 0 || !(FIRST_BUFFER..self.allocations.len()).contains(&number) {
            return;
        }
        self.allocations[number] = Vec::new();
        self.freed.insert(number);
        while self.freed.remove(&(self.allocations.len() - 1)) {
            self.allocations.pop();
        }
    }

    pub(super) fn module_data(&mut self) -> &mut Vec<u8> {
        &mut self.allocations[MODULE_DATA as usize]
    }

    pub(super) fn arguments(&mut self) -> &mut Vec<u8> {
        &mut self.allocations[ARGUMENTS as usize]
    }

    /// The whole allocation that an address lies in.
    pub(super) fn around(&mut self, address: u64) -> Attempt<&mut Vec<u8>> {
        self.allocations.get_mut((address >> 32) as usize).ok_or_else(outside_every_buffer)
    }

    pub(super) fn at(&mut self, address: u64, size: usize) -> Attempt<&mut [u8]> {
        let start = address as u32 as usize;
        self.around(address)?.get_mut(start..start + size).ok_or_else(outside_every_buffer)
    }

    pub(super) fn buffer_sizes(&self) -> Vec<u64> {
        self.allocations[FIRST_BUFFER..].iter().map(|bytes| bytes.len() as u64).collect()
    }

    /// `places` are those that the shader was made for.
    pub(super) fn pack(&self, places: &[Range<usize>]) -> Attempt<Vec<u8>> {
        let end = places.last().map_or(0, |last| last.end);
        let mut packed = zeros(end.next_multiple_of(4))?;
        for (bytes, place) in self.allocations[MODULE_DATA as usize..].iter().zip(places) {
            let size = bytes.len().min(place.len());
            packed[place.start..][..size].copy_from_slice(&bytes[..size]);
        }
        Ok(packed)
    }

    pub(super) fn unpack(&mut self, packed: &[u8], places: &[Range<usize>]) {
        for (bytes, place) in self.allocations[MODULE_DATA as usize..].iter_mut().zip(places) {
            packed[place.clone()].clone_into(bytes);
        }
    }
}
