//! Everything that differs by operating system.

pub mod files;
#[cfg(unix)]
pub mod ipc;
#[cfg(unix)]
pub mod process;
#[cfg(unix)]
pub mod procfs;
#[cfg(unix)]
pub mod signals;
pub mod unnamed;
