//! The library that `imgtool record` and `imgtool trace` load into a program, to intercept its calls to a driver.
//!
//! When a launch is wanted, the layer holds it back while imgtool reads the code and the memory that it needs.
//! The build script of `imgtool-watch` compiles this crate, and the binary embeds the result.

#![cfg(unix)]
#![allow(unsafe_code)]

mod capture_lock;
mod code;
mod exchange;
mod foreign;
mod freed;
mod handles;
#[cfg(target_os = "linux")]
mod level_zero;
mod opencl;
mod panics;
mod watched;
