//! The allocations of a launch, kept on the host and packed into the one buffer that a shader sees.

use crate::launch::driver::Attempt;
use crate::launch::plan::Status;
use crate::lower::ARGUMENTS;

const ALIGN: usize = 256;

/// Allocations by number. The high half of an address is that number.
pub struct Arena(pub Vec<Vec<u8>>);

impl Default for Arena {
    fn default() -> Arena {
        Arena(vec![Vec::new(); ARGUMENTS as usize + 1])
    }
}

impl Arena {
    pub fn allocate(&mut self, size: usize) -> u64 {
        self.0.push(vec![0; size]);
        (self.0.len() as u64 - 1) << 32
    }

    pub fn at(&mut self, address: u64, size: usize) -> Attempt<&mut [u8]> {
        let bytes = self
            .0
            .get_mut((address >> 32) as usize)
            .and_then(|bytes| bytes.get_mut(address as u32 as usize..)?.get_mut(..size));
        bytes.ok_or_else(|| Status::Fault.because("an address is outside every buffer"))
    }

    /// The error word, the table of starts and sizes, and then the allocations.
    pub fn pack(&self) -> Vec<u8> {
        let mut packed = vec![0; 8 * self.0.len()];
        for (number, bytes) in self.0.iter().enumerate() {
            packed.resize(packed.len().next_multiple_of(ALIGN), 0);
            let entry = if number == 0 { [0, self.0.len()] } else { [packed.len(), bytes.len()] };
            packed[8 * number..][..8].copy_from_slice(entry.map(|word| (word as u32).to_le_bytes()).as_flattened());
            packed.extend(bytes);
        }
        packed.resize(packed.len().next_multiple_of(ALIGN), 0);
        packed
    }

    pub fn unpack(&mut self, packed: &[u8]) {
        let mut start = 8 * self.0.len();
        for bytes in &mut self.0 {
            let (at, size) = (start.next_multiple_of(ALIGN), bytes.len());
            bytes.copy_from_slice(&packed[at..at + size]);
            start = at + size;
        }
    }
}
