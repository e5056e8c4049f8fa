//! SYCLBIN: a serialised kernel bundle of abstract modules, each with IR and native images.

use super::Found;
use super::offload_binary::{Entry, OffloadBinary};
use crate::base::error::Result;
use crate::base::view::View;
use crate::model::file::{State, Syclbin};
use crate::model::image::{Image, Metadata, Origin};
use crate::model::properties;
use crate::model::properties::aspects::Numbering;
use crate::model::properties::{Properties, Set, set};
use crate::model::target::target_of_triple;

pub const MAGIC: &[u8] = b"IBYS";
/// The image kind that 2025.3 gave SYCLBIN. Later releases, with the new aspect numbers, use 7.
const IMAGE_KIND_2025: u16 = 6;

struct Module<'a> {
    metadata: Result<View<'a>>,
    binaries: Vec<Binary<'a>>,
}

struct Binary<'a> {
    native: bool,
    /// Its metadata, then its payload.
    parts: Result<(View<'a>, View<'a>)>,
    /// Version 2 repeats the triple and the architecture outside the metadata.
    labels: [Option<&'a str>; 2],
}

/// Kind numbers have changed between releases, so a SYCLBIN is known by its content.
pub fn is_syclbin(envelope: &OffloadBinary) -> bool {
    envelope.entries.iter().any(|entry| entry.image.starts_with(MAGIC) || entry.string("role").is_some())
}

pub fn read(data: View, envelope: Option<&OffloadBinary>, found: &mut Found) -> Result<Syclbin> {
    let entries = envelope.map_or(&[][..], |envelope| &envelope.entries);
    let (version, (global, modules)) = match entries.first() {
        None => (1, version_1(data)?),
        Some(entry) if entry.image.starts_with(MAGIC) => (1, version_1(entry.image)?),
        Some(_) => (2, version_2(data, entries)?),
    };
    let is_old = entries.first().is_none_or(|entry| entry.image_kind == IMAGE_KIND_2025);
    let numbering = if is_old { Numbering::Until2025 } else { Numbering::Since2026 };
    let count = modules.len();
    for (number, module) in modules.into_iter().enumerate() {
        for binary in module.binaries {
            let mut image = Image {
                metadata: Metadata::of_origin(Origin::Syclbin { module: number, native: binary.native }),
                ..Image::default()
            };
            image.metadata.properties.numbering = numbering;
            image.damage = describe(&mut image, module.metadata.clone(), binary, found).err();
            found.images.push(image);
        }
    }
    let global_sets = Properties { sets: properties::text::parse(global)?, numbering };
    let state = global_sets
        .number(set::SYCLBIN_GLOBAL, "state")
        .and_then(|state| [State::Input, State::Object, State::Executable].get(state as usize));
    let state = *state.ok_or_else(|| global.error(0, "the SYCLBIN has no valid state"))?;
    Ok(Syclbin { version, envelope: envelope.map(|envelope| envelope.version), state, modules: count })
}

fn describe(image: &mut Image, module: Result<View>, binary: Binary, found: &Found) -> Result<()> {
    let (metadata, payload) = binary.parts?;
    found.references.spend(payload.len())?;
    found.attach(image, payload);
    let module = module?;
    found.references.spend(metadata.len() + module.len())?;
    let own = properties::text::parse(metadata)?;
    let label = |key: &str, fallback: Option<&str>| {
        let stated = own.iter().flat_map(|set: &Set| &set.properties).find(|property| property.key == key);
        stated.map(|property| property.value.text().into_owned()).or(fallback.map(str::to_owned))
    };
    image.target = target_of_triple(&label("target", binary.labels[0]).unwrap_or_default()).to_owned();
    image.archs = super::archs(label("arch", binary.labels[1]).as_deref());
    image.metadata.properties.sets = properties::text::parse(module)?;
    image.metadata.properties.sets.extend(own);
    image.kernels = image.metadata.properties.symbols(set::KERNEL_NAMES).map(str::to_owned).collect();
    // The run-time compiler lists each name with and without its prefix.
    crate::format::payload::keep_first_of_each(&mut image.kernels);
    Ok(())
}

