//! Arguments that several commands share.
//!
//! The structs here are flattened into a command's own, whose doc comment clap prefers to theirs.

mod allowing;
mod choosing;
mod filters;
mod paths;
mod values;
#[cfg(unix)]
mod watched;

pub use allowing::Allowances;
pub use choosing::{DeviceFlags, Selection};
pub use filters::{Filters, Wanted};
pub use paths::{Paths, Unregistered, restore_extracted, verify};
pub use values::{one_of, seconds};
#[cfg(unix)]
pub use watched::{Watched, shell_status};
