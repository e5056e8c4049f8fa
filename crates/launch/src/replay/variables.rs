//! Replaying specialization constants and device globals. For another build, they are matched by their names in the
//! source.

use super::arguments::recorded_interface;
use crate::variables::{Constants, Globals};
use bytes::Bytes;
use imgtool_base::{Result, bail};
use imgtool_device::recording::Recording;
use imgtool_device::recording::format::{self, MemoryKind, RecordedArgument};
use imgtool_device::relocate::POINTER;
use imgtool_device::{Global, Plan};
use imgtool_images::model::properties::SpecConstant;
use imgtool_images::model::{Format, Image, Target};
use std::collections::HashMap;

/// The constants that the program had set, by their ids. The images are in the order of the recording's modules.
pub(crate) fn constants_as_recorded(recording: &Recording, images: &[&Image]) -> Vec<Constants> {
    let mut all: Vec<Constants> = images.iter().map(|image| Constants::defaults(image)).collect();
    for (constants, module) in all.iter_mut().zip(&recording.launch.modules) {
        constants.native = module.constants.iter().map(|set| (set.id, Bytes::copy_from_slice(&set.value))).collect();
    }
    all
}

/// Whether a constant was set in code whose properties were not found.
pub(crate) fn has_nameless_constants(recording: &Recording) -> bool {
    recording.launch.modules.iter().any(|module| module.origin.is_none() && !module.constants.is_empty())
}

/// The constants of another build's images, with the values that the program had set.
pub(crate) fn remap_constants(recording: &Recording, images: &[&Image]) -> Result<Vec<Constants>> {
    if has_nameless_constants(recording) {
        if images[0].format != Format::Spirv {
            bail!(Unsupported, "the recorded constants have no names, so only SPIR-V can be given them");
        }
        return Ok(constants_as_recorded(recording, images));
    }
    let values = non_default_constants(recording)?;
    images.iter().map(|image| with_values(image, &values)).collect()
}

fn with_values(image: &Image, values: &HashMap<String, Vec<u8>>) -> Result<Constants> {
    let mut constants = Constants::defaults(image);
    for constant in image.metadata.properties.spec_constants() {
        let name = constant.name();
        let Some(value) = values.get(&name) else { continue };
        if value.len() != constant.default.len() {
            let (size, recorded) = (constant.default.len(), value.len());
            bail!(Usage, "the constant {name} has {size} bytes, and {recorded} in the recording; record this build");
        }
        constants.set(image, &constant, value);
    }
    Ok(constants)
}

/// The recorded constants that differ from their defaults. The others are left alone, since an edit may have changed a
/// default.
pub(crate) fn non_default_constants(recording: &Recording) -> Result<HashMap<String, Vec<u8>>> {
    let mut values = HashMap::new();
    for (number, ((_, image), module)) in recording.modules.images().zip(&recording.launch.modules).enumerate() {
        let declared = image.metadata.properties.spec_constants();
        let emulated = if number == 0 && !declared.is_empty() { emulated_buffer(recording)? } else { None };
        let native: HashMap<u32, &[u8]> = module.constants.iter().map(|set| (set.id, &set.value[..])).collect();
        for constant in &declared {
            let value = match emulated
                .as_ref()
                .and_then(|buffer| buffer.get(constant.start..)?.get(..constant.default.len()))
            {
                Some(value) => value.to_vec(),
                None => with_native(constant, &native),
            };
            if value != constant.default {
                values.insert(constant.name(), value);
            }
        }
    }
    Ok(values)
}

/// The recorded buffer of specialization constants. Machine code gets it through the `kernel_handler`, its last
/// parameter.
fn emulated_buffer(recording: &Recording) -> Result<Option<Bytes>> {
    let (interface, image) = recorded_interface(recording)?;
    let handler = interface.without_handler().and_then(|rest| recording.launch.arguments.get(rest.params.len()));
    let Some(RecordedArgument::Pointer(address)) = handler else { return Ok(None) };
    let allocation = &recording.launch.allocations[recording.target(address).allocation];
    // Level Zero has no buffer objects, so there the runtime uses an ordinary allocation.
    let is_constants_buffer = image.format != Format::Spirv
        && (allocation.kind == MemoryKind::Buffer || image.target() == Target::Spir64Gen)
        && allocation.contents.size == image.metadata.properties.spec_defaults().len() as u64;
    Ok(is_constants_buffer.then(|| recording.before(&allocation.contents).data))
}

fn with_native(constant: &SpecConstant, native: &HashMap<u32, &[u8]>) -> Vec<u8> {
    let mut value = constant.default.to_vec();
    for scalar in &constant.scalars {
        if let (Some(bytes), Some(set)) = (value.get_mut(scalar.bytes.clone()), native.get(&scalar.id))
            && bytes.len() == set.len()
        {
            bytes.copy_from_slice(set);
        }
    }
    value
}

/// Adds the recorded globals to a plan. Returns, for each global of the plan, its position in the recording.
pub(crate) fn globals_as_recorded(recording: &Recording, plan: &mut Plan) -> Vec<Option<usize>> {
    for global in &recording.launch.globals {
        plan.globals.push(recorded_global(&global.symbol, recording.before(&global.contents).data));
    }
    (0..plan.globals.len()).map(Some).collect()
}

/// Like [`globals_as_recorded`], for the globals of another build. One that is new keeps its initial value.
pub(crate) fn remap_globals(recording: &Recording, globals: &Globals, plan: &mut Plan) -> Result<Vec<Option<usize>>> {
    let recorded = &recording.launch.globals;
    let mut positions = Vec::new();
    for (variable, name) in globals.variables.iter().zip(&globals.names) {
        let position = find_global(recorded, &variable.symbol, name)?;
        positions.push(position);
        let Some(position) = position else {
            plan.globals.push(variable.clone());
            continue;
        };
        let value = recording.before(&recorded[position].contents).data;
        let size = if variable.is_pointer { POINTER } else { variable.size };
        // If the image had no properties, a pointer was recorded together with the initial value that follows it.
        if value.len() < size || (value.len() > size && !variable.is_pointer) {
            bail!(Usage, "the global {name} has {size} bytes, and {} in the recording; record this build", value.len());
        }
        plan.globals.push(recorded_global(&variable.symbol, value.slice(..size)));
    }
    Ok(positions)
}

/// A global whose recorded bytes are written to the variable itself, whether they are a value or a pointer.
fn recorded_global(symbol: &str, value: Bytes) -> Global {
    Global { symbol: symbol.to_owned(), size: value.len(), is_pointer: false, value: Some(value), is_recorded: true }
}

fn find_global(recorded: &[format::RecordedGlobal], symbol: &str, name: &str) -> Result<Option<usize>> {
    if let Some(position) = recorded.iter().position(|global| global.symbol == symbol) {
        return Ok(Some(position));
    }
    let positions: Vec<usize> = (0..recorded.len()).filter(|&position| recorded[position].name == name).collect();
    if positions.len() > 1 {
        bail!(Unsupported, "the recording has several globals named {name}");
    }
    Ok(positions.first().copied())
}
