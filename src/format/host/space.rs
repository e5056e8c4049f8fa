//! The address space of a host file after relocation.

use crate::base::error::{Error, Result};
use crate::base::view::View;
use std::sync::OnceLock;

pub struct Region<'a> {
    pub address: u64,
    pub data: View<'a>,
    /// Whether a structure with pointers in it could lie here. Only these regions are searched.
    pub may_hold_pointers: bool,
}

/// The file offset of a pointer, and its value after relocation.
pub type Relocation = (u64, u64);
type Relocator<'a> = Box<dyn Fn(&Space<'a>) -> Vec<Relocation> + Send + Sync + 'a>;

#[derive(Default)]
pub struct Space<'a> {
    regions: Vec<Region<'a>>,
    relocations: OnceLock<Vec<Relocation>>,
    relocator: Option<Relocator<'a>>,
}

impl<'a> Space<'a> {
    /// A space in which `relocations` outrank what the file holds in place.
    pub fn new(mut regions: Vec<Region<'a>>, mut relocations: Vec<Relocation>) -> Self {
        regions.retain(|region| !region.data.is_empty());
        regions.sort_by_key(|region| region.address);
        relocations.sort_unstable();
        Space { regions, relocations: relocations.into(), relocator: None }
    }

    /// Makes this the space of a linked ELF file. There a pointer is either right in place (GNU ld,
    /// RELR, fixed addresses) or zero (lld), so the relocations are read only once a zero is met.
    pub fn relocate_zeros(self, relocator: impl Fn(&Space<'a>) -> Vec<Relocation> + Send + Sync + 'a) -> Self {
        Space { relocations: OnceLock::new(), relocator: Some(Box::new(relocator)), ..self }
    }

    pub fn regions(&self) -> &[Region<'a>] {
        &self.regions
    }

    /// The bytes from `address` to the end of its region.
    #[inline(always)]
    pub fn at(&self, address: u64) -> Option<View<'a>> {
        let region = &self.regions[self.regions.partition_point(|region| region.address <= address).checked_sub(1)?];
        let within = address - region.address;
        (within <= region.data.len()).then(|| region.data.rest(within))
    }

    /// The pointer at `field` of a structure in this space.
    #[inline(always)]
    pub fn pointer(&self, structure: View, field: u64) -> Result<u64> {
        let in_place = structure.u64(field)?;
        if in_place != 0 && self.relocator.is_some() {
            return Ok(in_place);
        }
        Ok(self.relocated(structure.offset + field).unwrap_or(in_place))
    }

    fn relocated(&self, at: u64) -> Option<u64> {
        let relocations = self.relocations.get_or_init(|| {
            let mut relocations = self.relocator.as_ref().map(|relocator| relocator(self)).unwrap_or_default();
            // Linkers write a few sorted runs, which a stable sort merges in linear time.
            relocations.sort_by_key(|(offset, _)| *offset);
            relocations
        });
        Some(relocations[relocations.binary_search_by_key(&at, |(offset, _)| *offset).ok()?].1)
    }

    /// What the pointer at `field` points at, to the end of its region; `None` if it is null.
    #[inline(always)]
    pub fn follow(&self, structure: View, field: u64, what: &str) -> Result<Option<View<'a>>> {
        match self.pointer(structure, field)? {
            0 => Ok(None),
            address => self.at(address).map(Some).ok_or_else(|| unmapped(structure, field, what, address)),
        }
    }

    /// The bytes between the pointer at `field` and the one after it.
    #[inline(always)]
    pub fn range(&self, structure: View, field: u64, what: &str) -> Result<View<'a>> {
        let (begin, end) = (self.pointer(structure, field)?, self.pointer(structure, field + 8)?);
        if begin == end {
            return Ok(View { bytes: &[], offset: self.at(begin).map_or(structure.offset, |data| data.offset) });
        }
        let data = self.at(begin).filter(|_| begin != 0).ok_or_else(|| unmapped(structure, field, what, begin))?;
        let len = end.checked_sub(begin).filter(|&len| len <= data.len());
        let len =
            len.ok_or_else(|| structure.error(field + 8, format_args!("{what} has an impossible end, {end:#x}")))?;
        data.slice(0, len, what)
    }
}

#[cold]
fn unmapped(structure: View, field: u64, what: &str, address: u64) -> Error {
    structure.error(field, format_args!("{what} is at address {address:#x}, which is not in the file"))
}
