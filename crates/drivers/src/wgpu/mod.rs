//! Any Vulkan or Metal device, through wgpu and the translation to WGSL.

mod adapters;
mod arena;
mod gpu;
mod session;
mod stopwatch;

pub(crate) use adapters::start;
