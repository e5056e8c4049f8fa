//! Migrations for listings that an earlier release saved.

use crate::report::listing::Listing;
use imgtool_base::hash::Hash;
use imgtool_images::format::payload::fingerprint::{MISSING, in_hex};
use imgtool_images::model::format::Format;

/// Releases before image fingerprints failed to read large parameters from a cubin, and saved an empty signature.
pub(crate) fn drop_empty_signatures(listing: &mut Listing) {
    let images = listing.files.iter_mut().flat_map(|file| &mut file.images);
    for kernel in images.filter(|image| image.fingerprint.is_none()).flat_map(|image| &mut image.kernels) {
        let has_arguments = kernel.resources.iter().any(|resources| resources.argument_bytes > Some(0));
        kernel.signature.take_if(|signature| has_arguments && signature == "()");
    }
}

/// Releases before image fingerprints mistook the IR of an `ocloc` archive for machine code of its first architecture.
/// For that one they saved the hash of no bytes.
pub(crate) fn mark_missing_hashes(listing: &mut Listing) {
    let of_no_bytes = in_hex(Hash::of_bytes(&[]));
    let images = listing.files.iter_mut().flat_map(|file| &mut file.images);
    for image in images.filter(|image| image.format == Format::Archive && image.fingerprint.is_none()) {
        for hash in image.kernels.iter_mut().flat_map(|kernel| kernel.fingerprint.binary.values_mut()) {
            if *hash == of_no_bytes {
                *hash = MISSING.to_owned();
            }
        }
        // A function has no machine code of its own there.
        for function in &mut image.functions {
            function.fingerprint.binary.retain(|_, hash| *hash != of_no_bytes);
        }
    }
}
