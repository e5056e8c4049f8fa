//! Watching a real program as it runs.

mod command;
mod layers;
mod loader;
pub mod record;
pub mod trace;
#[path = "layer/wire/mod.rs"]
mod wire;

pub use command::Survivors;
