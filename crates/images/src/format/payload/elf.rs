//! Sections, symbols and notes of a device ELF file.
//!
//! Intel's payloads break rules that `object` enforces (version 0, data in `SHT_NULL` sections,
//! nothing aligned), so they are read here.

use imgtool_base::error::{Error, ErrorKind, Result};
use imgtool_base::limits::Budget;
use imgtool_base::view::{View, text, until_nul};
use object::elf::{self, SectionType};
use std::borrow::Cow;

/// The fields of an `Elf64_Ehdr`.
pub(super) mod header {
    pub(crate) const CLASS: u64 = 4;
    pub(crate) const ABI_VERSION: u64 = 8;
    pub(crate) const TYPE: u64 = 16;
    pub(crate) const MACHINE: u64 = 18;
    /// The fields before this one say what the file is, and not where its contents lie.
    pub(crate) const PROGRAM_TABLE: u64 = 32;
    pub(crate) const SECTION_TABLE: u64 = 40;
    pub(crate) const FLAGS: u64 = 48;
    pub(crate) const SECTION_COUNT: u64 = 60;
    pub(crate) const NAMES_INDEX: u64 = 62;
    pub(crate) const SIZE: u64 = 64;
}

/// The fields of an `Elf64_Shdr`.
mod section {
    pub(super) const NAME: u64 = 0;
    pub(super) const TYPE: u64 = 4;
    pub(crate) const FLAGS: u64 = 8;
    pub(super) const ADDRESS: u64 = 16;
    pub(crate) const OFFSET: u64 = 24;
    pub(crate) const DATA_SIZE: u64 = 32;
    pub(crate) const LINK: u64 = 40;
    pub(crate) const INFO: u64 = 44;
    pub(crate) const ALIGN: u64 = 48;
    pub(super) const SIZE: u64 = 64;
}

/// The fields of an `Elf64_Sym`.
pub(super) mod symbol {
    pub(crate) const NAME: u64 = 0;
    pub(crate) const INFO: u64 = 4;
    pub(crate) const OTHER: u64 = 5;
    pub(crate) const SECTION: u64 = 6;
    pub(crate) const VALUE: u64 = 8;
    pub(crate) const DATA_SIZE: u64 = 16;
    pub(crate) const SIZE: u64 = 24;

    /// The bits of `INFO` that hold the symbol's type.
    pub(crate) const TYPE_MASK: u8 = 0xf;
    /// The symbol's binding is in the bits above its type.
    pub(crate) const BINDING_SHIFT: u8 = 4;
}

/// The fields of a note. Its owner and its data are each padded to `ALIGN`.
mod note {
    pub(crate) const OWNER_SIZE: u64 = 0;
    pub(crate) const DATA_SIZE: u64 = 4;
    pub(super) const TYPE: u64 = 8;
    pub(crate) const OWNER: u64 = 12;

    pub(crate) const ALIGN: u64 = 4;
}

/// NVIDIA's sections for shared and uninitialised memory, which have a size but no bytes.
const SHT_CUDA_NOBITS: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

/// A 64-bit little-endian ELF file, read as far as its sections.
pub struct Elf<'a> {
    pub data: View<'a>,
    pub sections: Vec<ElfSection<'a>>,
}

/// A named range of the file.
pub struct ElfSection<'a> {
    pub name: Cow<'a, str>,
    pub address: u64,
    pub data: View<'a>,
    /// The declared size, even if the section has no bytes in the file.
    pub size: u64,
    pub kind: SectionType,
    pub flags: u64,
    /// For a symbol table, the index of the section with its names.
    pub link: u32,
    pub info: u32,
    pub align: u64,
}

/// A symbol that the file defines.
pub struct Symbol<'a> {
    pub name: Cow<'a, str>,
    /// Its place in the table.
    pub index: u64,
    pub is_function: bool,
    /// `st_other`, where vendors keep flags of their own.
    pub other: u8,
    /// An index into [`Elf::sections`].
    pub section: u16,
    pub value: u64,
    pub size: u64,
}

/// Data whose meaning depends on its owner and its kind.
pub struct Note<'a> {
    pub owner: Cow<'a, str>,
    pub kind: u32,
    pub data: View<'a>,
}

impl<'a> Elf<'a> {
    pub fn parse(data: View<'a>) -> Result<Self> {
        let table = SectionTable::parse(data)?;
        let names = table.names()?;
        let budget = Budget::references(data.len());
        let mut sections = Vec::new();
        for row in table.rows.records(section::SIZE) {
            let name = names.c_string(row.size32(section::NAME)?, "a section name")?;
            let data = table.contents(row)?;
            budget.spend(name.len() as u64 + data.len())?;
            sections.push(ElfSection {
                name,
                data,
                address: row.u64(section::ADDRESS)?,
                size: row.u64(section::DATA_SIZE)?,
                kind: SectionType(row.u32(section::TYPE)?),
                flags: row.u64(section::FLAGS)?,
                link: row.u32(section::LINK)?,
                info: row.u32(section::INFO)?,
                align: row.u64(section::ALIGN)?,
            });
        }
        Ok(Elf { data, sections })
    }

