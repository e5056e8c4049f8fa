//! Files, images, targets and properties, as plain data.

pub mod arch;
pub mod assert_record;
pub mod file;
pub mod format;
pub mod image;
pub mod properties;
pub mod resources;
pub mod signature;
pub mod target;

/// The version of all JSON that imgtool writes, and reads back.
pub const SCHEMA: u32 = 1;
