//! The largest work-group whose registers fit on one core. docs/reference/support.md has the sources.

use crate::runtime::device::{Device, Generation};

const BLOCK_REGISTERS: u64 = 65_536;
/// The Tegra chips, which have half as many.
const SMS_WITH_SMALL_BLOCKS: [u32; 2] = [53, 62];
/// A warp takes registers in whole units.
const WARP_REGISTER_UNIT: u64 = 256;
/// A launch is checked as if its warps came in groups of this many, one for each part of a multiprocessor.
const WARP_UNIT: u64 = 4;
/// The card whose multiprocessors have half as many parts.
const SM_WITH_TWO_PARTS: u32 = 60;
const WARP: u64 = 32;

/// Of Intel's GPUs. It halves the largest group, unless a thread has 32 lanes.
const LARGE_REGISTER_FILE: u64 = 256;

/// `None` where the registers set no limit that is known.
pub(crate) fn largest_group(registers: u64, simd: Option<u64>, device: &Device) -> Option<u64> {
    let arch = device.arch()?;
    if let Some(sm) = arch.sm_number() {
        return on_nvidia(registers, sm);
    }
    // The limits for ESIMD's one lane differ between drivers.
    let simd = simd.filter(|lanes| matches!(lanes, 8 | 16 | 32))?;
    if device.generation()? == Generation::XeLp {
        return None;
    }
    if registers == LARGE_REGISTER_FILE {
        return device.max_work_group_size.filter(|_| simd < 32).map(|size| size / 2);
    }
    Some(most_threads(registers, arch.short())? * simd)
}

/// The hardware threads of a group, from Xe3 on, where the register file has more than two sizes.
fn most_threads(registers: u64, gpu: &str) -> Option<u64> {
    match (registers, gpu) {
        (160 | 192, "cri") => None,
        (160, _) => Some(48),
        (192, _) => Some(40),
        (320, "nvl_p") => Some(24),
        (448 | 512, "nvl_p") => Some(16),
        (512, "cri") => Some(32),
        _ => None,
    }
}

fn on_nvidia(registers: u64, sm: u32) -> Option<u64> {
    let of_block = if SMS_WITH_SMALL_BLOCKS.contains(&sm) { BLOCK_REGISTERS / 2 } else { BLOCK_REGISTERS };
    let unit = if sm == SM_WITH_TWO_PARTS { WARP_UNIT / 2 } else { WARP_UNIT };
    let of_warp = registers.checked_mul(WARP)?.checked_next_multiple_of(WARP_REGISTER_UNIT)?;
    let warps = of_block.checked_div(of_warp)?;
    Some((warps - warps % unit) * WARP)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::device::describe;

    #[test]
    fn registers_bound_the_group() {
        for (device, registers, simd, most) in [
            ("sm_80", 64, None, Some(1024)),
            ("sm_80", 65, None, Some(896)),
            ("sm_80", 80, None, Some(768)),
            ("sm_80", 96, None, Some(640)),
            ("sm_62", 64, None, Some(512)),
            ("acm_g10", 256, Some(8), Some(512)),
            ("pvc", 256, Some(16), Some(512)),
            ("pvc", 256, Some(32), None),
            ("pvc", 128, Some(16), None),
            ("bmg_g21", 256, Some(1), None),
            ("ptl_h", 160, Some(16), Some(768)),
            ("ptl_h", 192, Some(16), Some(640)),
            ("ptl_h", 256, Some(16), Some(512)),
            ("nvl_p", 320, Some(16), Some(384)),
            ("nvl_p", 512, Some(32), Some(512)),
            ("cri", 192, Some(16), None),
            ("cri", 512, Some(16), Some(512)),
            ("gfx90a", 256, Some(64), None),
        ] {
            assert_eq!(largest_group(registers, simd, &describe(device).unwrap()[0]), most, "{registers} on {device}");
        }
    }
}
