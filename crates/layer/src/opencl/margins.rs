//! Room around the USM allocations of a CPU device.
//!
//! There they lie in the heap, so a pointer just before one, as for an array that is counted from 1, could as well be
//! to another object. So the layer allocates a larger block, and gives the program its middle. The program sees no
//! difference: `usm.rs` translates each call that would show one.

use crate::handles::Handle;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

const SMALLEST_MARGIN: usize = 256;
/// A margin is never touched, so it takes addresses and no memory.
const LARGEST_MARGIN: usize = 16 << 20;

/// By their starts.
static BLOCKS: Mutex<BTreeMap<Handle, Block>> = Mutex::new(BTreeMap::new());

/// What the driver has allocated: the program's allocation, with a margin on each side.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// Of the program's allocation.
    pub address: Handle,
    pub size: usize,
    pub margin: usize,
}

fn blocks() -> MutexGuard<'static, BTreeMap<Handle, Block>> {
    BLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An array of any rank that is counted from 1 has its pointer less than its own size ahead of it.
pub(super) fn margin_for(size: usize, alignment: u32) -> usize {
    size.clamp(SMALLEST_MARGIN, LARGEST_MARGIN).next_power_of_two().max(alignment as usize)
}

impl Block {
    pub(super) fn containing(address: Handle) -> Option<Block> {
        let (_, &block) = blocks().range(..=address).next_back()?;
        (address < block.end() + block.margin).then_some(block)
    }

    pub(super) fn start(self) -> Handle {
        self.address - self.margin
    }

    fn end(self) -> Handle {
        self.address + self.size
    }

    /// Whether an address lies in the program's allocation, and not in a margin.
    pub(super) fn is_inside(self, address: Handle) -> bool {
        (self.address..self.end()).contains(&address)
    }

    pub(super) fn remember(self) {
        blocks().insert(self.start(), self);
    }

    pub(super) fn forget(self) {
        blocks().remove(&self.start());
    }
}

/// Whether some bytes start in an allocation and run past its end. The driver refuses that, but sees only the block.
pub(super) fn overruns(address: Handle, size: usize) -> bool {
    Block::containing(address).is_some_and(|block| block.is_inside(address) && size > block.end() - address)
}
