//! The library that `imgtool record` and `imgtool trace` load into a program, to intercept its calls to a driver.
//!
//! When imgtool wants a launch recorded, the layer holds the launch back while imgtool reads its code and memory.
//! `opencl` and `level_zero` intercept one API each, and the other modules serve both. The build script of
//! `imgtool-watch` compiles this crate, and the binary embeds the result.

#![cfg(unix)]
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod call_trace;
mod capture_lock;
mod code;
mod exchange;
mod foreign;
mod freed;
mod handles;
mod heap;
#[cfg(target_os = "linux")]
mod level_zero;
mod opencl;
mod panics;
mod watched;
