//! How much `extract` wrote.

use imgtool_analysis::report::extract::{ExtractOptions, Receipt};
use imgtool_analysis::report::listing::Listing;
use imgtool_base::prose::{bytes, counted};
use std::fmt;

/// Reads as `2 images (14.4 kB), 5 parts`.
#[derive(Default)]
pub(super) struct Tally {
    pub images: usize,
    /// The size of the images, without their parts.
    size: u64,
    parts: usize,
    /// Undamaged images that were not written.
    pub left_out: usize,
}

impl Tally {
    pub(super) fn of_manifest(manifest: &Listing, options: ExtractOptions) -> Tally {
        let mut tally = Tally::default();
        for image in manifest.files.iter().flat_map(|file| &file.images) {
            if image.file.is_some() {
                tally.images += 1;
                tally.size += if options.stored { image.stored_size } else { image.size };
                tally.parts += image.parts.iter().filter(|part| part.file.is_some()).count();
            } else if image.damage.is_none() {
                tally.left_out += 1;
            }
        }
        tally
    }

    pub(super) fn of_receipt(receipt: &Receipt) -> Tally {
        Tally {
            images: receipt.written.len(),
            size: receipt.written.iter().map(|image| image.size).sum(),
            parts: receipt.written.iter().map(|image| image.parts.len()).sum(),
            left_out: receipt.left_out,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", counted(self.images, "image"), bytes(self.size))?;
        if self.parts > 0 {
            write!(f, ", {}", counted(self.parts, "part"))?;
        }
        Ok(())
    }
}
