//! The emulated Intel GPU: a Level Zero driver that runs kernels on the reference device, and checks a whole program.
//!
//! `imgtool emulate` preloads this library under the name of Level Zero's loader. docs/reference/emulator.md has the
//! design.
//!
//! `api` has the exported functions, which each lock the one `driver`. A command goes through `streams` to `launch` or
//! `transfer`, and then stays `in_flight` until the program has waited for it. `host` watches the program's own accesses.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod allocations;
mod api;
mod device_globals;
mod driver;
mod handles;
mod host;
mod in_flight;
mod launch;
mod log;
mod modules;
mod order;
mod recording;
mod streams;
mod transfer;
mod virtual_memory;
