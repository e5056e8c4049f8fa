//! What Intel's driver reports of each GPU. docs/reference/support.md has the sources.

use super::builtin::{ATOMIC64, ESIMD, FP16, FP64, KIB};
use super::{Backend, Device, DeviceKind};
use imgtool_images::model::arch::Arch;

const MATRIX: &str = "ext_intel_matrix";

/// The instruction sets of Intel's GPUs, as far as they differ in what is checked here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(clippy::enum_variant_names, reason = "these are Intel's names")]
pub(crate) enum Generation {
    /// And all before it.
    XeLp,
    /// It brings the `lsc_` messages.
    XeHpg,
    /// It drops sub-groups of 8, and widens `dpas` to 16 lanes. Xe2, Xe3 and Xe3P follow it.
    XeHpc,
}

/// Intel GPUs that are alike in all that is checked. Each has fp16 and ESIMD.
struct IntelGpus {
    /// Without `intel_gpu_`.
    names: &'static [&'static str],
    generation: Generation,
    has_fp64: bool,
    has_matrices: bool,
    /// `None` where no source states the engines of a core, from which it follows.
    max_work_group_size: Option<u64>,
    max_local_bytes: u64,
}

const INTEL_GPUS: &[IntelGpus] = &[
    IntelGpus {
        names: &["bdw", "skl", "kbl", "cfl", "apl", "glk", "whl", "aml", "cml"],
        generation: Generation::XeLp,
        has_fp64: true,
        has_matrices: false,
        max_work_group_size: Some(256),
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["ehl"],
        generation: Generation::XeLp,
        has_fp64: false,
        has_matrices: false,
        max_work_group_size: None,
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["icllp"],
        generation: Generation::XeLp,
        has_fp64: false,
        has_matrices: false,
        max_work_group_size: Some(256),
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["tgllp", "rkl", "adl_s", "adl_p", "adl_n", "dg1"],
        generation: Generation::XeLp,
        has_fp64: false,
        has_matrices: false,
        max_work_group_size: Some(512),
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["acm_g10", "acm_g11", "acm_g12"],
        generation: Generation::XeHpg,
        has_fp64: false,
        has_matrices: true,
        max_work_group_size: Some(1024),
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["mtl_u", "mtl_h"],
        generation: Generation::XeHpg,
        has_fp64: true,
        has_matrices: false,
        max_work_group_size: Some(1024),
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["arl_h"],
        generation: Generation::XeHpg,
        has_fp64: true,
        has_matrices: true,
        max_work_group_size: Some(1024),
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["pvc_vg"],
        generation: Generation::XeHpc,
        has_fp64: true,
        has_matrices: false,
        max_work_group_size: Some(1024),
        max_local_bytes: 128 * KIB,
    },
    IntelGpus {
        names: &["pvc", "bmg_g21", "bmg_g31", "lnl_m", "ptl_h", "ptl_u", "wcl", "nvl_s", "nvl_u"],
        generation: Generation::XeHpc,
        has_fp64: true,
        has_matrices: true,
        max_work_group_size: Some(1024),
        max_local_bytes: 128 * KIB,
    },
    IntelGpus {
        names: &["nvl_p"],
        generation: Generation::XeHpc,
        has_fp64: true,
        has_matrices: true,
        max_work_group_size: Some(1024),
        max_local_bytes: 192 * KIB,
    },
    IntelGpus {
        names: &["cri"],
        generation: Generation::XeHpc,
        has_fp64: true,
        has_matrices: true,
        max_work_group_size: Some(1024),
        max_local_bytes: 384 * KIB,
    },
];

/// The compiler's device table gives these 64-bit atomics, but the runtime asks the driver, which does not.
const WITHOUT_ATOMIC64: [&str; 3] = ["apl", "glk", "ehl"];

/// compute-runtime's `maxParameterSize`, which is the same for every GPU.
const MAX_ARGUMENT_BYTES: u64 = 2048;

pub(super) fn gpu(arch: &Arch, backend: Backend) -> Device {
    let mut device = Device::new(backend, 0, DeviceKind::Gpu, String::new());
    let Some(gpus) = row(arch) else { return device };
    device.set_aspects([
        (FP64, gpus.has_fp64),
        (FP16, true),
        (ATOMIC64, !WITHOUT_ATOMIC64.contains(&arch.short())),
        (ESIMD, true),
        (MATRIX, gpus.has_matrices),
    ]);
    device.sub_group_sizes = Some(if gpus.generation == Generation::XeHpc { vec![16, 32] } else { vec![8, 16, 32] });
    device.max_work_group_size = gpus.max_work_group_size;
    device.max_argument_bytes = Some(MAX_ARGUMENT_BYTES);
    device.max_local_bytes = Some(gpus.max_local_bytes);
    device
}

fn row(arch: &Arch) -> Option<&'static IntelGpus> {
    INTEL_GPUS.iter().find(|gpus| gpus.names.contains(&arch.short()))
}

impl Device {
    /// Of an Intel GPU that is known.
    pub(crate) fn generation(&self) -> Option<Generation> {
        Some(row(&self.arch()?)?.generation)
    }

    /// Whether it has Intel's matrix hardware. As in the runtime, a GPU's architecture decides that.
    pub(super) fn has_intel_matrices(&self) -> Option<bool> {
        let by_arch = || Some(row(&self.arch()?)?.has_matrices);
        self.aspects.get(MATRIX).copied().or_else(by_arch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::device::describe;

    #[test]
    fn each_gpu_is_as_the_driver_describes_it() {
        let recording = std::fs::read_to_string("../../fixtures/recorded/driver-limits.txt").unwrap();
        assert_eq!(recording.lines().count(), 12);
        for (name, reported) in recording.lines().map(|line| line.split_once(' ').unwrap()) {
            for device in describe(name).unwrap() {
                // Of some GPUs the driver learns the engines only from the hardware, and so has no group size.
                let group = if reported.contains("group:0 ") { 0 } else { device.max_work_group_size.unwrap() };
                let [arguments, local] = [device.max_argument_bytes, device.max_local_bytes].map(Option::unwrap);
                let [fp16, fp64, atomic64] = [FP16, FP64, ATOMIC64].map(|aspect| u8::from(device.aspects[aspect]));
                let sub_groups: Vec<_> = device.sub_group_sizes.unwrap().iter().map(u32::to_string).collect();
                let ours = format!(
                    "arguments:{arguments} local:{local} group:{group} fp16:{fp16} fp64:{fp64} atomic64:{atomic64} \
                     sub-groups:{}",
                    sub_groups.join(",")
                );
                assert_eq!(ours, reported, "{name}");
            }
        }
    }

    #[test]
    fn every_gpu_that_has_a_name_has_a_row() {
        assert_eq!(Arch::intel_gpus().find(|arch| row(arch).is_none()), None);
    }
}
