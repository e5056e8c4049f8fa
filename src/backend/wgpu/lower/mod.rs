//! Lowering a SYCL kernel's SPIR-V to WGSL, so that it runs on any GPU.
//!
//! The purpose is to check results, not to time them. What cannot be lowered exactly is refused by
//! name, and what goes wrong only at run time sets an error word. docs/lowering.md has the design.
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
mod refusal;
mod shader;
mod source;
mod space;
mod statics;
mod types;
mod value;
mod wgsl;

pub use failure::KernelFailure;
pub use refusal::Refusal;
pub use shader::{Launch, Shader, lower, module_data};
pub use source::Source;
pub use space::{ARGUMENTS, MODULE_DATA};
pub use statics::ModuleData;
