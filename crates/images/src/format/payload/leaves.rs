//! Walks the parts of a payload, down to the leaves that contain code.

use super::elf::Elf;
use super::{Part, bundle, fatbin, intel};
use crate::input::filter::WantedParts;
use crate::model::Format;
use bytes::Bytes;
use imgtool_base::limits::Budget;
use imgtool_base::{Result, View, bail, limits};
use imgtool_spirv::Module;
use imgtool_spirv::requirements::{self, CompilerRequirements};

/// The pieces of a fatbin, bundle or archive; none for any other payload.
pub fn parts(payload: View) -> Result<Vec<Part>> {
    let parts = match Format::sniff(payload.bytes) {
        Format::Fatbin => fatbin::parts(payload)?,
        Format::Bundle => bundle::parts(payload)?,
        Format::Archive => intel::archive_parts(payload)?,
        Format::IntelOpenMp => intel::openmp_parts(payload)?,
        _ => return Ok(Vec::new()),
    };
    let references = Budget::references(payload.len());
    let expansion = Budget::expansion(payload.len(), 16 * limits::MIB);
    for part in &parts {
        let unpacked_size = part.packed.map_or(0, |packed| packed.size);
        references.spend(part.stored.len()).map_err(|error| error.or_at(part.stored.offset))?;
        expansion.spend(unpacked_size).map_err(|error| error.or_at(part.stored.offset))?;
    }
    Ok(parts)
}

/// The parts that are wanted, and any generic IR, which is the source of every member of an Intel archive.
pub(super) fn wanted_parts<'a>(payload: View<'a>, wanted: &WantedParts) -> Result<Vec<Part<'a>>> {
    let numbered = parts(payload)?.into_iter().enumerate();
    let kept = numbered.filter(|(position, part)| wanted.contains(*position) || part.arch.is_none());
    Ok(kept.map(|(_, part)| part).collect())
}

/// Calls `visit` with each payload that is not a collection of others, and its architecture's label.
pub fn leaves(payload: View, visit: &mut impl FnMut(Format, Option<&str>, View) -> Result<()>) -> Result<()> {
    wanted_leaves(payload, &WantedParts::default(), visit)
}

/// Like [`leaves`], for the [`wanted_parts`]. The others are not even decompressed.
pub(super) fn wanted_leaves(
    payload: View,
    wanted: &WantedParts,
    visit: &mut impl FnMut(Format, Option<&str>, View) -> Result<()>,
) -> Result<()> {
    let format = Format::sniff(payload.bytes);
    if !format.has_parts() {
        return visit(format, None, payload);
    }
    for part in wanted_parts(payload, wanted)? {
        let visited = part.open(|leaf| {
            let inner = Format::sniff(leaf.bytes);
            if inner.has_parts() {
                bail!(Damaged, "a {inner} inside a {format} is not valid");
            }
            if let Some(expected) = part.expected.first().filter(|_| !part.expected.contains(&inner)) {
                let label = part.arch.as_ref().map_or(String::new(), |arch| format!(" for {arch}"));
                bail!(Damaged, "the {format} has {expected} code{label} whose header is damaged");
            }
            visit(inner, part.arch.as_deref(), leaf)
        });
        visited.map_err(|error| error.or_at(part.stored.offset))?;
    }
    Ok(())
}

/// A payload that is not a collection of others, with its SPIR-V parsed.
pub struct Leaf<'l> {
    pub format: Format,
    /// Its label in the collection around it.
    pub arch: Option<&'l str>,
    pub data: View<'l>,
    /// Whether it is SPIR-V, or keeps a copy of some.
    pub has_spirv: bool,
    /// The parsed SPIR-V, unless the previous leaf had the same module, as the members of an Intel archive do.
    pub new_spirv: Option<Module<'l>>,
}

/// Like [`leaves`], for a caller that goes on to read the code.
pub fn read_leaves(payload: View, visit: impl FnMut(&Leaf) -> Result<()>) -> Result<()> {
    read_wanted_leaves(payload, &WantedParts::default(), visit)
}

pub(super) fn read_wanted_leaves(
    payload: View,
    wanted: &WantedParts,
    mut visit: impl FnMut(&Leaf) -> Result<()>,
) -> Result<()> {
    let has_parts = Format::sniff(payload.bytes).has_parts();
    let mut previous_spirv = Vec::new();
    wanted_leaves(payload, wanted, &mut |format, arch, data| {
        let spirv = embedded_spirv(format, data)?;
        let mut leaf = Leaf { format, arch, data, has_spirv: spirv.is_some(), new_spirv: None };
        if let Some(module) = spirv.filter(|module| module.bytes != previous_spirv) {
            leaf.new_spirv = Some(Module::parse(module)?);
            if has_parts {
                module.bytes.clone_into(&mut previous_spirv);
            }
        }
        visit(&leaf)
    })
}

/// The SPIR-V of a payload: itself, or the copy that Intel GPU code keeps of its input.
pub fn embedded_spirv(format: Format, leaf: View) -> Result<Option<View>> {
    Ok(match format {
        Format::Spirv => Some(leaf),
        Format::Zebin | Format::IntelLegacy => intel::embedded_spirv(&Elf::parse(leaf)?)?,
        _ => None,
    })
}

/// The SPIR-V of the first leaf that has any.
pub fn first_spirv(payload: View) -> Result<Option<Bytes>> {
    let mut first = None;
    leaves(payload, &mut |format, _, leaf| {
        if first.is_none() {
            first = embedded_spirv(format, leaf)?.map(|spirv| Bytes::copy_from_slice(spirv.bytes));
        }
        Ok(())
    })?;
    Ok(first)
}

/// The demands of the SPIR-V that a driver can build from, if the payload has any.
pub fn compiler_requirements(payload: View) -> Result<Option<CompilerRequirements>> {
    let mut demands = None;
    leaves(payload, &mut |format, label, leaf| {
        // In an archive the driver opens no member for another GPU, so only `generic_ir` counts.
        if label.is_none()
            && demands.is_none()
            && let Some(module) = embedded_spirv(format, leaf)?
        {
            demands = Some(requirements::read(module)?);
        }
        Ok(())
    })?;
    Ok(demands)
}

/// Each device global of a payload's SPIR-V, by its unique id and its symbol. Damage ends the list.
pub fn host_symbols(payload: View) -> Vec<(String, String)> {
    let mut symbols = Vec::new();
    let _ = read_leaves(payload, |leaf| {
        let Some(module) = &leaf.new_spirv else { return Ok(()) };
        for (variable, unique_id) in module.host_variables() {
            let symbol = module.linkage(variable).map(|linkage| linkage.name).or_else(|| module.name(variable));
            symbols.extend(symbol.map(|symbol| (unique_id.into_owned(), symbol.into_owned())));
        }
        Ok(())
    });
    symbols
}

/// Checks a SPIR-V payload in full, since its summary reads only the start.
pub fn verify(payload: View) -> Result<()> {
    if Format::sniff(payload.bytes) == Format::Spirv {
        Module::parse(payload)?;
    }
    Ok(())
}
