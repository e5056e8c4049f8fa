//! SYCLBIN: a serialised kernel bundle of abstract modules, each with IR and native images.
//!
//! Its two versions lay out the same [`Contents`]. docs/reference/layouts.md has the fields.

mod version_1;
mod version_2;

use super::offload_binary::OffloadBinary;
use super::{Container, Found, labels};
use crate::format::payload::dedup_stable;
use crate::model::file::{File, Syclbin};
use crate::model::image::{Image, Metadata, Origin};
use crate::model::properties;
use crate::model::properties::aspects::Numbering;
use crate::model::properties::{Properties, Set, State, key, set};
use crate::model::target::Target;
use imgtool_base::error::Result;
use imgtool_base::view::View;
use std::borrow::Cow;

/// A SYCLBIN without an envelope. One with an envelope starts as an offload binary.
pub(crate) const CONTAINER: Container = Container { name: "syclbin", magics: &[version_1::MAGIC], read: read_bare };

/// The image kind that 2025.3 gave SYCLBIN. Later releases, with the new aspect numbers, use 7.
const IMAGE_KIND_2025: u16 = 6;

/// Where the pieces of a SYCLBIN are. All metadata is property sets as text.
struct Contents<'a> {
    version: u32,
    global_metadata: View<'a>,
    modules: Vec<Module<'a>>,
}

/// Kernels with the same properties, in any number of forms.
///
/// Damage to a module or a binary is kept with it, so that the other images can still be read.
struct Module<'a> {
    metadata: Result<View<'a>>,
    binaries: Vec<Binary<'a>>,
}

/// One image of a module.
struct Binary<'a> {
    /// Whether it is filed as machine code, and not as IR.
    native: bool,
    parts: Result<Parts<'a>>,
    /// Version 2 repeats the triple and the architecture outside the metadata.
    triple: Option<&'a str>,
    arch: Option<&'a str>,
}

/// The bytes of a [`Binary`].
struct Parts<'a> {
    metadata: View<'a>,
    payload: View<'a>,
}

/// Kind numbers have changed between releases, so a SYCLBIN's envelope is known by its content.
pub(crate) fn is_envelope(binary: &OffloadBinary) -> bool {
    let mut entries = binary.entries.iter();
    entries.any(|entry| entry.image.starts_with(version_1::MAGIC) || entry.string(version_2::ROLE).is_some())
}

fn read_bare(data: View, file: &mut File, found: &mut Found) -> Result<()> {
    read(data, None, file, found)
}

/// Reads the file `data`, which is `envelope` if it has one.
pub(super) fn read(data: View, envelope: Option<&OffloadBinary>, file: &mut File, found: &mut Found) -> Result<()> {
    file.container = CONTAINER.name;
    let entries = envelope.map(|envelope| envelope.entries.as_slice()).unwrap_or_default();
    let contents = match entries.first() {
        None => version_1::parse(data)?,
        Some(entry) if entry.image.starts_with(version_1::MAGIC) => version_1::parse(entry.image)?,
        Some(_) => version_2::parse(data, entries)?,
    };
    let is_old = entries.first().is_none_or(|entry| entry.image_kind == IMAGE_KIND_2025);
    let numbering = if is_old { Numbering::Until2025 } else { Numbering::Since2026 };

    let module_count = contents.modules.len();
    for (number, module) in contents.modules.into_iter().enumerate() {
        for binary in module.binaries {
            let origin = Origin::Syclbin { module: number, native: binary.native };
            let mut image = Image { metadata: Metadata::of_origin(origin), ..Image::default() };
            image.metadata.properties.numbering = numbering;
            image.damage = describe(&mut image, module.metadata.clone(), binary, found).err();
            found.images.push(image);
        }
    }
    file.syclbin = Some(Syclbin {
        version: contents.version,
        envelope: envelope.map(|envelope| envelope.version),
        state: state(contents.global_metadata, numbering)?,
        modules: module_count,
    });
    Ok(())
}

fn state(global_metadata: View, numbering: Numbering) -> Result<State> {
    let global = Properties { sets: properties::text::parse(global_metadata)?, numbering };
    let state = global.number(set::SYCLBIN_GLOBAL, key::STATE).and_then(State::of_number);
    state.ok_or_else(|| global_metadata.error(0, "the SYCLBIN has no valid state"))
}

/// Fills in the image of one binary. What precedes an error stays in `image`.
fn describe(image: &mut Image, module_metadata: Result<View>, binary: Binary, found: &Found) -> Result<()> {
    let Parts { metadata, payload } = binary.parts?;
    found.references.spend(payload.len())?;
    found.attach(image, payload);
    let module_metadata = module_metadata?;
    found.references.spend(metadata.len() + module_metadata.len())?;

    let own_sets = properties::text::parse(metadata)?;
    let triple = find_text(&own_sets, "target");
    image.target = Target::of_triple(triple.as_deref().or(binary.triple).unwrap_or_default()).into();
    image.archs = labels::archs(find_text(&own_sets, "arch").as_deref().or(binary.arch));

    image.metadata.properties.sets = properties::text::parse(module_metadata)?;
    image.metadata.properties.sets.extend(own_sets);
    image.kernels = image.metadata.properties.symbols(set::KERNEL_NAMES).map(str::to_owned).collect();
    // The run-time compiler lists each name with and without its prefix.
    dedup_stable(&mut image.kernels);
    Ok(())
}

/// The text of a property, whichever set it is in.
fn find_text<'s>(sets: &'s [Set], key: &str) -> Option<Cow<'s, str>> {
    let property = sets.iter().flat_map(|set| &set.properties).find(|property| property.key == key)?;
    Some(property.value.text())
}