fn version_1(data: View) -> Result<(View, Vec<Module>)> {
    let header = data.slice(0, 56, "the SYCLBIN header")?;
    if let version @ (0 | 2..) = header.u32(4)? {
        return Err(header.error(4, format_args!("SYCLBIN version {version} is not supported in this layout")));
    }
    let (module_count, ir_count, native_count) = (header.size32(8)?, header.size32(12)?, header.size32(16)?);
    let headers = data.slice(56, 32 * (module_count + ir_count + native_count), "the SYCLBIN's module table")?;
    let metadata = data.slice(56 + headers.len(), header.u64(24)?, "the SYCLBIN's metadata")?;
    let binaries =
        data.slice(56 + headers.len() + metadata.len().next_multiple_of(8), header.u64(32)?, "the SYCLBIN's binaries")?;
    let text = |header: View, at| metadata.slice(header.u64(at)?, header.u64(at + 8)?, "metadata");

    // An early writer left each module's first index at 0, so the modules take their binaries in turn.
    let mut tables = [(module_count, ir_count), (module_count + ir_count, native_count)]
        .map(|(first, count)| headers.rest(32 * first).records(32).take(count as usize));
    let mut modules = Vec::new();
    for module in headers.records(32).take(module_count as usize) {
        let mut owned = Vec::new();
        for (table, (native, count_at)) in tables.iter_mut().zip([(false, 16), (true, 24)]) {
            for _ in 0..module.u32(count_at)? {
                let header = table
                    .next()
                    .ok_or_else(|| module.error(count_at, "a module claims more binaries than the SYCLBIN has"))?;
                let parts = || Ok((text(header, 0)?, binaries.slice(header.u64(16)?, header.u64(24)?, "the payload")?));
                owned.push(Binary { native, parts: parts(), labels: [None; 2] });
            }
        }
        modules.push(Module { metadata: text(module, 0), binaries: owned });
    }
    match tables.iter_mut().find_map(Iterator::next) {
        Some(unclaimed) => Err(unclaimed.error(0, "a binary of the SYCLBIN belongs to no module")),
        None => Ok((text(header, 40)?, modules)),
    }
}

fn version_2<'a>(data: View, entries: &'a [Entry<'a>]) -> Result<(View<'a>, Vec<Module<'a>>)> {
    let mut global = None;
    let mut modules: Vec<Module> = Vec::new();
    for entry in entries {
        let role = entry.string("role").unwrap_or_default();
        if role == "global_metadata" {
            if global.replace(entry.image).is_some() {
                return Err(entry.header.error(0, "the SYCLBIN has its global metadata twice"));
            }
            continue;
        }
        let index =
            entry.string("am_index").and_then(|index| index.parse().ok()).filter(|&index| index < entries.len());
        let index: usize = index.ok_or_else(|| entry.header.error(0, "a SYCLBIN entry has no valid am_index"))?;
        let missing =
            || Module { metadata: Err(entry.header.error(0, "the module has no metadata")), binaries: Vec::new() };
        modules.resize_with(modules.len().max(index + 1), missing);
        match role {
            "am_metadata" => modules[index].metadata = Ok(entry.image),
            "ir" | "native" => {
                let metadata = entry.image.u64(0).and_then(|size| entry.image.slice(8, size, "metadata"));
                let parts = metadata.map(|metadata| (metadata, entry.image.rest(8 + metadata.len())));
                let labels = [entry.string("triple"), entry.string("arch")];
                modules[index].binaries.push(Binary { native: role == "native", parts, labels });
            }
            _ => return Err(entry.header.error(0, format_args!("a SYCLBIN entry has the unknown role `{role}`"))),
        }
    }
    // Entry order is free; IR first gives the numbering that version 1 has.
    modules.iter_mut().for_each(|module| module.binaries.sort_by_key(|binary| binary.native));
    Ok((global.ok_or_else(|| data.error(0, "the SYCLBIN has no global metadata"))?, modules))
}
