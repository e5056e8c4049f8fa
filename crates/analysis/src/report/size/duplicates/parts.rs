//! The equal parts of one archive, fatbin or bundle.

use super::{DuplicateCause, Repeat, equal_pairs};
use crate::report::size::Size;
use crate::report::size::attribution::scale;
use crate::report::size::compression::WINDOW;
use imgtool_images::format::payload::{self, Part};
use imgtool_images::model::image::Image;

/// A damaged image has none.
pub(super) fn repeats(image: &Image) -> Vec<Repeat> {
    if !image.format.has_parts() {
        return Vec::new();
    }
    image.open(|payload| Ok(repeats_among(&payload::parts(payload)?, image))).unwrap_or_default()
}

fn repeats_among(parts: &[Part], image: &Image) -> Vec<Repeat> {
    let contents: Vec<&[u8]> = parts.iter().map(|part| part.stored.bytes).collect();
    let mut repeats = Vec::new();
    for (first, copy) in equal_pairs(&contents) {
        let (first, copy) = (&parts[first], &parts[copy]);
        let size = Size { stored_size: stored_size(copy, first, image), size: copy.stored.len() };
        repeats.push(Repeat { cause: DuplicateCause::of_parts(first, copy), size });
    }
    repeats
}

/// What a copy takes of the file. In a compressed image that is next to nothing, if the compressor could see both.
fn stored_size(copy: &Part, first: &Part, image: &Image) -> u64 {
    if image.compression.is_some() && copy.stored.offset.abs_diff(first.stored.offset) <= WINDOW {
        return 0;
    }
    scale(image.stored_size(), copy.stored.len(), image.size)
}
