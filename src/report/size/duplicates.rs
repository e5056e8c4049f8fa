//! Images that repeat others, byte for byte after decompression.

use super::Size;
use crate::model::image::Image;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::{HashMap, HashSet};

/// The copies of images beyond the first of each.
#[derive(Debug, Default, Serialize)]
pub struct Duplicates {
    pub images: usize,
    #[serde(flatten)]
    pub size: Size,
}

pub fn duplicates<'a>(images: impl Iterator<Item = &'a Image>) -> Duplicates {
    let mut by_size: HashMap<u64, Vec<&Image>> = HashMap::new();
    for image in images {
        by_size.entry(image.size).or_default().push(image);
    }
    // Only images of one size can be copies, so the others are never read.
    by_size.retain(|_, alike| alike.len() > 1);
    let copies: Vec<Size> = by_size.par_iter().flat_map_iter(|(_, alike)| sizes_of_copies(alike)).collect();
    Duplicates { images: copies.len(), size: copies.into_iter().sum() }
}

/// A damaged image is no copy of anything.
fn sizes_of_copies(images: &[&Image]) -> Vec<Size> {
    let mut seen = HashSet::new();
    let mut sizes = Vec::new();
    for image in images {
        let Ok(hash) = image.sha256() else { continue };
        if !seen.insert(hash) {
            sizes.push(Size::of(image));
        }
    }
    sizes
}
