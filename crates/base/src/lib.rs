//! What every other crate builds on: errors, checked reads, limits, compression, names and the operating system.

pub mod code;
pub mod compression;
mod error;
pub mod graph;
pub mod hash;
pub mod limits;
pub mod names;
pub mod parallel;
pub mod prose;
pub mod sys;
mod view;

pub use error::{Context, Error, ErrorKind, LINE_BREAK, Result};
pub use view::{Signedness, View, decode_text, little_endian, skip_padding, text, until_nul};
