//! ELF and COFF objects, given an address space by laying the sections out in file order.

use super::{Host, Region, Section, Space};
use crate::base::error::{Context, ErrorKind, Result};
use crate::base::limits::Budget;
use crate::base::view::{View, text};
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionFlags, SectionKind};

/// Spaced out so that each section is aligned, as those of a COFF file are not.
fn address_of(offset: u64) -> u64 {
    offset.wrapping_mul(8)
}

pub fn parse(file: View) -> Result<Host> {
    let object = object::File::parse(file.bytes).context(ErrorKind::Damaged, "bad or cut object file")?;
    let mut host = Host::default();
    let (mut regions, mut relocations) = (Vec::new(), Vec::new());
    let budget = Budget::references(file.len());
    let start_of = |index| Some(address_of(object.section_by_index(index).ok()?.file_range()?.0));
    for section in object.sections() {
        let name = text(section.name_bytes().context(ErrorKind::Damaged, "bad section name")?);
        let (offset, size) = section.file_range().unwrap_or_default();
        let data = host.clamp(file, offset, size, "a section");
        budget.spend(name.len() as u64 + data.len())?;
        let is_loaded = match section.flags() {
            SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(object::elf::SHF_ALLOC),
            SectionFlags::Coff { characteristics } => !characteristics.contains(object::pe::IMAGE_SCN_LNK_REMOVE),
            _ => false,
        };
        host.sections.push(Section { name, address: is_loaded.then_some(address_of(offset)), data });
        if !is_loaded {
            continue;
        }
        let known = relocations.len();
        for (at, relocation) in section.relocations().take_while(|_| section.kind() != SectionKind::Text) {
            budget.spend(8)?;
            let base = match relocation.target() {
                _ if relocation.kind() != RelocationKind::Absolute || relocation.size() != 64 => None,
                RelocationTarget::Section(index) => start_of(index),
                RelocationTarget::Symbol(index) => object
                    .symbol_by_index(index)
                    .ok()
                    .and_then(|symbol| Some(start_of(symbol.section_index()?)?.wrapping_add(symbol.address()))),
                _ => None,
            };
            let in_place = if relocation.has_implicit_addend() { data.u64(at).unwrap_or(0) } else { 0 };
            let value = base.map(|base| base.wrapping_add_signed(relocation.addend()).wrapping_add(in_place));
            relocations.extend(value.map(|value| (offset.wrapping_add(at), value)));
        }
        regions.push(Region { address: address_of(offset), data, may_hold_pointers: relocations.len() > known });
    }
    host.space = Space::new(regions, relocations);
    Ok(host)
}
