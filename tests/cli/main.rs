//! Runs the binary as a user does, on real compiler output.

mod bad_input;
mod check;
mod diff;
mod dump;
mod exercise;
mod extract;
mod generated;
mod inputs;
mod list;
mod mutation;
#[cfg(feature = "opencl")]
mod run;
mod schema;
mod select;
mod size;
mod support;
mod trace;
#[cfg(all(feature = "wgpu", feature = "opencl"))]
mod wgpu;
