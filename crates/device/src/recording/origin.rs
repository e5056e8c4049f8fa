//! What a recording keeps of the image that a module came from, and giving that back to the bare module.

use super::format::Origin;
use imgtool_analysis::report::extract;
use imgtool_images::model::image::Image;
use imgtool_images::model::properties::aspects::Numbering;
use imgtool_images::model::properties::{set, symbol};

/// The sets that have a property for each kernel, of which an image can hold thousands.
const BY_KERNEL: [&str; 4] = [set::ARGUMENT_MASKS, set::KERNEL_NAMES, set::IMPLICIT_LOCAL, set::ASSERTS];

impl Origin {
    pub fn of(file_name: &str, image: &Image, kernel: &str) -> Origin {
        let is_kept = |set: &str, key: &str| !BY_KERNEL.contains(&set) || symbol(key) == kernel;
        Origin {
            file: file_name.to_owned(),
            image: image.index,
            target: image.target.clone(),
            aspects: image.aspects(),
            properties: extract::raw_properties(&image.metadata.properties, is_kept),
        }
    }

    pub(super) fn restore(&self, image: &mut Image) {
        image.metadata.is_restored = true;
        extract::restore_raw_properties(&self.properties, &mut image.metadata.properties);
        image.metadata.properties.numbering = Numbering::of_named(&self.aspects);
    }
}
