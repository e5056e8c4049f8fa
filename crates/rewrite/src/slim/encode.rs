//! Makes the payload that an image has after `slim`, and compresses it where that is allowed.

use super::SlimOptions;
use super::keep::Kept;
use super::report::Requirement;
use crate::payload::compress::{CUDA_LEVEL, Packing};
use crate::payload::fatbin::{self, Entry};
use crate::payload::{self, Payload, archive, bundle};
use bytes::Bytes;
use imgtool_analysis::report::size::SYCL_THRESHOLD;
use imgtool_analysis::runtime::device::CudaVersion;
use imgtool_base::{Result, View};
use imgtool_images::format::payload::{Part, PayloadSummary};
use imgtool_images::model::{CodePart, File, Format, Image, Offload, Target};
use rayon::prelude::*;

/// A new payload.
#[derive(Clone)]
pub(super) struct Encoded {
    pub payload: Payload,
    pub plain_size: u64,
    pub is_compressed: bool,
    /// What it needs that the old one did not.
    pub requirement: Option<Requirement>,
}

/// How the images of one file may be compressed.
pub(super) struct Encoder {
    is_forced: bool,
    /// For each model, how to compress a whole image, and what that newly requires.
    sycl: Option<(Packing, Option<Requirement>)>,
    hip: Option<(Packing, Option<Requirement>)>,
}

impl Encoder {
    /// A runtime that loads a file with one compressed image can read any number.
    pub(super) fn new(file: &File, options: &SlimOptions) -> Encoder {
        let is_too_old = |offload| file.runtime_without_compression(offload).is_some();
        let choose = |offload, packing, requirement| {
            let in_use = file.images.iter().filter(|image| image.offload == offload).find_map(Packing::of);
            let forced = (options.compresses && !is_too_old(offload)).then_some((packing, Some(requirement)));
            in_use.map(|packing| (packing, None)).or(forced)
        };
        Encoder {
            is_forced: options.compresses,
            sycl: choose(Offload::Sycl, Packing::Frame, Requirement::SyclZstd),
            hip: choose(Offload::Hip, Packing::NEW_BUNDLE, Requirement::HipCompression),
        }
    }

    /// How to compress an image that is not compressed yet.
    fn new_packing(&self, image: &Image) -> Option<(Packing, Option<Requirement>)> {
        // The HIP adapter looks for its architecture in the stored bytes, and other targets may not be code at all.
        let is_read_by_driver =
            matches!(image.target(), Target::Spir64 | Target::Spir64Gen | Target::Spir64X86_64 | Target::Nvptx64);
        match image.offload {
            _ if image.size < SYCL_THRESHOLD || image.compression.is_some() || image.contents.removed.is_some() => None,
            Offload::Sycl if is_read_by_driver && image.metadata.record.is_some() => {
                self.sycl.filter(|(packing, _)| *packing == Packing::Frame)
            }
            Offload::Hip if image.format == Format::Bundle => self.hip,
            _ => None,
        }
    }

    /// `plain` is the image after decompression, with its `parts`. Returns `None` if nothing makes it smaller.
    pub(super) fn encode(&self, image: &Image, plain: &Bytes, parts: &[Part], kept: &Kept) -> Result<Option<Encoded>> {
        let (payload, mut requirement) = match kept {
            Kept::Nothing => (payload::stub(image), None),
            _ if image.offload == Offload::Cuda && image.format == Format::Fatbin => {
                self.fat_binary(image, plain, parts, kept)?
            }
            Kept::All if self.new_packing(image).is_none() => return Ok(None),
            Kept::All => (Payload::of(plain.clone()), None),
            Kept::Parts(stays) => (with_parts(image.format, plain, parts, stays)?, None),
        };
        let mut encoded = Encoded { plain_size: payload.len(), payload, is_compressed: false, requirement: None };
        let packing = Packing::of(image).map(|packing| (packing, None)).or_else(|| self.new_packing(image));
        if let Some((packing, newly_required)) = packing.filter(|_| *kept != Kept::Nothing) {
            let packed = packing.apply(&encoded.payload)?;
            if packed.len() < encoded.plain_size || image.compression.is_some() {
                (encoded.payload, encoded.is_compressed, requirement) = (packed, true, newly_required);
            }
        }
        encoded.requirement = requirement;
        Ok(Some(encoded).filter(|encoded| encoded.payload.len() < image.stored().len() as u64))
    }

    /// CUDA compresses each entry by itself.
    fn fat_binary(
        &self,
        image: &Image,
        plain: &Bytes,
        parts: &[Part],
        kept: &Kept,
    ) -> Result<(Payload, Option<Requirement>)> {
        let stays = |&position: &usize| !matches!(kept, Kept::Parts(stays) if !stays[position]);
        let may_change = parts.iter().all(fatbin::is_known_kind);
        let entry_of = |position: usize| {
            let part = &parts[position];
            let is_wanted = may_change && fatbin::is_compressible(part) && (self.is_forced || part.packed.is_none());
            let is_safe = is_wanted && always_reads_zstd(part, &image.contents.parts.all[position])?;
            let compressed =
                if is_safe || (is_wanted && self.is_forced) { Entry::compressed(part, CUDA_LEVEL)? } else { None };
            let requirement = (compressed.is_some() && !is_safe).then_some(Requirement::CudaZstd);
            Ok((compressed.unwrap_or_else(|| Entry::copy(plain, part)), requirement))
        };
        let encoded: Vec<_> = (0..parts.len()).into_par_iter().filter(stays).map(entry_of).collect::<Result<_>>()?;
        let requirement = encoded.iter().find_map(|(_, requirement)| *requirement);
        let entries = encoded.into_iter().map(|(entry, _)| entry).collect();
        Ok((fatbin::with_entries(View::new(plain), entries)?, requirement))
    }
}

/// The header of a cubin's entry does not have the version of its toolkit, so the code is read.
fn always_reads_zstd(part: &Part, outline: &CodePart) -> Result<bool> {
    let version = part.open(PayloadSummary::of)?.version;
    Ok(CudaVersion::always_reads_zstd(&CodePart { version, compression: None, ..outline.clone() }))
}

fn with_parts(format: Format, plain: &Bytes, parts: &[Part], stays: &[bool]) -> Result<Payload> {
    let those = |wanted: bool| -> Vec<&Part> {
        parts.iter().zip(stays).filter(|&(_, &stays)| stays == wanted).map(|(part, _)| part).collect()
    };
    match format {
        Format::Fatbin => fatbin::with_entries(
            View::new(plain),
            those(true).into_iter().map(|part| Entry::copy(plain, part)).collect(),
        ),
        Format::Bundle => bundle::without(plain, &those(false)),
        _ => Ok(archive::of_members(plain, &those(true))),
    }
}
