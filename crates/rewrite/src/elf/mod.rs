//! Gives the images of a linked ELF file new payloads, while its code and data keep their addresses.
//!
//! 1. `sites` finds the pointers to each image. An image that anything else may refer to stays where it is.
//! 2. `packing` puts the new payloads into the space that the old ones free, and what does not fit after the file.
//! 3. `layout` cuts the free pages out of the file by splitting their segments, and `header_room` makes room for the
//!    program headers that this takes.
//! 4. `draft` writes the result, and `verify` compares it with the input.

mod code_references;
mod draft;
mod file;
mod header_room;
mod layout;
mod packing;
mod pointers;
mod sites;
mod verify;

pub(crate) use file::ElfFile;
pub(crate) use sites::{Obstacle, Site, sites};

use crate::payload::Payload;
use bytes::Bytes;
use draft::Draft;
use imgtool_base::{Error, Result, bail};
use imgtool_images::format::container::{self, FileKind, ScanDepth};
use imgtool_images::format::host::HostKind;
use imgtool_images::model::File;
use packing::Place;
use std::io::{self, Write};
use std::ops::Range;

/// The values of the format in a SYCL image's record. The runtime identifies any other payload by its first bytes.
pub(crate) mod record_format {
    pub(crate) const UNSPECIFIED: u8 = 0;
    pub(crate) const COMPRESSED: u8 = 4;
}

/// What one image becomes.
pub(crate) struct Replacement<'s> {
    pub site: &'s Site,
    pub payload: Payload,
    /// Its size after decompression.
    pub plain_size: u64,
    /// The new [`record_format`], if it changes.
    pub format: Option<u8>,
    /// Whether its record is to list no kernels, so that the runtime passes over it.
    pub hides_kernels: bool,
    /// Whether it may be stored once with other images that are equal.
    pub may_share_bytes: bool,
}

/// A new file that is ready to be written.
pub(crate) struct Rewrite {
    old: ElfFile,
    draft: Draft,
    /// Where the replaced payloads were, in ascending order.
    freed: Vec<Range<u64>>,
    /// The index of each replaced image, and the addresses of the pointers to its start.
    anchors: Vec<(usize, Vec<u64>)>,
    /// Whether it stores images once that the old file has more often.
    pub joins_duplicates: bool,
}

/// Reads a file's images, as far as a writer needs. Any damage is an error.
pub(crate) fn read_images(path: &str, data: &Bytes) -> Result<File> {
    let (file, errors) =
        container::read(FileKind::Host(HostKind::Elf), path.to_owned(), data.clone(), ScanDepth::Headers);
    match first_damage(&file, errors) {
        Some(damage) => Err(damage),
        None => Ok(file),
    }
}

pub(crate) fn first_damage(file: &File, errors: Vec<Error>) -> Option<Error> {
    let mut of_images = file
        .images
        .iter()
        .filter_map(|image| Some(image.damage.clone()?.within(format_args!("image {}", image.index))));
    errors.into_iter().next().or_else(|| of_images.next())
}

impl Rewrite {
    /// Images that are not among `replacements` stay where they are.
    pub(crate) fn new(old: ElfFile, replacements: &[Replacement]) -> Result<Rewrite> {
        let packing = packing::pack(&old, replacements);
        let draft = layout::lay_out(&old, replacements, &packing)?;
        let mut anchors = Vec::new();
        for Replacement { site, .. } in replacements {
            anchors.push((site.index, site.starts.iter().map(|pointer| pointer.address).collect()));
        }
        let joins_duplicates = packing.places.iter().zip(replacements).any(|(place, replacement)| {
            matches!(*place, Place::Shared(original) if replacements[original].site.range != replacement.site.range)
        });
        Ok(Rewrite { old, draft, freed: packing.freed, anchors, joins_duplicates })
    }

    pub(crate) fn write(&self, out: impl Write) -> io::Result<()> {
        self.draft.write(&self.old.data, out)
    }

    /// Requires that the written bytes are sound, and have the same host code and data. Returns the new file's images,
    /// and for each old one, the index of the image that its pointers now lead to.
    pub(crate) fn verify(&self, old: &File, written: Bytes) -> Result<(File, Vec<usize>)> {
        let new_elf = ElfFile::parse(written.clone())?;
        verify::same_host(&self.old, &new_elf, &self.freed, &self.draft)?;
        let new = read_images(&old.path, &written)?;
        let successors = verify::successors(&self.old, old, &new_elf, &new, &self.anchors)?;
        for (image, &successor) in old.images.iter().zip(&successors) {
            let (before, after) = (&image.metadata, &new.images[successor].metadata);
            if before.properties != after.properties || before.compile_options != after.compile_options {
                bail!(Damaged, "image {} has other properties", image.index);
            }
        }
        Ok((new, successors))
    }
}
