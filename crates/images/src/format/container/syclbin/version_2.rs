//! SYCLBIN 2: each piece is an entry of the envelope, with strings that say what it is and whose.

use super::{Binary, Contents, Module, Parts};
use crate::format::container::offload_binary::OffloadEntry;
use imgtool_base::error::Result;
use imgtool_base::view::View;

/// The key of the string that says what an entry is.
pub(crate) const ROLE: &str = "role";
/// The key of the string that says which abstract module an entry belongs to.
const MODULE_INDEX: &str = "am_index";

/// The image of a binary's entry is a 64-bit size, that much metadata, and then the payload.
const METADATA_START: u64 = 8;

/// Reads the `entries` of the envelope `data`.
pub(super) fn parse<'a>(data: View, entries: &'a [OffloadEntry<'a>]) -> Result<Contents<'a>> {
    let mut global_metadata = None;
    let mut modules = Vec::new();
    for entry in entries {
        let role = entry.string(ROLE).unwrap_or_default();
        if role == "global_metadata" {
            if global_metadata.is_some() {
                return Err(entry.header.error(0, "the SYCLBIN has its global metadata twice"));
            }
            global_metadata = Some(entry.image);
            continue;
        }
        let module = module_of(entry, &mut modules, entries.len())?;
        match role {
            "am_metadata" => module.metadata = Ok(entry.image),
            "ir" | "native" => module.binaries.push(Binary {
                native: role == "native",
                parts: parts(entry.image),
                triple: entry.string("triple"),
                arch: entry.string("arch"),
            }),
            _ => return Err(entry.header.error(0, format_args!("a SYCLBIN entry has the unknown role `{role}`"))),
        }
    }
    // Entry order is free; IR first gives the numbering that version 1 has.
    for module in &mut modules {
        module.binaries.sort_by_key(|binary| binary.native);
    }
    let global_metadata = global_metadata.ok_or_else(|| data.error(0, "the SYCLBIN has no global metadata"))?;
    Ok(Contents { version: 2, global_metadata, modules })
}

/// The module that an entry belongs to, which is added if it is new. There cannot be more modules than entries.
fn module_of<'m, 'a>(
    entry: &OffloadEntry,
    modules: &'m mut Vec<Module<'a>>,
    entry_count: usize,
) -> Result<&'m mut Module<'a>> {
    let index = match entry.string(MODULE_INDEX).map(str::parse::<usize>) {
        Some(Ok(index)) if index < entry_count => index,
        _ => return Err(entry.header.error(0, "a SYCLBIN entry has no valid am_index")),
    };
    while modules.len() <= index {
        let metadata = Err(entry.header.error(0, "the module has no metadata"));
        modules.push(Module { metadata, binaries: Vec::new() });
    }
    Ok(&mut modules[index])
}

fn parts(image: View) -> Result<Parts> {
    let metadata = image.slice(METADATA_START, image.u64(0)?, "metadata")?;
    Ok(Parts { metadata, payload: image.rest(METADATA_START + metadata.len()) })
}
