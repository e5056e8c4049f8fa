//! Programs that carry other files, or whose own code is packed.

use super::tail;
use crate::format::container::FileKind;
use crate::format::host;
use imgtool_base::view::View;
use memchr::memmem;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::read::pe::{ImageNtHeaders, PeFile};
use object::{LittleEndian as LE, elf, pe};

/// Less than this is a signature, or the few lines behind a launcher for Python.
const SMALLEST_ATTACHMENT: usize = 1024;
/// What a program that offloads has somewhere among its names.
const OFFLOAD_MARKS: [&[u8]; 4] = [b"__sycl_register_lib", b"__tgt_register_lib", b"nv_fatb", b"hip_fatb"];
const PYINSTALLER: &[u8] = b"MEI\x0c\x0b\x0a\x0b\x0e";
/// UPX leaves its name within this many bytes of the start.
const UPX_HEAD: usize = 1024;

/// Why some or all of a program is skipped, whatever was read of it.
pub(crate) fn of_program(kind: FileKind, data: &[u8]) -> Option<String> {
    if !matches!(kind, FileKind::Host(host::HostKind::Elf | host::HostKind::Pe) | FileKind::Foreign(_)) {
        return None;
    }
    let reason = if contains(&data[..data.len().min(UPX_HEAD)], b"UPX!") {
        "it is packed with UPX"
    } else if contains(tail(data), PYINSTALLER) {
        "it is a PyInstaller bundle"
    } else if has_attachment(data) {
        "it is a program with data attached, as installers are"
    } else if let FileKind::Foreign(format) = kind {
        let offloads = OFFLOAD_MARKS.iter().any(|mark| contains(data, mark));
        return offloads.then(|| format!("{format} is not a supported host format"));
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// Whether more than padding follows all that the headers account for.
fn has_attachment(data: &[u8]) -> bool {
    let end = match object::FileKind::parse(data) {
        Ok(object::FileKind::Elf32) => elf_end::<elf::FileHeader32<LE>>(data),
        Ok(object::FileKind::Elf64) => elf_end::<elf::FileHeader64<LE>>(data),
        Ok(object::FileKind::Pe32) => pe_end::<pe::ImageNtHeaders32>(data),
        Ok(object::FileKind::Pe64) => pe_end::<pe::ImageNtHeaders64>(data),
        _ => None,
    };
    let Some(end) = end else { return false };
    let attached = View::new(data).rest(end).bytes;
    attached.iter().filter(|&&byte| byte != 0).nth(SMALLEST_ATTACHMENT).is_some()
}

/// Where the segments and sections end. `None` without section headers, whose remains could pass for an attachment.
fn elf_end<Elf: FileHeader<Endian = LE>>(data: &[u8]) -> Option<u64> {
    let header = Elf::parse(data).ok()?;
    let segments = header.program_headers(header.endian().ok()?, data).ok()?;
    let sections = header.section_headers(LE, data).ok()?;
    if segments.is_empty() || sections.is_empty() {
        return None;
    }
    let table = (header.e_shoff(LE).into(), size_of_val(sections) as u64);
    let of_sections = sections.iter().filter_map(|section| section.file_range(LE));
    let ranges = segments.iter().map(|segment| segment.file_range(LE)).chain(of_sections).chain([table]);
    ranges.map(|(offset, size)| offset.saturating_add(size)).max()
}

/// Where the sections and symbols end, with room for the signature.
fn pe_end<Pe: ImageNtHeaders>(data: &[u8]) -> Option<u64> {
    const SYMBOL_SIZE: u64 = 18;

    let file = PeFile::<Pe>::parse(data).ok()?;
    let header = file.nt_headers().file_header();
    let mut end = file.section_table().max_section_file_offset();
    let symbols = u64::from(header.pointer_to_symbol_table.get(LE));
    if symbols != 0 {
        let strings = symbols + SYMBOL_SIZE * u64::from(header.number_of_symbols.get(LE));
        end = end.max(strings + View::new(data).size32(strings).ok()?);
    }
    let signature = file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY);
    Some(end + signature.map_or(0, |entry| u64::from(entry.size.get(LE))))
}

fn contains(data: &[u8], needle: &[u8]) -> bool {
    memmem::find(data, needle).is_some()
}
