//! An image's entry with only what attributing its bytes needs, which is far quicker to make than a listing.

use super::By;
use super::attribution::row_of_kernel;
use crate::report::listing::{ImageEntry, KernelEntry, PartEntry};
use imgtool_base::error::Result;
use imgtool_base::view::View;
use imgtool_images::format::payload::fingerprint::FingerprintReader;
use imgtool_images::format::payload::read_leaves;
use imgtool_images::model::image::Image;

/// As in a listing, damaged code leaves out what it would have told.
pub(super) fn entry(image: &Image, by: By) -> ImageEntry {
    let mut entry = ImageEntry {
        target: image.target.clone(),
        archs: image.archs.clone(),
        format: image.format,
        stored_size: image.stored_size(),
        size: image.size,
        ..ImageEntry::default()
    };
    if image.format.has_parts() && !matches!(by, By::File | By::Target) {
        entry.parts = image.open(PartEntry::all).unwrap_or_default();
    }
    if matches!(by, By::Family | By::Kernel) {
        let named = |demangled: &String| KernelEntry { demangled: demangled.clone(), ..KernelEntry::default() };
        entry.kernels = image.named_kernels().map(|(_, demangled)| named(demangled)).collect();
        // Where one row gets it all, the code need not be read.
        if has_several_rows(&entry.kernels, by) {
            let _ = image.open(|payload| weigh_kernels(image, payload, &mut entry.kernels));
        }
    }
    entry
}

fn has_several_rows(kernels: &[KernelEntry], by: By) -> bool {
    let [first, others @ ..] = kernels else { return false };
    if others.is_empty() {
        return false;
    }
    let first_row = row_of_kernel(&first.demangled, by);
    others.iter().any(|kernel| row_of_kernel(&kernel.demangled, by) != first_row)
}

fn weigh_kernels(image: &Image, payload: View, kernels: &mut [KernelEntry]) -> Result<()> {
    let names: Vec<&str> = image.kernels.iter().map(String::as_str).collect();
    let mut reader = FingerprintReader::new(&names, None);
    read_leaves(payload, |leaf| reader.add(leaf).map(drop))?;
    for (kernel, own_size) in kernels.iter_mut().zip(reader.own_sizes()) {
        kernel.own_size = own_size;
    }
    for (kernel, fingerprint) in kernels.iter_mut().zip(reader.finish()) {
        kernel.fingerprint = fingerprint;
    }
    Ok(())
}
