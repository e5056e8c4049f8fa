//! Lowering a SYCL kernel's SPIR-V to WGSL, so that it runs on any GPU.
//!
//! The purpose is to check results, not to time them. What cannot be lowered exactly is refused by
//! name, and what goes wrong only at run time sets an error word. docs/reference/lowering.md has the design.
//!
//! Each SPIR-V value is a list of typed scalars (`value`), each of those an expression tree (`wgsl`).
//! `body` turns one function into statements, `statics` gives everything its address, and `shader`
//! puts the whole together and prints it.

mod arithmetic;
mod body;
mod entry;
mod exact;
mod failure;
mod place;
mod shader;
mod space;
mod statics;
mod value;
mod wgsl;

pub use failure::KernelFailure;
pub use imgtool_scalar::refusal::Refusal;
pub use imgtool_scalar::source::Source;
pub use shader::{Launch, Shader, lower, module_data};
pub use space::{ARGUMENTS, MODULE_DATA};
pub use statics::ModuleData;

/// What to tell the user of a kernel that is not lowered.
pub fn explain(refusal: &Refusal) -> String {
    refusal.explain("the translation to WGSL")
}
