//! The library that `imgtool record` has a program load. It follows the program's calls to a driver, and when a launch
//! is wanted, holds the program while imgtool reads what it needs. What that is, imgtool decides.
//!
//! The build script of `imgtool-watch` compiles it, and the binary embeds it.

#![cfg(unix)]
#![allow(unsafe_code)]

mod capture_lock;
mod clear;
mod code;
mod exchange;
mod foreign;
mod freed;
mod handles;
mod interest;
mod journal;
#[cfg(target_os = "linux")]
mod level_zero;
mod opencl;
