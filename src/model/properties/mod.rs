//! Property sets: what the compiler tells the runtime about an image.

pub mod aspects;
mod decode;
pub mod describe;
pub mod text;

pub use decode::{DeviceGlobal, Requirements, SpecConstant, counted_function};

use crate::base::error::Result;
use crate::base::view;
use crate::base::view::View;
use compact_str::CompactString;
use smallvec::SmallVec;
use std::borrow::Cow;

/// The names of the sets that are understood here.
pub mod set {
    pub const REQUIREMENTS: &str = "SYCL/device requirements";
    pub const SPEC_CONSTANTS: &str = "SYCL/specialization constants";
    pub const SPEC_DEFAULTS: &str = "SYCL/specialization constants default values";
    pub const ARGUMENT_MASKS: &str = "SYCL/kernel param opt";
    pub const KERNEL_NAMES: &str = "SYCL/kernel names";
    pub const MISC: &str = "SYCL/misc properties";
    pub const DEVICE_GLOBALS: &str = "SYCL/device globals";
    pub const EXPORTS: &str = "SYCL/exported symbols";
    pub const IMPORTS: &str = "SYCL/imported symbols";
    pub const PROGRAM_METADATA: &str = "SYCL/program metadata";
    pub const VIRTUAL_FUNCTIONS: &str = "SYCL/virtual functions";
    pub const IMPLICIT_LOCAL: &str = "SYCL/implicit local arg";
    pub const ASSERTS: &str = "SYCL/assert used";
    pub const LIBRARY_MASK: &str = "SYCL/devicelib req mask";
    pub const LIBRARY: &str = "SYCL/devicelib metadata";
    pub const REGISTERED_KERNELS: &str = "SYCL/registered kernels";
    pub const HOST_PIPES: &str = "SYCL/host pipes";
    pub const SYCLBIN_GLOBAL: &str = "SYCLBIN/global metadata";
}

/// Names and values are mostly short, and a library has a hundred thousand, so they are kept inline.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Number(u32),
    Bytes { bits: u64, data: SmallVec<[u8; 16]> },
}

impl Value {
    /// Reads a byte array, which starts with its length in bits.
    pub fn from_array(array: View) -> Result<Value> {
        let bits = array.u64(0)?;
        Ok(Value::Bytes {
            bits,
            data: SmallVec::from_slice(array.slice(8, bits.div_ceil(8), "a property's value")?.bytes),
        })
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Value::Number(_) => &[],
            Value::Bytes { data, .. } => data,
        }
    }

    /// Producers disagree on whether some numbers are numbers or four bytes.
    pub fn number(&self) -> Option<u32> {
        match self {
            Value::Number(number) => Some(*number),
            Value::Bytes { .. } => self.words().next(),
        }
    }

    pub fn words(&self) -> impl Iterator<Item = u32> {
        self.bytes().as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))
    }

    pub fn double_words(&self) -> impl Iterator<Item = u64> {
        self.bytes().as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
    }

    pub fn text(&self) -> Cow<'_, str> {
        view::text(view::until_nul(self.bytes()))
    }
}

impl FromIterator<u8> for Value {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Value {
        let data: SmallVec<_> = bytes.into_iter().collect();
        Value::Bytes { bits: 8 * data.len() as u64, data }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Property {
    pub key: CompactString,
    pub value: Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Set {
    pub name: CompactString,
    pub properties: Vec<Property>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Properties {
    pub sets: Vec<Set>,
    pub numbering: aspects::Numbering,
}

impl Properties {
    pub fn set(&self, name: &str) -> &[Property] {
        self.sets.iter().find(|set| set.name == name).map_or(&[], |set| &set.properties)
    }

    /// Adds a property at the end of its set.
    pub fn insert(&mut self, set: &str, key: &str, value: Value) {
        let property = Property { key: key.into(), value };
        match self.sets.iter_mut().find(|known| known.name == set) {
            Some(known) => known.properties.push(property),
            None => self.sets.push(Set { name: set.into(), properties: vec![property] }),
        }
    }

    pub fn get(&self, set: &str, key: &str) -> Option<&Value> {
        self.set(set).iter().find(|property| property.key == key).map(|property| &property.value)
    }

    pub fn number(&self, set: &str, key: &str) -> Option<u32> {
        self.get(set, key)?.number()
    }

    /// The keys of a set that lists symbols, as the code spells them.
    pub fn symbols(&self, set: &str) -> impl Iterator<Item = &str> {
        self.set(set).iter().map(|property| symbol(&property.key))
    }

    /// What a set that is keyed by symbol says about this one.
    pub fn of_symbol(&self, set: &str, name: &str) -> Option<&Value> {
        self.set(set).iter().find(|property| symbol(&property.key) == name).map(|property| &property.value)
    }
}

/// A key without the `rtc_0$` that the run-time compiler puts before it, and not into the code.
pub fn symbol(key: &str) -> &str {
    key.strip_prefix("rtc_")
        .and_then(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('$'))
        .unwrap_or(key)
}
