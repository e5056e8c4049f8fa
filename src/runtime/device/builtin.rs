//! Descriptions of devices that are not here.
//!
//! Aspects and sub-group sizes are those of the compiler's device table, `DeviceConfigFile.td`, as
//! `sycl-post-link` 2025.3 applies it. Group limits are from the CUDA programming guide. What neither
//! states stays unknown.

use super::{Backend, Device, Kind};
use crate::model::arch::{Arch, Vendor};

const FP16: &str = "fp16";
const FP64: &str = "fp64";
const ATOMIC64: &str = "atomic64";
const ESIMD: &str = "ext_intel_esimd";

/// Intel GPUs that are alike in all that the runtime checks. Each has fp16, 64-bit atomics and ESIMD.
struct IntelGpus {
    /// Without `intel_gpu_`.
    names: &'static [&'static str],
    has_fp64: bool,
    sub_group_sizes: &'static [u32],
}

const INTEL_GPUS: &[IntelGpus] = &[
    IntelGpus {
        names: &["bdw", "skl", "kbl", "cfl", "apl", "glk", "whl", "aml", "cml"],
        has_fp64: true,
        sub_group_sizes: &[8, 16, 32],
    },
    IntelGpus {
        names: &["icllp", "ehl", "tgllp", "rkl", "adl_s", "adl_p", "adl_n", "dg1"],
        has_fp64: false,
        sub_group_sizes: &[8, 16, 32],
    },
    IntelGpus { names: &["acm_g10", "acm_g11", "acm_g12"], has_fp64: false, sub_group_sizes: &[8, 16, 32] },
    IntelGpus { names: &["mtl_u", "mtl_h", "arl_h"], has_fp64: true, sub_group_sizes: &[8, 16, 32] },
    IntelGpus {
        names: &["pvc", "pvc_vg", "bmg_g21", "bmg_g31", "lnl_m", "ptl_h", "ptl_u", "wcl"],
        has_fp64: true,
        sub_group_sizes: &[16, 32],
    },
];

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
}

const NVIDIA_GPUS: NvidiaGpus = NvidiaGpus {
    first_sm_with_fp16: 53,
    first_sm_with_atomic64: 60,
    max_work_group_size: 1024,
    max_work_item_sizes: [1024, 1024, 64],
    sub_group_size: 32,
};

/// Of Intel's OpenCL CPU device.
const CPU_SUB_GROUP_SIZES: &[u32] = &[4, 8, 16, 32, 64];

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
        device
    }
}

fn amd_gpu(arch: &Arch) -> Device {
    let mut device = Device::new(Backend::Hip, 0, Kind::Gpu, String::new());
    device.set_aspects([(FP64, true), (FP16, true), (ESIMD, false)]);
    if let Some(generation) = AMD_GENERATIONS.iter().find(|generation| arch.name().starts_with(generation.prefix)) {
        device.sub_group_sizes = Some(vec![generation.sub_group_size]);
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
    device
}

fn intel_gpu(arch: &Arch, backend: Backend) -> Device {
    let mut device = Device::new(backend, 0, Kind::Gpu, String::new());
    if let Some(gpus) = INTEL_GPUS.iter().find(|gpus| gpus.names.contains(&arch.short())) {
        device.set_aspects([(FP64, gpus.has_fp64), (FP16, true), (ATOMIC64, true), (ESIMD, true)]);
        device.sub_group_sizes = Some(gpus.sub_group_sizes.to_vec());
    }
    device
}
