//! Watching a real program as it runs.

#![cfg(unix)]

mod command;
mod layers;
mod loader;
pub mod record;
pub mod trace;

pub use command::Survivors;
