//! The image records that a descriptor points at, with their entry tables and property sets.

use crate::base::error::Result;
use crate::base::limits::Budget;
use crate::base::view::View;
use crate::format::host::Space;
use crate::model::image::Image;
use crate::model::properties::aspects::Numbering;
use crate::model::properties::{Property, Set, Value};
use crate::model::target::target_of_triple;
use std::borrow::Cow;

const KIND_SYCL: u64 = 4;
/// llvm-project numbers its offload kinds as flags.
const KIND_SYCL_FLAG: u64 = 8;

/// Where the fields of a record are. Version 3 dropped two pointers from the middle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    payload: u64,
    numbering: Numbering,
}

impl Layout {
    /// The layout that a record's first word announces, if that word could start a record.
    pub fn of(head: u64) -> Option<Layout> {
        let (version, kind, format) = (head & 0xffff, head >> 16 & 0xff, head >> 24);
        match (version, kind, format) {
            (1 | 2, KIND_SYCL, 0..=4) => Some(Layout { size: 96, payload: 48, numbering: Numbering::Until2025 }),
            (3, KIND_SYCL | KIND_SYCL_FLAG, 0..=7) => {
                Some(Layout { size: 80, payload: 32, numbering: Numbering::Since2026 })
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'s, 'a> {
    pub space: &'s Space<'a>,
    pub budget: &'s Budget,
}

impl<'a> Reader<'_, 'a> {
    /// The record's layout, if it has a valid first word and the name of a target.
    pub fn recognise(self, record: View) -> Option<Layout> {
        let layout = Layout::of(record.u64(0).ok()?)?;
        let target = self.space.follow(record, 8, "").ok()??.bytes;
        let name = target.iter().take(128).position(|byte| !byte.is_ascii_graphic())?;
        (name > 0 && target[name] == 0 && record.len() >= layout.size).then_some(layout)
    }

    pub fn payload(self, record: View, layout: Layout) -> Result<View<'a>> {
        let payload = self.space.range(record, layout.payload, "the payload")?;
        self.budget.spend(payload.len()).map_err(|error| error.or_at(record.offset))?;
        Ok(payload)
    }

    /// Reads everything but the payload. What precedes an error stays in `image`.
    pub fn metadata(self, record: View, layout: Layout, image: &mut Image) -> Result<()> {
        image.metadata.properties.numbering = layout.numbering;
        image.target = target_of_triple(&self.string::<Cow<str>>(record, 8, "the target")?).to_owned();
        if Layout::of(record.u64(0)?) != Some(layout) {
            return Err(record.error(0, "the image record has a bad version, kind or format"));
        }
        image.metadata.compile_options = self.string(record, 16, "the compile options")?;
        image.metadata.link_options = self.string(record, 24, "the link options")?;
        image.kernels = self.entries(record, layout.payload + 16)?;
        let sets = self.table(record, layout.payload + 32, "the property sets")?;
        image.metadata.properties.sets = self.each(sets, 24, |set| self.set(set))?;
        Ok(())
    }

    #[inline(always)]
    fn string<T: From<Cow<'a, str>> + Default>(self, structure: View, field: u64, what: &str) -> Result<T> {
        let Some(data) = self.space.follow(structure, field, what)? else { return Ok(T::default()) };
        let string = data.c_string(0, what)?;
        // Short strings are paid for by the table that points at them.
        if string.len() > 64 {
            self.budget.spend(string.len() as u64)?;
        }
        Ok(string.into())
    }

    #[inline(always)]
    fn table(self, structure: View, field: u64, what: &str) -> Result<View<'a>> {
        let table = self.space.range(structure, field, what)?;
        if table.len() > 256 {
            self.budget.spend(table.len())?;
        }
        Ok(table)
    }

    fn each<T>(self, table: View<'a>, size: u64, read: impl Fn(View<'a>) -> Result<T>) -> Result<Vec<T>> {
        if !table.len().is_multiple_of(size) {
            return Err(
                table.error(0, format_args!("a table of {} bytes does not hold whole {size}-byte rows", table.len()))
            );
        }
        let mut rows = Vec::with_capacity((table.len() / size) as usize);
        for row in table.records(size) {
            rows.push(read(row)?);
        }
        Ok(rows)
    }

    fn entries(self, record: View, field: u64) -> Result<Vec<String>> {
        let table = self.table(record, field, "the entry table")?;
        // Where the old layout has the name's pointer, the new one has a version and a kind.
        let is_new = matches!(table.u32(8), Ok(0x8_0001 | 0x4_0001))
            && table.len().is_multiple_of(56)
            && self.space.pointer(table, 24)? != 0;
        let (size, name) = if is_new { (56, 24) } else { (32, 8) };
        self.each(table, size, |entry| match self.string::<String>(entry, name, "an entry's name")? {
            name if name.is_empty() => Err(entry.error(0, "an entry has no name")),
            name => Ok(name),
        })
    }

    fn set(self, set: View) -> Result<Set> {
        let properties = self.each(self.table(set, 8, "a property set")?, 32, |property| self.property(property))?;
        Ok(Set { name: self.string(set, 0, "a property set's name")?, properties })
    }

    fn property(self, property: View) -> Result<Property> {
        let size = property.u64(24)?;
        let data = || {
            let data = self.space.follow(property, 8, "a property's value")?.unwrap_or(property.rest(32));
            if size > 64 {
                self.budget.spend(size.min(data.len()))?;
            }
            data.slice(0, size, "a property's value")
        };
        let value = match property.u32(16)? {
            1 => Value::Number(size as u32),
            2 => Value::from_array(data()?)?,
            3 => data().map(|string| Value::Bytes { bits: 8 * size, data: string.bytes.into() })?,
            other => return Err(property.error(16, format_args!("a property has the unknown type {other}"))),
        };
        Ok(Property { key: self.string(property, 0, "a property's name")?, value })
    }
}
