//! A SYCL range as CUDA's blocks and threads.

use imgtool_device::driver::Attempt;
use imgtool_device::plan::Status;
use imgtool_device::range::largest_divisor;

pub(super) const WARP: u64 = 32;
/// No device has more threads along z.
const MAX_DEPTH: u64 = 64;

/// The shape of a launch, with x first.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub blocks: [u32; 3],
    /// The number of threads in each block.
    pub threads: [u32; 3],
    /// Whether all blocks must run at once.
    pub is_cooperative: bool,
}

impl Geometry {
    /// `local` divides `global`.
    pub(super) fn new(global: [u64; 3], local: [u64; 3], is_cooperative: bool) -> Attempt<Geometry> {
        let mut blocks = [0; 3];
        for (axis, count) in blocks.iter_mut().enumerate() {
            *count = narrow(global[axis] / local[axis])?;
        }
        Ok(Geometry { blocks, threads: local.map(|size| size as u32), is_cooperative })
    }
}

/// CUDA counts blocks and offsets in 32 bits.
pub(super) fn narrow(size: u64) -> Attempt<u32> {
    u32::try_from(size).map_err(|_| Status::Unsupported.because(format_args!("{size} is beyond CUDA's limits")))
}

/// The block that the runtime's CUDA adapter picks: the largest divisors within `budget` threads.
pub(crate) fn guess_block(global: [u64; 3], budget: u64) -> [u64; 3] {
    let x = largest_divisor(global[0], budget, |width| width <= WARP || width.is_power_of_two());
    let y = largest_divisor(global[1], budget / x, |_| true);
    let z = largest_divisor(global[2], (budget / x / y).min(MAX_DEPTH), |_| true);
    [x, y, z]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guessed_block_divides_the_range() {
        assert_eq!(guess_block([1000, 6, 1], 1024), [25, 6, 1]);
        assert_eq!(guess_block([4096, 3, 7], 1024), [1024, 1, 1]);
        assert_eq!(guess_block([1031, 1, 128], 1024), [1, 1, 64]);
    }
}
