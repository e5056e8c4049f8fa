//! What a driver finds when it opens an image. Each image is read once, for all kernels and devices.

use super::{Ref, Registry};
use imgtool_base::error::Result;
use imgtool_base::view::View;
use imgtool_images::format::payload;
use imgtool_images::model::arch::Arch;
use imgtool_images::model::format::Format;
use imgtool_images::model::image::Image;
use imgtool_spirv::demands::{self, Demands};
use std::sync::Arc;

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
    pub(super) fn of(registry: &Registry, at: Ref) -> Arc<Inside> {
        registry.memos.insides.get(at.key(), || {
            let mut inside = Inside::default();
            inside.is_damaged = at.image.open(|payload| inside.read(at.image, payload)).is_err();
            Arc::new(inside)
        })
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
