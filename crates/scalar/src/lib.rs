//! What it takes to turn SPIR-V into other code. The lowering for wgpu and the reference device share it.

pub mod constants;
pub mod loops;
pub mod refusal;
pub mod scalar;
pub mod source;
pub mod types;
