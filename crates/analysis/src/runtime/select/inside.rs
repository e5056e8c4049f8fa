//! What a driver finds when it opens an image. Each image is read once, for all kernels and devices.

use imgtool_base::error::Result;
use imgtool_base::hash::Hash;
use imgtool_base::view::View;
use imgtool_images::format::payload;
use imgtool_images::format::payload::bitcode;
use imgtool_images::format::payload::fingerprint::{Fingerprint, fingerprints};
use imgtool_images::model::arch::Arch;
use imgtool_images::model::format::Format;
use imgtool_images::model::image::Image;
use imgtool_spirv::demands;
use imgtool_spirv::demands::Demands;
use std::collections::BTreeMap;

/// The code in one image.
#[derive(Default)]
pub(super) struct Inside {
    /// The format of each leaf that is for one architecture.
    pub leaves: Vec<(Format, Arch)>,
    /// Of the SPIR-V that a driver can build from, if there is any.
    pub spirv: Option<Demands>,
    pub is_damaged: bool,
}

impl Inside {
    pub(super) fn of(image: &Image) -> Inside {
        let mut inside = Inside::default();
        inside.is_damaged = image.open(|payload| inside.read(image, payload)).is_err();
        inside
    }

    fn read(&mut self, image: &Image, payload: View) -> Result<()> {
        payload::leaves(payload, &mut |format, label, leaf| {
            if let Some(arch) = label.or(image.archs.first().map(String::as_str)) {
                self.leaves.push((format, Arch::verbatim(arch)));
            }
            // In an archive the driver opens no member for another GPU, so only `generic_ir` counts.
            if label.is_none()
                && self.spirv.is_none()
                && let Some(module) = payload::embedded_spirv(format, leaf)?
            {
                self.spirv = Some(demands::read(module)?);
            }
            Ok(())
        })
    }
}

/// Identifies a kernel's code, so that two images with a kernel of one name can be compared.
#[derive(PartialEq, Eq)]
pub(crate) enum CodeHash {
    /// Bitcode has one fingerprint for the whole image, so its kernels are compared by their outlines.
    Outline(Option<Hash>),
    /// The hashes of a fingerprint, by architecture.
    Fingerprint(BTreeMap<String, String>),
}

impl CodeHash {
    /// One for each of `kernels`, or none at all if the image is damaged.
    pub(crate) fn of_each(image: &Image, kernels: &[&str]) -> Vec<CodeHash> {
        image.open(|payload| CodeHash::read(image.format, payload, kernels)).unwrap_or_default()
    }

    fn read(format: Format, payload: View, kernels: &[&str]) -> Result<Vec<CodeHash>> {
        if format == Format::Bitcode {
            let outlines = bitcode::outlines(payload)?;
            return Ok(kernels.iter().map(|kernel| CodeHash::Outline(outlines.get(*kernel).copied())).collect());
        }
        let mut hashes = Vec::new();
        for Fingerprint { ir, binary, .. } in fingerprints(payload, kernels, None)? {
            // Machine code can change when another kernel does, so it counts only where there is no IR.
            hashes.push(CodeHash::Fingerprint(if ir.is_empty() { binary } else { ir }));
        }
        Ok(hashes)
    }
}
