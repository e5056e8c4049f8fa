//! Reads each image once, for both the rows and the savings.

use super::attribution::{By, row_of_kernel, scale};
use super::zipped::Span;
use crate::report::listing::{ImageAttributes, ImageEntry, KernelEntry, PartEntry};
use imgtool_base::compression::Compression;
use imgtool_base::{Result, View};
use imgtool_images::format::payload::fingerprint::{FingerprintReader, KernelBody};
use imgtool_images::format::payload::{self, Part, read_leaves};
use imgtool_images::model::{File, Format, Image};

/// What `size` has read of an image. As in a listing, whatever would come from damaged code is left empty.
pub(super) struct MeasuredImage<'a> {
    pub file: &'a File,
    pub image: &'a Image,
    /// An entry with only what attribution needs, which is far quicker to make than a listing's.
    pub entry: ImageEntry,
    /// Its parts, or the payload itself if that has none.
    pub leaves: Vec<MeasuredLeaf<'a>>,
}

pub(super) struct MeasuredLeaf<'a> {
    pub format: Format,
    pub arch: Option<String>,
    pub span: Span<'a>,
    /// Its size after decompression.
    pub size: u64,
    /// The code of its kernels, if that was read.
    pub bodies: Vec<KernelBody>,
}

impl<'a> MeasuredImage<'a> {
    /// Reads the kernels' code if the rows of `by` need it, or if the caller `wants_bodies`.
    pub(super) fn new(file: &'a File, image: &'a Image, by: By, wants_bodies: bool) -> Self {
        let (target, archs) = (image.target.clone(), image.archs.clone());
        let attrs = ImageAttributes { target, archs, format: image.format, ..ImageAttributes::default() };
        let entry = ImageEntry { attrs, stored_size: image.stored_size(), size: image.size, ..ImageEntry::default() };
        let mut measured = MeasuredImage { file, image, entry, leaves: Vec::new() };

        if matches!(by, By::Family | By::Kernel) {
            let named = |demangled: &String| KernelEntry { demangled: demangled.clone(), ..KernelEntry::default() };
            measured.entry.kernels = image.named_kernels().map(|(_, demangled)| named(demangled)).collect();
        }
        if !image.format.has_parts() {
            let (arch, span) = (Some(image.archs.join("+")).filter(|arch| !arch.is_empty()), measured.span());
            measured.leaves.push(MeasuredLeaf { format: image.format, arch, span, size: image.size, bodies: vec![] });
        }
        // If all the kernels share one row, the rows do not depend on their code.
        let reads_code = wants_bodies || has_several_rows(&measured.entry.kernels, by);
        if reads_code || image.format.has_parts() {
            let _ = image.open(|payload| {
                measured.read_parts(payload)?;
                if reads_code { measured.read_code(payload) } else { Ok(()) }
            });
        }
        measured
    }

    pub(super) fn span(&self) -> Span<'a> {
        Span::of_image(self.file, self.image)
    }

    fn read_parts(&mut self, payload: View) -> Result<()> {
        let parts = payload::parts(payload)?;
        self.entry.parts = PartEntry::all(self.image, payload)?;
        for (part, &PartEntry { format, size, .. }) in parts.iter().zip(&self.entry.parts) {
            let span = span_of_part(self.file, self.image, part);
            self.leaves.push(MeasuredLeaf { format, arch: part.arch.clone(), span, size, bodies: Vec::new() });
        }
        Ok(())
    }

    fn read_code(&mut self, payload: View) -> Result<()> {
        let names: Vec<&str> = self.image.kernels.iter().map(String::as_str).collect();
        let mut reader = FingerprintReader::new(&names, None);
        let mut measured_leaves = self.leaves.iter_mut();
        read_leaves(payload, |leaf| {
            reader.add(leaf)?;
            if let Some(measured) = measured_leaves.next() {
                measured.bodies = std::mem::take(&mut reader.latest_bodies);
            }
            Ok(())
        })?;
        for (kernel, own_size) in self.entry.kernels.iter_mut().zip(reader.own_sizes()) {
            kernel.own_size = own_size;
        }
        for (kernel, fingerprint) in self.entry.kernels.iter_mut().zip(reader.finish()) {
            kernel.fingerprint.size = fingerprint.size;
        }
        Ok(())
    }
}

/// Where a part is stored. The parts of a compressed image share it in proportion to their sizes.
pub(super) fn span_of_part<'a>(file: &'a File, image: &'a Image, part: &Part) -> Span<'a> {
    let whole = Span::of_image(file, image);
    if image.compression.is_some() {
        return whole.with_bytes(scale(image.stored_size(), part.stored.len(), image.size));
    }
    let is_incompressible = part.packed.is_some_and(|packed| packed.method != Compression::Lz4);
    whole.slice(part.stored.offset.saturating_sub(image.offset), part.stored.len(), is_incompressible)
}

fn has_several_rows(kernels: &[KernelEntry], by: By) -> bool {
    let [first, _, ..] = kernels else { return false };
    let first_row = row_of_kernel(&first.demangled, by);
    kernels[1..].iter().any(|kernel| row_of_kernel(&kernel.demangled, by) != first_row)
}
