//! The allocations of a launch, kept on the host and packed into the one buffer that a shader sees.

use imgtool_device::driver::{Attempt, zeros};
use imgtool_device::plan::Status;
use imgtool_wgsl::{ARGUMENTS, MODULE_DATA};
use std::ops::Range;

/// Allocations by number. The high half of an address is that number.
pub(super) struct Arena(Vec<Vec<u8>>);

impl Default for Arena {
    fn default() -> Arena {
        Arena(vec![Vec::new(); ARGUMENTS as usize + 1])
    }
}

impl Arena {
    /// Returns the address.
    pub(super) fn allocate(&mut self, size: usize) -> Attempt<u64> {
        let number = self.0.len() as u64;
        self.0.push(zeros(size)?);
        Ok(number << 32)
    }

    pub(super) fn module_data(&mut self) -> &mut Vec<u8> {
        &mut self.0[MODULE_DATA as usize]
    }

    pub(super) fn arguments(&mut self) -> &mut Vec<u8> {
        &mut self.0[ARGUMENTS as usize]
    }

    /// The whole allocation that an address lies in.
    pub(super) fn around(&mut self, address: u64) -> Attempt<&mut Vec<u8>> {
        self.0.get_mut((address >> 32) as usize).ok_or_else(|| Status::Fault.because(OUTSIDE))
    }

    pub(super) fn at(&mut self, address: u64, size: usize) -> Attempt<&mut [u8]> {
        let start = address as u32 as usize;
        self.around(address)?.get_mut(start..start + size).ok_or_else(|| Status::Fault.because(OUTSIDE))
    }

    pub(super) fn buffer_sizes(&self) -> Vec<u64> {
        self.0[ARGUMENTS as usize + 1..].iter().map(|bytes| bytes.len() as u64).collect()
    }

    /// `places` are those that the shader was made for.
    pub(super) fn pack(&self, places: &[Range<usize>]) -> Attempt<Vec<u8>> {
        let end = places.last().map_or(0, |last| last.end);
        let mut packed = zeros(end.next_multiple_of(4))?;
        for (bytes, place) in self.0[MODULE_DATA as usize..].iter().zip(places) {
            let size = bytes.len().min(place.len());
            packed[place.start..][..size].copy_from_slice(&bytes[..size]);
        }
        Ok(packed)
    }

    pub(super) fn unpack(&mut self, packed: &[u8], places: &[Range<usize>]) {
        for (bytes, place) in self.0[MODULE_DATA as usize..].iter_mut().zip(places) {
            packed[place.clone()].clone_into(bytes);
        }
    }
}

const OUTSIDE: &str = "an address is outside every buffer";
