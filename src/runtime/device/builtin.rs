//! Descriptions of devices that are not here.
//!
//! Aspects and sub-group sizes are those of the compiler's device table, `DeviceConfigFile.td`, as
//! `sycl-post-link` 2025.3 applies it. docs/support.md has the source of each limit. What none states stays
//! unknown.

use super::{Backend, Device, Kind};
use crate::model::arch::{Arch, Vendor};

const FP16: &str = "fp16";
const FP64: &str = "fp64";
const ATOMIC64: &str = "atomic64";
const ESIMD: &str = "ext_intel_esimd";
const MATRIX: &str = "ext_intel_matrix";

const KIB: u64 = 1024;

/// The instruction sets of Intel's GPUs, as far as they differ in what is checked here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    /// And all before it.
    XeLp,
    /// It brings the `lsc_` messages.
    XeHpg,
    /// It drops sub-groups of 8, and widens `dpas` to 16 lanes. Xe2 and Xe3 follow it.
    XeHpc,
}

/// Intel GPUs that are alike in all that is checked. Each has fp16, 64-bit atomics and ESIMD.
struct IntelGpus {
    /// Without `intel_gpu_`.
    names: &'static [&'static str],
    generation: Generation,
    has_fp64: bool,
    has_matrices: bool,
    max_work_group_size: u64,
    max_local_bytes: u64,
}

const INTEL_GPUS: &[IntelGpus] = &[
    IntelGpus {
        names: &["bdw", "skl", "kbl", "cfl", "apl", "glk", "whl", "aml", "cml"],
        generation: Generation::XeLp,
        has_fp64: true,
        has_matrices: false,
        max_work_group_size: 256,
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["icllp", "ehl"],
        generation: Generation::XeLp,
        has_fp64: false,
        has_matrices: false,
        max_work_group_size: 256,
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["tgllp", "rkl", "adl_s", "adl_p", "adl_n", "dg1"],
        generation: Generation::XeLp,
        has_fp64: false,
        has_matrices: false,
        max_work_group_size: 512,
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["acm_g10", "acm_g11", "acm_g12"],
        generation: Generation::XeHpg,
        has_fp64: false,
        has_matrices: true,
        max_work_group_size: 1024,
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["mtl_u", "mtl_h"],
        generation: Generation::XeHpg,
        has_fp64: true,
        has_matrices: false,
        max_work_group_size: 1024,
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["arl_h"],
        generation: Generation::XeHpg,
        has_fp64: true,
        has_matrices: true,
        max_work_group_size: 1024,
        max_local_bytes: 64 * KIB,
    },
    IntelGpus {
        names: &["pvc_vg"],
        generation: Generation::XeHpc,
        has_fp64: true,
        has_matrices: false,
        max_work_group_size: 1024,
        max_local_bytes: 128 * KIB,
    },
    IntelGpus {
        names: &["pvc", "bmg_g21", "bmg_g31", "lnl_m", "ptl_h", "ptl_u", "wcl"],
        generation: Generation::XeHpc,
        has_fp64: true,
        has_matrices: true,
        max_work_group_size: 1024,
        max_local_bytes: 128 * KIB,
    },
];

/// compute-runtime's `maxParameterSize`, which is the same for every GPU.
const INTEL_MAX_ARGUMENT_BYTES: u64 = 2048;

/// A generation of AMD GPUs. Each has fp16 and fp64.
struct AmdGeneration {
    /// What the names of its architectures start with.
    prefix: &'static str,
    sub_group_size: u32,
    /// Those that are known to have 64-bit atomics.
    with_atomic64: &'static [&'static str],
}

const AMD_GENERATIONS: &[AmdGeneration] = &[
    AmdGeneration { prefix: "gfx9", sub_group_size: 64, with_atomic64: &["gfx90a"] },
    AmdGeneration { prefix: "gfx10", sub_group_size: 32, with_atomic64: &["gfx1030"] },
    AmdGeneration { prefix: "gfx11", sub_group_size: 32, with_atomic64: &[] },
];

/// What all NVIDIA GPUs share. Each has fp64.
struct NvidiaGpus {
    first_sm_with_fp16: u32,
    first_sm_with_atomic64: u32,
    max_work_group_size: u64,
    max_work_item_sizes: [u64; 3],
    sub_group_size: u32,
    /// More can be had only as dynamic shared memory.
    max_local_bytes: u64,
}

const NVIDIA_GPUS: NvidiaGpus = NvidiaGpus {
    first_sm_with_fp16: 53,
    first_sm_with_atomic64: 60,
    max_work_group_size: 1024,
    max_work_item_sizes: [1024, 1024, 64],
    sub_group_size: 32,
    max_local_bytes: 48 * KIB,
};

/// What the AMD generations above share.
const AMD_MAX_WORK_GROUP_SIZE: u64 = 1024;

