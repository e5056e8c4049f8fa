//! How much an extraction has written.

use super::{ExtractOptions, Receipt};
use crate::report::listing::ImageEntry;
use imgtool_base::prose::{bytes, counted};
use std::fmt;

/// It is displayed as `2 images (14.4 kB), 5 parts`.
#[derive(Default)]
pub struct ExtractTotals {
    pub images: usize,
    /// The size of the images, without their parts.
    size: u64,
    parts: usize,
    /// Undamaged images that were not written.
    pub left_out: usize,
}

impl ExtractTotals {
    pub(super) fn add(&mut self, image: &ImageEntry, options: ExtractOptions) {
        if image.file.is_some() {
            self.images += 1;
            self.size += if options.stored { image.stored_size } else { image.size };
            self.parts += image.parts.iter().filter(|part| part.file.is_some()).count();
            self.parts += usize::from(image.spirv_file.is_some());
        } else if image.damage.is_none() {
            self.left_out += 1;
        }
    }

    pub fn of_receipt(receipt: &Receipt) -> ExtractTotals {
        ExtractTotals {
            images: receipt.written.len(),
            size: receipt.written.iter().map(|image| image.size).sum(),
            parts: receipt.written.iter().map(|image| image.parts.len()).sum(),
            left_out: receipt.left_out,
        }
    }
}

impl fmt::Display for ExtractTotals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", counted(self.images, "image"), bytes(self.size))?;
        if self.parts > 0 {
            write!(f, ", {}", counted(self.parts, "part"))?;
        }
        Ok(())
    }
}
