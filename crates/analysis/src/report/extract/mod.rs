//! Writing images to a folder, and giving them their properties back when they are read from it.
//!
//! Every file is named and checked before the first is written.

mod files;
mod manifest;
mod naming;
mod output;
mod plan;
mod restore;

pub use super::listing::RawProperties;
pub use files::{Receipt, without_manifest};
pub use manifest::{raw_properties, with_manifest};
pub use naming::{Names, Naming};
pub use output::{Existing, Guard};
pub use restore::{restore, restore_raw_properties};

/// The name of the file that describes the images beside it.
pub const MANIFEST: &str = "manifest.json";

/// What to write of each image.
#[derive(Debug, Clone, Copy, Default)]
pub struct ExtractOptions {
    /// Keep the compression.
    pub stored: bool,
    /// Also write the parts of fatbins, bundles and archives.
    pub unpack: bool,
    pub existing: Existing,
}
