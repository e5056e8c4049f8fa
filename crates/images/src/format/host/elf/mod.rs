//! Linked ELF files. Program headers are all that is needed; section headers are a bonus.

mod dynamic;
mod relocations;

use super::{Host, HostSection, POINTER_SIZE, Region, Space};
use dynamic::Dynamic;
use imgtool_base::error::{Context, Error, ErrorKind, Result};
use imgtool_base::limits::Budget;
use imgtool_base::view::{View, text};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use relocations::Relocations;
use std::mem::offset_of;

type Header = elf::FileHeader64<LE>;

const SECTION_HEADER_SIZE: u64 = size_of::<elf::SectionHeader64<LE>>() as u64;

/// Whether an ELF file is anything but an object.
pub(super) fn is_linked(file: View) -> Result<bool> {
    Ok(file.u16(offset_of!(Header, e_type) as u64)? != elf::ET_REL.0)
}

pub(super) fn parse(file: View) -> Result<Host> {
    let header = Header::parse(file.bytes).context(ErrorKind::Damaged, "bad ELF header")?;
    let segments = header
        .program_headers(LE, file.bytes)
        .context(ErrorKind::Damaged, "bad ELF program headers")
        .map_err(|error| error.or_at(header.e_phoff(LE).min(file.len())))?;
    let mut host = Host { is_linked: true, ..Host::default() };
    let section_damage = read_sections(&mut host, header, file).err();
    if host.is_debug_file {
        return Ok(host);
    }

    let dynamic = match segments.iter().find(|segment| segment.p_type(LE) == elf::PT_DYNAMIC) {
        Some(segment) => Dynamic::parse(file.rest(segment.p_offset(LE))),
        None => Dynamic::default(),
    };
    // Position-independent code keeps its pointers in writable segments, where the loader fixes them.
    let pointers_are_anywhere = header.e_type(LE) != elf::ET_DYN || dynamic.relocates_text();
    let mut regions = Vec::new();
    for segment in segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD) {
        let data = host.clamp(file, segment.p_offset(LE), segment.p_filesz(LE), "a segment");
        let may_hold_pointers = pointers_are_anywhere || segment.p_flags(LE).contains(elf::PF_W);
        regions.push(Region { address: segment.p_vaddr(LE), data, may_hold_pointers });
    }
    // A file that is truncated inside a segment has lost its section headers too, which is reported only once.
    if host.damage.is_empty() {
        host.damage.extend(section_damage);
    }
    load(&mut host, Space::new(regions, Vec::new()), &dynamic, file);
    Ok(host)
}

/// Fills in what the dynamic loader would: the needed libraries, the constructors and the pointers.
fn load<'a>(host: &mut Host<'a>, space: Space<'a>, dynamic: &Dynamic, file: View) {
    host.needs = dynamic.needs(&space);
    let plain = host.tolerate(dynamic.table(&space, elf::DT_RELA, elf::DT_RELASZ));
    let packed = host.tolerate(dynamic.table(&space, elf::DT_ANDROID_RELA, elf::DT_ANDROID_RELASZ));
    host.constructors = host.tolerate(dynamic.table(&space, elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ));

    // A packed relocation can take no bytes at all, but each needs a pointer of its own to fix.
    let unpacked = host.tolerate(relocations::unpack_android(packed, file.len() / POINTER_SIZE));
    let relocations = Relocations {
        plain: if relocations::are_in_place(plain, &space) { View::default() } else { plain },
        unpacked,
        symbols: dynamic.target(&space, elf::DT_SYMTAB),
    };
    host.space = space.relocate_zeros(move |space| relocations.resolve(space));
}

/// Adds the sections to `host`, up to the first that is damaged.
fn read_sections<'a>(host: &mut Host<'a>, header: &Header, file: View<'a>) -> Result<()> {
    let start = header.e_shoff(LE);
    let end = start.saturating_add(SECTION_HEADER_SIZE * u64::from(header.e_shnum(LE)));
    let cause = if end > file.len() { "the file is cut short" } else { "bad section headers" };
    let damaged = |error| Error::at(start.min(file.len()), format_args!("{cause}: {error}"));

    let table = header.sections(LE, file.bytes).map_err(damaged)?;
    let budget = Budget::references(file.len());
    for section in table.iter() {
        let name = text(table.section_name(LE, section).map_err(damaged)?);
        budget.spend(name.len() as u64)?;
        if name == ".text" && section.sh_type(LE) == elf::SHT_NOBITS {
            host.is_debug_file = true;
        }
        let data = file.locate(section.data(LE, file.bytes).map_err(damaged)?);
        let is_loaded = section.sh_flags(LE).contains(elf::SHF_ALLOC);
        host.sections.push(HostSection { name, address: is_loaded.then(|| section.sh_addr(LE)), data });
    }
    Ok(())
}
