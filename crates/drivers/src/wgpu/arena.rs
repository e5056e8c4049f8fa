//! The allocations of a launch, kept on the host and packed into the one buffer that a shader sees.

use imgtool_device::{DeviceResult, outside_every_buffer, zeros};
use imgtool_wgsl::{ARGUMENTS, MODULE_DATA};
use std::collections::HashSet;
use std::ops::Range;

/// The indices before this one are reserved for the module's data and the arguments.
const FIRST_BUFFER: usize = ARGUMENTS as usize + 1;

pub(super) struct Arena {
    /// The upper 32 bits of an address are an index into this list.
    allocations: Vec<Vec<u8>>,
    /// The indices of freed allocations, whose slots are kept because a later allocation is still live.
    freed: HashSet<usize>,
}

impl Default for Arena {
    fn default() -> Arena {
        Arena { allocations: vec![Vec::new(); FIRST_BUFFER], freed: HashSet::new() }
    }
}

impl Arena {
    /// Returns the address of the new allocation.
    pub(super) fn allocate(&mut self, size: usize) -> DeviceResult<u64> {
        let index = self.allocations.len() as u64;
        self.allocations.push(zeros(size)?);
        Ok(index << 32)
    }

    pub(super) fn free(&mut self, address: u64) {
        let index = (address >> 32) as usize;
        if address as u32 != 0 || !(FIRST_BUFFER..self.allocations.len()).contains(&index) {
            return;
        }
        self.allocations[index] = Vec::new();
        self.freed.insert(index);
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
    pub(super) fn allocation_at(&mut self, address: u64) -> DeviceResult<&mut Vec<u8>> {
        self.allocations.get_mut((address >> 32) as usize).ok_or_else(outside_every_buffer)
    }

    pub(super) fn bytes_at(&mut self, address: u64, size: usize) -> DeviceResult<&mut [u8]> {
        let start = address as u32 as usize;
        self.allocation_at(address)?.get_mut(start..start + size).ok_or_else(outside_every_buffer)
    }

    pub(super) fn buffer_sizes(&self) -> Vec<u64> {
        self.allocations[FIRST_BUFFER..].iter().map(|bytes| bytes.len() as u64).collect()
    }

    /// Copies the allocations into one buffer, at the `ranges` that the shader was compiled for. `table` follows them.
    pub(super) fn pack(&self, ranges: &[Range<usize>], table: &[u8]) -> DeviceResult<Vec<u8>> {
        let end = ranges.last().map_or(0, |last| last.end).next_multiple_of(4);
        let mut packed = zeros(end + table.len())?;
        packed[end..].copy_from_slice(table);
        for (bytes, range) in self.allocations[MODULE_DATA as usize..].iter().zip(ranges) {
            let size = bytes.len().min(range.len());
            packed[range.start..][..size].copy_from_slice(&bytes[..size]);
        }
        Ok(packed)
    }

    pub(super) fn unpack(&mut self, packed: &[u8], ranges: &[Range<usize>]) {
        for (bytes, range) in self.allocations[MODULE_DATA as usize..].iter_mut().zip(ranges) {
            packed[range.clone()].clone_into(bytes);
        }
    }
}
