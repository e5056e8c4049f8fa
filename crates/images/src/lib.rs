//! Device images, and the readers that find them in host files, containers and packages.
//!
//! [`input`] leads from a path to files, [`mod@format`] from a file's bytes to images, and [`model`] is what they give.

pub mod format;
pub mod input;
pub mod model;
