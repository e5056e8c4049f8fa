//! The code of an image in a listing.

use imgtool_images::format::payload;
use imgtool_images::model::image::Image;
use imgtool_spirv::Audience;
use serde::{Serialize, Serializer};

/// An image's SPIR-V assembly or PTX. It is made as it is written, and never held whole.
#[derive(Debug)]
pub struct CodeText(pub(super) Box<Image>);

impl CodeText {
    /// Calls `write` with one or more whole lines at a time.
    pub fn write(&self, write: &mut dyn FnMut(&str)) {
        // The payload was checked when the entry was made.
        let _ = self.0.open(|payload| payload::write_text(payload, Audience::People, write));
    }
}

impl std::fmt::Display for CodeText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut outcome = Ok(());
        self.write(&mut |lines| {
            if outcome.is_ok() {
                outcome = f.write_str(lines);
            }
        });
        outcome
    }
}

impl Serialize for CodeText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
