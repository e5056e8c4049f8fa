//! Host files (ELF, PE, COFF) as their loader would see them: addresses, pointers and sections.

mod elf;
mod relocatable;
mod space;
pub mod summary;

pub use space::{Region, Space};

use crate::base::error::{Context, Error, ErrorKind, Result};
use crate::base::view::{View, text};
use crate::model::file::Needs;
use object::read::pe::PeFile64;
use object::{LittleEndian, Object};
use std::borrow::Cow;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Elf,
    Pe,
    Coff,
}

pub struct Section<'a> {
    pub name: Cow<'a, str>,
    /// `None` if the section is not loaded.
    pub address: Option<u64>,
    pub data: View<'a>,
}

#[derive(Default)]
pub struct Host<'a> {
    pub space: Space<'a>,
    pub sections: Vec<Section<'a>>,
    /// The pointers to the functions that run at start-up, in order.
    pub constructors: View<'a>,
    pub needs: Needs,
    pub is_linked: bool,
    pub is_debug_file: bool,
    /// What is wrong with the file, short of making it unreadable.
    pub damage: Vec<Error>,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Elf => "elf",
            Kind::Pe => "pe",
            Kind::Coff => "coff",
        }
    }
}

impl<'a> Host<'a> {
    pub fn parse(kind: Kind, file: View<'a>) -> Result<Self> {
        match kind {
            Kind::Elf if file.u16(16)? != object::elf::ET_REL.0 => elf::linked(file),
            Kind::Elf | Kind::Coff => relocatable::parse(file),
            Kind::Pe => pe(file),
        }
        .map_err(|error| error.or_at(0))
    }

    pub fn sections_named<'s>(&'s self, names: &'s [&str]) -> impl Iterator<Item = &'s Section<'a>> {
        self.sections.iter().filter(|section| names.contains(&section.name.as_ref()))
    }

    /// As much of a range as the file holds. A shortfall is recorded, once.
    fn clamp(&mut self, file: View<'a>, offset: u64, size: u64, what: &str) -> View<'a> {
        file.slice(offset, size, what).unwrap_or_else(|error| {
            if size > 0 && self.damage.is_empty() {
                self.damage.push(error.within("the file is cut short"));
            }
            file.rest(offset)
        })
    }
}

/// A PE file holds every pointer in place, as the image base plus an offset.
fn pe(file: View) -> Result<Host> {
    let pe = PeFile64::parse(file.bytes).context(ErrorKind::Damaged, "bad PE headers")?;
    let mut host = Host { is_linked: true, ..Host::default() };
    let mut regions = Vec::new();
    for header in pe.section_table().iter() {
        let (offset, size) = header.pe_file_range();
        let data = host.clamp(file, offset.into(), size.into(), "a section");
        let address = pe.relative_address_base().wrapping_add(header.virtual_address.get(LittleEndian).into());
        let is_code = header.characteristics.get(LittleEndian).contains(object::pe::IMAGE_SCN_MEM_EXECUTE);
        let name = text(header.raw_name());
        regions.push(Region { address, data, may_hold_pointers: !is_code && name != "__CLANG_" });
        host.sections.push(Section { name, address: Some(address), data });
    }
    host.space = Space::new(regions, Vec::new());
    Ok(host)
}
