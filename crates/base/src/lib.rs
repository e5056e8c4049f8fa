//! What every other crate builds on: errors, checked reads, limits, compression, names and the operating system.

pub mod code;
pub mod compression;
pub mod error;
pub mod graph;
pub mod hash;
pub mod limits;
pub mod names;
pub mod prose;
pub mod sys;
pub mod view;
