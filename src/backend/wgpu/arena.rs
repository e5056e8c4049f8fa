//! The allocations of a launch, kept on the host and packed into the one buffer that a shader sees.

use crate::backend::wgpu::lower::{ARGUMENTS, MODULE_DATA};
use crate::launch::driver::{Attempt, zeros};
use crate::launch::plan::Status;
use std::ops::Range;

/// Allocations by number. The high half of an address is that number.
pub struct Arena(pub Vec<Vec<u8>>);

impl Default for Arena {
    fn default() -> Arena {
        Arena(vec![Vec::new(); ARGUMENTS as usize + 1])
    }
}

impl Arena {
    pub fn allocate(&mut self, size: usize) -> Attempt<u64> {
        self.0.push(zeros(size)?);
        Ok((self.0.len() as u64 - 1) << 32)
    }

    pub fn at(&mut self, address: u64, size: usize) -> Attempt<&mut [u8]> {
        let bytes = self
            .0
            .get_mut((address >> 32) as usize)
            .and_then(|bytes| bytes.get_mut(address as u32 as usize..)?.get_mut(..size));
        bytes.ok_or_else(|| Status::Fault.because("an address is outside every buffer"))
    }

    pub fn buffer_sizes(&self) -> Vec<u64> {
        self.0[ARGUMENTS as usize + 1..].iter().map(|bytes| bytes.len() as u64).collect()
    }

    /// `places` are those that the shader was made for.
    pub fn pack(&self, places: &[Range<usize>]) -> Attempt<Vec<u8>> {
        let mut packed = zeros(places.last().map_or(0, |last| last.end).next_multiple_of(4))?;
        for (bytes, place) in self.0[MODULE_DATA as usize..].iter().zip(places) {
            packed[place.clone()].iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        }
        Ok(packed)
    }

    pub fn unpack(&mut self, packed: &[u8], places: &[Range<usize>]) {
        self.0[MODULE_DATA as usize..]
            .iter_mut()
            .zip(places)
            .for_each(|(bytes, place)| *bytes = packed[place.clone()].to_vec());
    }
}
