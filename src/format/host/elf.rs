//! Linked ELF files. Program headers are all that is needed; section headers are a bonus.

use super::space::Relocation;
use super::{Host, Needs, Region, Section, Space};
use crate::base::error::{Context, Error, ErrorKind, Result};
use crate::base::limits::Budget;
use crate::base::view::{View, text};
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use std::collections::HashMap;

const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_SONAME: u64 = 14;
const DT_TEXTREL: u64 = 22;
const DT_INIT_ARRAY: u64 = 25;
const DT_INIT_ARRAYSZ: u64 = 27;
const DT_FLAGS: u64 = 30;
const DF_TEXTREL: u64 = 4;
const DT_ANDROID_RELA: u64 = 0x6000_0011;
const DT_ANDROID_RELASZ: u64 = 0x6000_0012;
/// For x86-64, then AArch64.
const R_RELATIVE: [u32; 2] = [8, 1027];
const R_ABSOLUTE: [u32; 2] = [1, 257];

pub fn linked(file: View) -> Result<Host> {
    let header = FileHeader64::<LE>::parse(file.bytes).context(ErrorKind::Damaged, "bad ELF header")?;
    let segments = header.program_headers(LE, file.bytes).context(ErrorKind::Damaged, "bad ELF program headers");
    let segments = segments.map_err(|error| error.or_at(header.e_phoff(LE).min(file.len())))?;
    let mut host = Host { is_linked: true, ..Host::default() };
    let section_damage = read_sections(&mut host, header, file).err();
    if host.is_debug_file {
        return Ok(host);
    }

    let dynamic = segments.iter().find(|segment| segment.p_type(LE) == elf::PT_DYNAMIC);
    let dynamic = dynamic.map(|segment| file.rest(segment.p_offset(LE))).unwrap_or_default();
    let entries =
        dynamic.records(16).map_while(|entry| Some((entry.u64(0).ok().filter(|&tag| tag != 0)?, entry.u64(8).ok()?)));
    let entries: Vec<(u64, u64)> = entries.take(4096).collect();
    let tags: HashMap<u64, u64> = entries.iter().copied().collect();

    // Position-independent code keeps its pointers in writable segments, where the loader fixes them.
    let relocates_text =
        tags.contains_key(&DT_TEXTREL) || tags.get(&DT_FLAGS).is_some_and(|flags| flags & DF_TEXTREL != 0);
    let pointers_are_anywhere = header.e_type(LE) != elf::ET_DYN || relocates_text;
    let loaded = segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
    let regions = loaded.map(|segment| Region {
        address: segment.p_vaddr(LE),
        data: host.clamp(file, segment.p_offset(LE), segment.p_filesz(LE), "a segment"),
        may_hold_pointers: pointers_are_anywhere || segment.p_flags(LE).contains(elf::PF_W),
    });
    let space = Space::new(regions.collect(), Vec::new());
    if host.damage.is_empty() {
        host.damage.extend(section_damage);
    }

    let strings = tags.get(&DT_STRTAB).and_then(|&address| space.at(address)).unwrap_or_default();
    host.needs = needs(&entries, strings);

    let table = |address, size| {
        let (Some(&address), Some(&size)) = (tags.get(&address), tags.get(&size)) else { return Ok(View::default()) };
        let data = space.at(address).ok_or_else(|| dynamic.error(0, "a dynamic table is not in the file"))?;
        data.slice(0, size, "a dynamic table")
    };
    let mut readable = |table: Result<_>| table.map_err(|error| host.damage.push(error)).unwrap_or_default();
    let (plain, packed) = (readable(table(DT_RELA, DT_RELASZ)), readable(table(DT_ANDROID_RELA, DT_ANDROID_RELASZ)));
    host.constructors = readable(table(DT_INIT_ARRAY, DT_INIT_ARRAYSZ));
    let packed =
        android_relocations(packed, file.len() / 8).map_err(|error| host.damage.push(error)).unwrap_or_default();
    let symbols = tags.get(&DT_SYMTAB).and_then(|&address| space.at(address)).unwrap_or_default();
    // GNU ld writes each addend in place as well, so there a zero is a null pointer.
    let is_in_place = |rela: View| {
        Some(space.at(rela.u64(0).ok()?)?.u64(0).ok()? == rela.u64(16).ok().filter(|&addend| addend != 0)?)
    };
    let plain = if is_in_place(plain) == Some(true) { View::default() } else { plain };
    host.space = space.relocate_zeros(move |space| {
        let plain =
            plain.records(24).filter_map(|rela| Some([rela.u64(0).ok()?, rela.u64(8).ok()?, rela.u64(16).ok()?]));
        plain.chain(packed.iter().copied()).filter_map(|rela| resolve(space, symbols, rela)).collect()
    });
    Ok(host)
}

