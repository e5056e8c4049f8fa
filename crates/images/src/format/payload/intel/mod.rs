//! Intel's ahead-of-time formats: zebin, the legacy GPU binary, their archive, and CPU code.

mod cpu;
mod gpu;
pub mod legacy;
mod parts;
mod resources;
mod variables;
mod yaml;
mod ze_info;

pub use cpu::{cpu_signatures, cpu_summary, embedded_bitcode};
pub use gpu::{
    EmbeddedSpirv, SPIRV_SECTIONS, arch_of_packed_version, embedded_spirv, gpu_kernels, gpu_summary, invalid_kernels,
    is_ir_wrapper, spell_packed_version, zebin_signatures,
};
pub use parts::{archive_parts, member_arch, openmp_parts};
pub use resources::GpuResources;
pub use variables::{Variable, variables};
