//! The types of the data in recorded memory. One allocation can contain several arrays, as a memory pool does.

use crate::element::{Element, NumberClass};
use crate::pointees::{PointeeType, Scalar};
use crate::relocate::POINTER;
use imgtool_base::{Result, bail};
use imgtool_spirv::layout::gaps;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::ops::Range;

/// The type that a pointer is compared as, once it has been relocated to its recorded address.
const ADDRESS: Element = Element { class: NumberClass::Unsigned, size: POINTER };

/// An array that extends to the next region. Bytes that are neither in a field nor padding have no known type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Region {
    /// The offset of the array's first byte.
    pub from: u64,
    /// The size of one item of the array, in bytes.
    pub stride: u64,
    pub fields: Vec<Field>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub padding: Vec<Range<u64>>,
}

/// One scalar within an item of the array.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Field {
    pub offset: u64,
    #[serde(rename = "type", serialize_with = "element_name", deserialize_with = "named_element")]
    #[schemars(with = "String")]
    pub element: Element,
}

impl Field {
    fn bytes(self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.element.size as u64)
    }
}

fn element_name<S: Serializer>(element: &Element, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(element)
}

fn named_element<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Element, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
}

impl Region {
    /// The type that memory of `size` bytes is saved as. That is bytes, unless its typed regions form one array.
    pub fn element_of_array(layout: &[Region], size: u64) -> Element {
        let mut typed = layout.iter().filter(|region| region.is_typed()).peekable();
        let Some(element) = typed.peek().and_then(|first| first.element()) else { return Element::U8 };
        let is_whole = |bytes: u64| bytes.is_multiple_of(element.size as u64);
        let is_one_array = typed.all(|region| region.element() == Some(element) && is_whole(region.from));
        if is_one_array && is_whole(size) { element } else { Element::U8 }
    }

    /// A region that starts at byte 0 and contains only numbers of one type.
    pub fn array(element: Element) -> Region {
        let fields = vec![Field { offset: 0, element }];
        Region { from: 0, stride: element.size as u64, fields, padding: Vec::new() }
    }

    pub fn untyped(from: u64) -> Region {
        Region { from, stride: 1, fields: Vec::new(), padding: Vec::new() }
    }

    pub fn array_of(from: u64, item: &PointeeType) -> Region {
        let mut fields = Vec::new();
        for &(offset, scalar) in &item.fields {
            let element = match scalar {
                Scalar::Number(element) => element,
                Scalar::Pointer => ADDRESS,
            };
            fields.push(Field { offset, element });
        }
        let region = Region { from, stride: item.size, fields, padding: item.padding.clone() };
        if region.check().is_ok() { region } else { Region::untyped(from) }
    }

    pub fn is_typed(&self) -> bool {
        !self.fields.is_empty()
    }

    /// The element type, if the region is an array of numbers. An untyped region counts as an array of bytes.
    pub fn element(&self) -> Option<Element> {
        match self.fields[..] {
            [] if self.padding.is_empty() => Some(Element::U8),
            [only] if only.element.size as u64 == self.stride => Some(only.element),
            _ => None,
        }
    }

    /// Whether an item would start at this byte.
    pub fn is_item_start(&self, byte: u64) -> bool {
        byte.abs_diff(self.from).is_multiple_of(self.stride)
    }

    /// Whether extending this region would describe the same types as `later`.
    pub fn is_continued_by(&self, later: &Region) -> bool {
        self.is_item_start(later.from)
            && self.stride == later.stride
            && self.fields == later.fields
            && self.padding == later.padding
    }

    /// The byte ranges of an item's fields and padding, in order.
    fn occupied(&self) -> Vec<Range<u64>> {
        let mut ranges = self.padding.clone();
        ranges.extend(self.fields.iter().map(|field| field.bytes()));
        ranges.sort_by_key(|bytes| bytes.start);
        ranges
    }

    /// The byte ranges of an item other than its padding, in order, each with the type that it is compared as.
    pub fn compared_ranges(&self) -> Vec<(Range<u64>, Element)> {
        let mut ranges: Vec<_> = self.fields.iter().map(|field| (field.bytes(), field.element)).collect();
        ranges.extend(gaps(self.occupied(), self.stride).into_iter().map(|untyped| (untyped, Element::U8)));
        ranges.sort_by_key(|(bytes, _)| bytes.start);
        ranges
    }

    pub fn check(&self) -> Result<()> {
        let mut covered = 0;
        for bytes in self.occupied() {
            if bytes.start < covered || bytes.is_empty() {
                bail!(Damaged, "two parts of an item overlap at byte {}", bytes.start);
            }
            covered = bytes.end;
        }
        if self.stride == 0 || covered > self.stride {
            bail!(Damaged, "a stride of {} leaves no room for an item", self.stride);
        }
        Ok(())
    }
}
