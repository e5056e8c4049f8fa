//! Sections, symbols and notes of a device ELF file.
//!
//! Intel's payloads break rules that `object` enforces (version 0, data in `SHT_NULL` sections,
//! nothing aligned), so they are read here.

use crate::base::error::Result;
use crate::base::limits::Budget;
use crate::base::view::{View, text, until_nul};
use std::borrow::Cow;

const SHT_SYMTAB: u32 = 2;
const SHT_NOBITS: u32 = 8;
const SHT_DYNSYM: u32 = 11;
/// NVIDIA's sections for shared and uninitialised memory, which have a size but no bytes.
const SHT_CUDA_NOBITS: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];
const SHN_XINDEX: u16 = 0xffff;

pub struct Elf<'a> {
    pub data: View<'a>,
    pub sections: Vec<Section<'a>>,
}

pub struct Section<'a> {
    pub name: Cow<'a, str>,
    pub address: u64,
    pub data: View<'a>,
    kind: u32,
    link: u32,
}

pub struct Symbol<'a> {
    pub name: Cow<'a, str>,
    pub is_function: bool,
    pub other: u8,
    pub section: u16,
    pub value: u64,
    pub size: u64,
}

pub struct Note<'a> {
    pub owner: Cow<'a, str>,
    pub kind: u32,
    pub data: View<'a>,
}

impl<'a> Elf<'a> {
    pub fn parse(data: View<'a>) -> Result<Self> {
        let header = data.slice(0, 64, "the ELF header")?;
        if header.u8(4)? != 2 {
            return Err(data.error(4, "the device code is not a 64-bit ELF file"));
        }
        let table = header.u64(40)?;
        // Counts that do not fit the header are kept in the first section header.
        let count = match header.u16(60)? {
            0 if table != 0 => data.rest(table).u64(32)?,
            count => count.into(),
        };
        let names_index = match header.u16(62)? {
            SHN_XINDEX => data.rest(table).size32(40)?,
            index => index.into(),
        };
        let headers: Vec<View> = data.table(table, count, 64, "the ELF section table")?.collect();
        let contents = |header: View| match header.u32(4)? {
            kind if kind == SHT_NOBITS || SHT_CUDA_NOBITS.contains(&kind) => Ok(View::default()),
            _ if header.offset == data.offset + table => Ok(View::default()),
            _ => data.slice(header.u64(24)?, header.u64(32)?, "an ELF section"),
        };
        let names = headers.get(names_index as usize).map_or(Ok(View::default()), |header| contents(*header))?;
        let budget = Budget::references(data.len());
        let sections = headers.iter().map(|&header| {
            let (name, data) = (names.c_string(header.size32(0)?, "a section name")?, contents(header)?);
            budget.spend(name.len() as u64 + data.len())?;
            Ok(Section { name, data, address: header.u64(16)?, kind: header.u32(4)?, link: header.u32(40)? })
        });
        Ok(Elf { data, sections: sections.collect::<Result<_>>()? })
    }

    pub fn section(&self, name: &str) -> Option<View<'a>> {
        self.sections.iter().find(|section| section.name == name).map(|section| section.data)
    }

    /// The defined symbols of the static table, or else of the dynamic one.
    pub fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let of_kind = |kind| self.sections.iter().find(|section| section.kind == kind);
        let Some(table) = of_kind(SHT_SYMTAB).or_else(|| of_kind(SHT_DYNSYM)) else { return Ok(Vec::new()) };
        let names = self.sections.get(table.link as usize).map(|section| section.data).unwrap_or_default();
        let budget = Budget::references(self.data.len());
        let mut symbols = Vec::new();
        for record in table.data.records(24) {
            let section = record.u16(6)?;
            if section != 0 {
                let name = names.c_string(record.size32(0)?, "a symbol name")?;
                budget.spend(name.len() as u64)?;
                let (is_function, other) = (record.u8(4)? & 0xf == 2, record.u8(5)?);
                symbols.push(Symbol {
                    name,
                    is_function,
                    other,
                    section,
                    value: record.u64(8)?,
                    size: record.u64(16)?,
                });
            }
        }
        Ok(symbols)
    }
}

pub fn notes(mut section: View) -> Result<Vec<Note>> {
    let mut notes = Vec::new();
    while section.len() >= 12 {
        let (owner_size, data_size) = (section.size32(0)?, section.size32(4)?);
        let owner = section.slice(12, owner_size, "a note's owner")?;
        let data_at = 12 + owner_size.next_multiple_of(4);
        let data = section.slice(data_at, data_size, "a note")?;
        notes.push(Note { owner: text(until_nul(owner.bytes)), kind: section.u32(8)?, data });
        section = section.rest(data_at + data_size.next_multiple_of(4));
    }
    Ok(notes)
}
