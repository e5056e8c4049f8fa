//! Writes images to a folder, and restores their properties when they are read back from it.
//!
//! Every file is named and checked before the first is written.

mod manifest;
mod naming;
mod output;
mod plan;
mod restore;
mod totals;
mod without_manifest;

pub use super::listing::RawProperties;
pub use manifest::{raw_properties, with_manifest};
pub use naming::{Names, Naming};
pub use output::{Existing, Guard};
pub use plan::{ExtractOptions, MANIFEST};
pub(crate) use restore::restore_attributes;
pub use restore::{restore, restore_raw_properties};
pub use totals::ExtractTotals;
pub use without_manifest::{Receipt, without_manifest};