/// Of Intel's OpenCL CPU device.
const CPU_SUB_GROUP_SIZES: &[u32] = &[4, 8, 16, 32, 64];
const CPU_MAX_LOCAL_BYTES: u64 = 256 * KIB;

/// The description of an architecture. `backend` is heeded only where there is a choice.
pub fn device(arch: &Arch, backend: Option<Backend>) -> Device {
    let mut device = match (arch.sm_number(), arch.vendor()) {
        (Some(sm), _) => Device::nvidia(0, sm, String::new()),
        (None, Vendor::Amd) => amd_gpu(arch),
        (None, Vendor::Cpu) => cpu(),
        (None, _) if backend == Some(Backend::OpenCl) => intel_gpu(arch, Backend::OpenCl),
        (None, _) => intel_gpu(arch, Backend::LevelZero),
    };
    device.id = sycl_name(arch);
    device.arch = Some(device.id.clone());
    device.name = format!("{} {}", device.backend.title(), device.kind.title());
    device
}

/// The name that `-fsycl-targets` and `sycl::ext::oneapi::experimental::architecture` use.
fn sycl_name(arch: &Arch) -> String {
    match arch.vendor() {
        Vendor::Nvidia => format!("nvidia_gpu_{arch}"),
        Vendor::Amd => format!("amd_gpu_{arch}"),
        _ => arch.to_string(),
    }
}

impl Device {
    /// Everything that the runtime checks on CUDA follows from the compute capability.
    pub fn nvidia(index: usize, sm: u32, name: String) -> Device {
        let mut device = Device::new(Backend::Cuda, index, Kind::Gpu, name);
        device.arch = Some(format!("nvidia_gpu_sm_{sm}"));
        device.set_aspects([
            (FP64, true),
            (FP16, sm >= NVIDIA_GPUS.first_sm_with_fp16),
            (ATOMIC64, sm >= NVIDIA_GPUS.first_sm_with_atomic64),
            (ESIMD, false),
        ]);
        device.max_work_group_size = Some(NVIDIA_GPUS.max_work_group_size);
        device.max_work_item_sizes = Some(NVIDIA_GPUS.max_work_item_sizes);
        device.sub_group_sizes = Some(vec![NVIDIA_GPUS.sub_group_size]);
        device.max_local_bytes = Some(NVIDIA_GPUS.max_local_bytes);
        device
    }
}

fn amd_gpu(arch: &Arch) -> Device {
    let mut device = Device::new(Backend::Hip, 0, Kind::Gpu, String::new());
    device.set_aspects([(FP64, true), (FP16, true), (ESIMD, false)]);
    if let Some(generation) = AMD_GENERATIONS.iter().find(|generation| arch.name().starts_with(generation.prefix)) {
        device.sub_group_sizes = Some(vec![generation.sub_group_size]);
        device.max_work_group_size = Some(AMD_MAX_WORK_GROUP_SIZE);
        if generation.with_atomic64.contains(&arch.name()) {
            device.set_aspects([(ATOMIC64, true)]);
        }
    }
    device
}

fn cpu() -> Device {
    let mut device = Device::new(Backend::OpenCl, 0, Kind::Cpu, String::new());
    device.set_aspects([(FP64, true), (FP16, true), (ATOMIC64, true), (ESIMD, false)]);
    device.sub_group_sizes = Some(CPU_SUB_GROUP_SIZES.to_vec());
    device.max_local_bytes = Some(CPU_MAX_LOCAL_BYTES);
    device
}

fn intel_gpu(arch: &Arch, backend: Backend) -> Device {
    let mut device = Device::new(backend, 0, Kind::Gpu, String::new());
    let Some(gpus) = intel_row(arch) else { return device };
    device.set_aspects([
        (FP64, gpus.has_fp64),
        (FP16, true),
        (ATOMIC64, true),
        (ESIMD, true),
        (MATRIX, gpus.has_matrices),
    ]);
    device.sub_group_sizes = Some(if gpus.generation == Generation::XeHpc { vec![16, 32] } else { vec![8, 16, 32] });
    device.max_work_group_size = Some(gpus.max_work_group_size);
    device.max_argument_bytes = Some(INTEL_MAX_ARGUMENT_BYTES);
    device.max_local_bytes = Some(gpus.max_local_bytes);
    device
}

fn intel_row(arch: &Arch) -> Option<&'static IntelGpus> {
    INTEL_GPUS.iter().find(|gpus| gpus.names.contains(&arch.short()))
}

impl Device {
    /// Of an Intel GPU that is known.
    pub fn generation(&self) -> Option<Generation> {
        Some(intel_row(&self.arch()?)?.generation)
    }

    /// Whether it has Intel's matrix hardware. As in the runtime, a GPU's architecture decides that.
    pub(super) fn has_intel_matrices(&self) -> Option<bool> {
        let by_arch = || Some(intel_row(&self.arch()?)?.has_matrices);
        self.aspects.get(MATRIX).copied().or_else(by_arch)
    }
}