    /// The bytes of the first section with this name.
    pub fn section(&self, name: &str) -> Option<View<'a>> {
        self.sections.iter().find(|section| section.name == name).map(|section| section.data)
    }

    /// The strings that a symbol table refers to.
    pub fn names_of(&self, table: &ElfSection) -> View<'a> {
        self.sections.get(table.link as usize).map(|section| section.data).unwrap_or_default()
    }

    /// The defined symbols of the static table, or else of the dynamic one.
    pub fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let of_kind = |kind| self.sections.iter().find(|section| section.kind == kind);
        let Some(table) = of_kind(elf::SHT_SYMTAB).or_else(|| of_kind(elf::SHT_DYNSYM)) else {
            return Ok(Vec::new());
        };
        let names = self.names_of(table);
        let budget = Budget::references(self.data.len());
        let mut symbols = Vec::new();
        for (row, index) in table.data.records(symbol::SIZE).zip(0..) {
            let section = row.u16(symbol::SECTION)?;
            if section == elf::SHN_UNDEF.0 {
                continue;
            }
            let name = names.c_string(row.size32(symbol::NAME)?, "a symbol name")?;
            budget.spend(name.len() as u64)?;
            symbols.push(Symbol {
                name,
                index,
                is_function: row.u8(symbol::INFO)? & symbol::TYPE_MASK == elf::STT_FUNC.0,
                other: row.u8(symbol::OTHER)?,
                section,
                value: row.u64(symbol::VALUE)?,
                size: row.u64(symbol::DATA_SIZE)?,
            });
        }
        Ok(symbols)
    }
}

/// The section headers of a file.
struct SectionTable<'a> {
    file: View<'a>,
    rows: View<'a>,
    names_index: u64,
}

impl<'a> SectionTable<'a> {
    fn parse(file: View<'a>) -> Result<Self> {
        let header = file.slice(0, header::SIZE, "the ELF header")?;
        let class = elf::FileClass(header.u8(header::CLASS)?);
        if class != elf::ELFCLASS64 {
            let kind = if class == elf::ELFCLASS32 { ErrorKind::Unsupported } else { ErrorKind::Damaged };
            return Err(Error::new(kind, "the device code is not a 64-bit ELF file").or_at(file.offset + header::CLASS));
        }
        let start = header.u64(header::SECTION_TABLE)?;
        // Numbers that do not fit the header are kept in the first section header.
        let first = file.rest(start);
        let count = match header.u16(header::SECTION_COUNT)? {
            0 if start != 0 => first.u64(section::DATA_SIZE)?,
            count => count.into(),
        };
        let names_index = match header.u16(header::NAMES_INDEX)? {
            index if index == elf::SHN_XINDEX.0 => first.size32(section::LINK)?,
            index => index.into(),
        };
        let rows = file.slice(start, count.saturating_mul(section::SIZE), "the ELF section table")?;
        Ok(SectionTable { file, rows, names_index })
    }

    /// The strings that name the sections; none if the header points at no section.
    fn names(&self) -> Result<View<'a>> {
        match self.rows.slice(self.names_index * section::SIZE, section::SIZE, "") {
            Ok(row) => self.contents(row),
            Err(_) => Ok(View::default()),
        }
    }

    fn contents(&self, row: View) -> Result<View<'a>> {
        let kind = row.u32(section::TYPE)?;
        // The first header is no section, and its size may be the count of the others.
        let is_first = row.offset == self.rows.offset;
        if is_first || kind == elf::SHT_NOBITS.0 || SHT_CUDA_NOBITS.contains(&kind) {
            return Ok(View::default());
        }
        self.file.slice(row.u64(section::OFFSET)?, row.u64(section::DATA_SIZE)?, "an ELF section")
    }
}

/// The notes in a section.
pub fn notes(mut rest: View) -> Result<Vec<Note>> {
    let mut notes = Vec::new();
    while rest.len() >= note::OWNER {
        let owner = rest.slice(note::OWNER, rest.size32(note::OWNER_SIZE)?, "a note's owner")?;
        let data_at = note::OWNER + owner.len().next_multiple_of(note::ALIGN);
        let data = rest.slice(data_at, rest.size32(note::DATA_SIZE)?, "a note")?;
        notes.push(Note { owner: text(until_nul(owner.bytes)), kind: rest.u32(note::TYPE)?, data });
        rest = rest.rest(data_at + data.len().next_multiple_of(note::ALIGN));
    }
    Ok(notes)
}
