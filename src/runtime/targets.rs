//! The targets and families of targets that the runtime knows, beyond the variants of [`Target`].

use crate::model::target::Target;

/// Intel FPGA code.
pub fn fpga() -> Target {
    Target::from("spir64_fpga")
}

/// Host code for the Native CPU adapter.
pub fn native_cpu() -> Target {
    Target::from("native_cpu")
}

/// Whether it is the copy of the IR that `-fsycl-embed-ir` keeps for kernel fusion, as `llvm_nvptx64` is.
pub fn is_fusion_ir(target: &Target) -> bool {
    target.name().starts_with("llvm_")
}

/// Whether it is SPIR-V that was compiled ahead of time, for whatever device.
pub fn is_compiled_spirv(target: &Target) -> bool {
    target.name().starts_with("spir64_")
}
