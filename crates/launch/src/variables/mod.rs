//! `--spec` and `--set`: specialization constants and device globals.

mod assignment;

pub use assignment::Assignment;

use assignment::Known;
use bytes::Bytes;
use imgtool_base::error::Result;
use imgtool_device::plan::Global;
use imgtool_images::model::format::Format;
use imgtool_images::model::image::Image;
use imgtool_images::model::properties::{SpecConstant, set};
use imgtool_images::model::target::Target;
use std::collections::HashSet;

/// Specialization constants in both of their forms.
pub(crate) struct Constants {
    /// For SPIR-V: the scalars that were set, by id.
    pub native: Vec<(u32, Bytes)>,
    /// For machine code: the buffer of all values, which is needed even for the defaults.
    pub emulated: Vec<u8>,
}

impl Constants {
    pub(crate) fn defaults(image: &Image) -> Constants {
        Constants { native: Vec::new(), emulated: image.metadata.properties.spec_defaults().to_vec() }
    }

    /// Gives one of the image's constants a value, which has the size of its default.
    pub(crate) fn set(&mut self, image: &Image, constant: &SpecConstant, bytes: &[u8]) {
        for scalar in &constant.scalars {
            // Damaged properties can give a scalar that is empty, or outside its constant.
            let Some(value) = bytes.get(scalar.bytes.clone()).filter(|value| !value.is_empty()) else { continue };
            self.emulated[constant.start..][scalar.bytes.clone()].copy_from_slice(value);
            if image.format == Format::Spirv {
                self.native.push((scalar.id, Bytes::copy_from_slice(value)));
            }
        }
    }
}

/// The specialization constants of each image, after the user's assignments. Several may have one, under their own ids.
pub(crate) fn constants(images: &[&Image], assignments: &[Assignment]) -> Result<Vec<Constants>> {
    let declared: Vec<_> = images.iter().map(|image| image.metadata.properties.spec_constants()).collect();
    let mut keys = HashSet::new();
    let mut known = Vec::new();
    for constant in declared.iter().flatten() {
        let is_new = keys.insert(constant.key);
        if is_new {
            known.push(Known { key: constant.key, name: constant.name() });
        }
    }
    let mut all: Vec<Constants> = images.iter().map(|image| Constants::defaults(image)).collect();
    for assignment in assignments {
        let key = known[assignment.find("specialization constant", &known)?].key;
        for ((constants, image), declared) in all.iter_mut().zip(images).zip(&declared) {
            if let Some(constant) = declared.iter().find(|constant| constant.key == key) {
                constants.set(image, constant, &assignment.bytes(constant.default.len(), constant.default)?);
            }
        }
    }
    Ok(all)
}

/// The device globals of a program.
pub(crate) struct Globals {
    /// The variables as the driver needs them.
    pub variables: Vec<Global>,
    /// The name that each variable has in the source.
    pub names: Vec<String>,
}

/// The device globals of all `images`, each once, after the user's assignments.
pub(crate) fn globals(images: &[&Image], assignments: &[Assignment]) -> Result<Globals> {
    let mut keys = HashSet::new();
    let mut known = Vec::new();
    let mut variables = Vec::new();
    for image in images {
        for global in image.metadata.properties.device_globals() {
            let is_new = keys.insert(global.key);
            if is_new {
                known.push(Known { key: global.key, name: global.name() });
                variables.push(Global {
                    symbol: driver_symbol(image, global.key),
                    size: global.size as usize,
                    is_pointer: !global.has_image_scope,
                    value: None,
                    is_recorded: false,
                });
            }
        }
    }
    for assignment in assignments {
        let variable = &mut variables[assignment.find("device global", &known)?];
        variable.value = Some(assignment.bytes(variable.size, &[])?.into());
    }
    Ok(Globals { variables, names: known.into_iter().map(|known| known.name).collect() })
}

/// OpenCL knows a variable by its unique id, which is its key, and CUDA by its symbol.
fn driver_symbol(image: &Image, key: &str) -> String {
    let properties = &image.metadata.properties;
    if image.target() == Target::Nvptx64
        && let Some(symbol) = properties.of_symbol(set::PROGRAM_METADATA, &format!("{key}@global_id_mapping"))
    {
        return symbol.text().into_owned();
    }
    key.to_owned()
}
