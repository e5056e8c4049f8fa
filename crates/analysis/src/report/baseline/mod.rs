//! `list --baseline`: what `diff` needs of a listing, as JSON that suits version control.
//!
//! It is sorted, and has a line for each kernel. It holds no total, offset or position, and nothing that differs
//! between two builds of one source. Lines refer to each other by keys that an edit leaves as they are.

mod migrate;
mod read;
mod record;
mod write;

pub use write::write;

use crate::report::listing::Listing;
use imgtool_base::bail;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_base::view::decode_text;

/// Users commit baselines, so a new layout takes a new number, and the old ones stay readable.
const VERSION: u32 = 2;

/// What tells a baseline from a listing.
#[derive(serde::Deserialize)]
struct Mark {
    baseline: Option<u32>,
}

/// Reads a baseline, or a saved `list --json`, `dump --json` or manifest.
pub fn read_saved(data: &[u8]) -> Result<Listing> {
    let text = decode_text(data);
    let mark: Mark =
        serde_json::from_str(&text).context(ErrorKind::Damaged, "it is not a saved listing or baseline")?;
    let mut listing = match mark.baseline {
        None => Listing::parse(data)?,
        // Version 1 lacks only the last member of each image and of each instance.
        Some(1..=VERSION) => read::listing(&text)?,
        Some(other) => {
            bail!(Unsupported, "it is a baseline of version {other}, and this imgtool reads 1 to {VERSION}")
        }
    };
    // Only a baseline of the current version is sure to include unregistered SPIR-V.
    let lists_unregistered = listing.files.iter().flat_map(|file| &file.images).any(|image| image.unregistered);
    listing.omits_unregistered = mark.baseline != Some(VERSION) && !lists_unregistered;
    migrate::drop_empty_signatures(&mut listing);
    migrate::mark_missing_hashes(&mut listing);
    Ok(listing)
}
