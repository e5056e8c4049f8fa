//! Runs the binary as a user does, on real compiler output.

mod bad_input;
mod check;
mod diff;
mod dump;
mod extract;
mod generated;
mod inputs;
mod list;
mod mutation;
#[cfg(feature = "opencl")]
mod run;
mod select;
mod size;
mod support;
mod trace;
#[cfg(all(feature = "wgpu", feature = "opencl"))]
mod wgpu;
