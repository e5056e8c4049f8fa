//! The JSON of `list`, `dump` and the manifest of `extract`. Users store it, so keys are only added.

mod code;
mod entry;
mod read;

pub use code::Code;
pub use entry::{FileEntry, ImageEntry, KernelEntry, PartEntry};
pub use read::Detail;

use super::split;
use crate::bail;
use crate::base::error::{Context, ErrorKind, Result};
use crate::base::view::decode_text;
use crate::input::scan::{Problem, Progress, Scan};
use crate::model::image::Image;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub const SCHEMA: u32 = 1;

/// Everything that is known about some files, as plain data.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub schema: u32,
    pub files: Vec<FileEntry>,
    #[serde(default)]
    pub errors: Vec<Problem>,
}

impl Listing {
    /// Reads a saved `list --json`, `dump --json` or manifest.
    pub fn parse(data: &[u8]) -> Result<Listing> {
        let parsed = serde_json::from_str(&decode_text(data));
        let listing: Listing = parsed.context(ErrorKind::Damaged, "it is not a saved listing or manifest")?;
        if listing.schema != SCHEMA {
            bail!(Unsupported, "it has schema {}, and this imgtool reads {SCHEMA}", listing.schema);
        }
        Ok(listing)
    }

    pub fn new(scan: &Scan, detail: Detail, progress: &dyn Progress) -> Listing {
        Listing::with(scan, progress, |_, image| ImageEntry::new(image, detail, |_, _| Ok(())))
    }

    /// Builds each image's entry with `entry`, in parallel. Damage that this uncovers is added to the errors.
    pub fn with(
        scan: &Scan,
        progress: &dyn Progress,
        entry: impl Fn(usize, &Image) -> (ImageEntry, Result<()>) + Sync,
    ) -> Listing {
        let images: Vec<&Image> = scan.images().map(|(_, image)| image).collect();
        progress.expect(images.iter().map(|image| image.size).sum());
        let build = |(number, image): (usize, &&Image)| {
            let built = entry(number, image);
            progress.advance(image.size);
            built
        };
        let mut built = images.par_iter().enumerate().map(build).collect::<Vec<_>>().into_iter();

        let mut listing = Listing { schema: SCHEMA, files: Vec::new(), errors: scan.errors.clone() };
        for file in &scan.files {
            let mut entries = Vec::with_capacity(file.images.len());
            for (image, (mut entry, outcome)) in file.images.iter().zip(&mut built) {
                if let (Err(error), None) = (outcome, &image.damage) {
                    listing.errors.push(Problem::new(&file.path, Some(image.index), &error));
                    entry.damage = Some(error.to_string());
                }
                entries.push(entry);
            }
            listing.files.push(FileEntry {
                path: file.path.clone(),
                container: file.container.to_owned(),
                size: file.size,
                note: file.note.clone(),
                syclbin: file.syclbin.clone(),
                splits: split::of(file),
                images: entries,
            });
        }
        listing
    }
}
