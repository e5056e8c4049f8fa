//! The bytes of a launch: global memory, which all share, and the local and private memory of each.

mod global;
mod journal;
mod scratch;

pub use global::{Buffer, GlobalMemory};
pub use journal::{Effect, Journal, Ledger};
pub use scratch::{Extent, Scratch};