fn needs(dynamic_entries: &[(u64, u64)], strings: View) -> Needs {
    /// No path is longer.
    const PATH_MAX: u64 = 4096;
    let name_at = |at: u64| {
        let rest = strings.rest(at);
        rest.slice(0, PATH_MAX, "").unwrap_or(rest).c_string(0, "a library's name").ok().map(String::from)
    };
    let mut needs = Needs::default();
    for &(tag, value) in dynamic_entries {
        match tag {
            DT_NEEDED => needs.libraries.extend(name_at(value)),
            DT_SONAME => needs.soname = name_at(value),
            _ => {}
        }
    }
    needs
}

fn read_sections<'a>(host: &mut Host<'a>, header: &FileHeader64<LE>, file: View<'a>) -> Result<()> {
    let at = header.e_shoff(LE);
    let cause = if at.saturating_add(64 * u64::from(header.e_shnum(LE))) > file.len() {
        "the file is cut short"
    } else {
        "bad section headers"
    };
    let damaged = |error| Error::at(at.min(file.len()), format_args!("{cause}: {error}"));
    let table = header.sections(LE, file.bytes).map_err(damaged)?;
    let budget = Budget::references(file.len());
    for section in table.iter() {
        let name = text(table.section_name(LE, section).map_err(damaged)?);
        budget.spend(name.len() as u64)?;
        host.is_debug_file |= name == ".text" && section.sh_type(LE) == elf::SHT_NOBITS;
        let data = file.locate(section.data(LE, file.bytes).map_err(damaged)?);
        let address = section.sh_flags(LE).contains(elf::SHF_ALLOC).then(|| section.sh_addr(LE));
        host.sections.push(Section { name, address, data });
    }
    Ok(())
}

fn resolve(space: &Space, symbols: View, [address, info, addend]: [u64; 3]) -> Option<Relocation> {
    let (kind, symbol) = (info as u32, info >> 32);
    let base = match () {
        () if R_RELATIVE.contains(&kind) => 0,
        () if R_ABSOLUTE.contains(&kind) => symbols.u64(symbol * 24 + 8).ok().filter(|&value| value != 0)?,
        () => return None,
    };
    Some((space.at(address)?.offset, base.wrapping_add(addend)))
}

/// Android's packed form: groups of relocations that share a stride, a kind or an addend.
fn android_relocations(table: View, limit: u64) -> Result<Vec<[u64; 3]>> {
    const SAME_INFO: u64 = 1;
    const SAME_STRIDE: u64 = 2;
    const SAME_ADDEND: u64 = 4;
    const HAS_ADDEND: u64 = 8;
    if table.is_empty() {
        return Ok(Vec::new());
    }
    let mut stream = table.rest(4);
    let mut next = || stream.take_leb128(true);
    let (mut left, mut address, mut addend) = (next()?, next()?, 0u64);
    if !table.starts_with(b"APS2") || left > limit {
        return Err(table.error(0, "the packed relocations have a bad header"));
    }
    let mut relocations = Vec::new();
    while left > 0 {
        let (count, flags) = (next()?.min(left), next()?);
        let mut shared = |flag| (flags & flag == flag).then(&mut next).transpose();
        let (stride, info, step) = (shared(SAME_STRIDE)?, shared(SAME_INFO)?, shared(SAME_ADDEND | HAS_ADDEND)?);
        addend = if flags & HAS_ADDEND == 0 { 0 } else { addend.wrapping_add(step.unwrap_or(0)) };
        for _ in 0..count {
            address = address.wrapping_add(stride.map_or_else(&mut next, Ok)?);
            let info = info.map_or_else(&mut next, Ok)?;
            if flags & HAS_ADDEND != 0 && step.is_none() {
                addend = addend.wrapping_add(next()?);
            }
            relocations.push([address, info, addend]);
        }
        left -= count;
    }
    Ok(relocations)
}
