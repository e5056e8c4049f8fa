//! The bytes of a launch: global memory, which all share, and the local and private memory of each.

mod global;
mod journal;
mod scratch;

pub(crate) use global::Buffer;
pub(crate) use global::GlobalMemory;
pub(crate) use journal::Effect;
pub(crate) use journal::{Journal, Ledger};
pub(crate) use scratch::{Extent, Scratch};
