//! `launch.json`, which users store. docs/reference/recordings.md describes it. A change needs a new [`SCHEMA`].

use super::Region;
use crate::kernel_argument::{KernelArgument, hex_digits};
use imgtool_analysis::report::extract::{self, RawProperties};
use imgtool_images::model::Image;
use imgtool_images::model::properties::aspects::{Aspect, Numbering};
use imgtool_images::model::properties::{set, symbol};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use std::fmt;

/// The schema version that is written. Earlier versions are read too, and lack the keys that have a default here.
pub const SCHEMA: u32 = 3;
pub const FILE: &str = "launch.json";
/// The files that hold many small allocations back to back.
pub const PACK_BEFORE: &str = "allocations.before.npy";
pub const PACK_AFTER: &str = "allocations.after.npy";

/// Gives each of many allocations one line, since indentation would be most of the file.
fn serialize_allocations<S: Serializer>(allocations: &[Allocation], serializer: S) -> Result<S::Ok, S::Error> {
    if allocations.iter().all(|allocation| allocation.contents.at.is_none()) {
        return allocations.serialize(serializer);
    }
    let lines: Result<Vec<_>, _> = allocations.iter().map(serde_json::value::to_raw_value).collect();
    lines.map_err(ser::Error::custom)?.serialize(serializer)
}

/// One recorded launch. Sizes are in SYCL order, and file names are relative to the recording's folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub schema: u32,
    pub kernel: String,
    /// The name of the device that ran it.
    pub device: String,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub offset: Option<Vec<u64>>,
    /// The sub-group size that the driver had compiled the kernel for, if it reported one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_group_size: Option<u32>,
    /// Whether all work-groups ran at once, which a device-wide barrier needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cooperative: bool,
    pub outcome: Outcome,
    /// Why the launch did not finish, if that is known.
    pub cause: Option<String>,
    /// A sentence for each thing that the kernel may need and that could not be recorded.
    pub gaps: Vec<String>,
    pub arguments: Vec<RecordedArgument>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invalid_pointers: Vec<InvalidPointer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invalid_pointers_in_memory: Vec<InvalidPointerInMemory>,
    #[serde(serialize_with = "serialize_allocations")]
    pub allocations: Vec<Allocation>,
    pub globals: Vec<RecordedGlobal>,
    /// The kernel's own module, then the modules that it was linked with.
    pub modules: Vec<Module>,
    pub link_options: String,
}

/// How the program's own launch ended. Memory is recorded after the launch only if it finished.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Finished,
    /// The program crashed or was stopped during the launch, or the kernel ran for too long.
    Unfinished,
    /// The driver gave an error.
    Failed,
}

pub type RecordedArgument = KernelArgument<RelativeAddress>;

/// A pointer in an argument that points to no live allocation. Its description is also one of [`Launch::gaps`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InvalidPointer {
    /// A position in [`Launch::arguments`].
    pub argument: usize,
    /// The pointer's byte offset in a struct. `None` if the argument itself is the pointer.
    pub at: Option<usize>,
    pub address: Address,
    pub memory: InvalidMemory,
}

/// An invalid pointer in an allocation or a global. The recorded bytes keep its original address.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InvalidPointerInMemory {
    pub holder: MemoryName,
    pub at: usize,
    pub address: Address,
    pub memory: InvalidMemory,
}

/// The name of the allocation or the global that contains a pointer.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum MemoryName {
    #[strum(to_string = "buffer {0}")]
    Allocation(String),
    #[strum(to_string = "the global {0}")]
    Global(String),
}

impl fmt::Display for InvalidPointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(at) = self.at {
            write!(f, "at byte {at}, ")?;
        }
        write!(f, "parameter {} points to {}", self.argument, self.memory)
    }
}

impl fmt::Display for InvalidPointerInMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at byte {}, {} points to {}", self.at, self.holder, self.memory)
    }
}

/// What an [`InvalidPointer`] points to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum InvalidMemory {
    #[strum(to_string = "memory that the program had freed")]
    Freed,
    /// Memory that the driver did not allocate, such as the heap.
    #[strum(to_string = "host memory that is not USM")]
    Host,
}

/// An address relative to the start of an allocation. It may be out of bounds, as for a 1-based array.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RelativeAddress {
    /// The name of the allocation.
    pub allocation: String,
    pub offset: i64,
}

/// Memory that the kernel can reach.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Allocation {
    /// The index of the first argument that points to the allocation, or else `A.N` for the Nth one that is reached
    /// through a pointer in A.
    pub name: String,
    pub kind: MemoryKind,
    /// The address in the recorded program, which recorded pointers refer to. An OpenCL buffer object has none.
    pub address: Option<Address>,
    /// Whether the contents include pointers, which a replay has to relocate.
    pub has_pointers: bool,
    /// The offsets of the out-of-bounds pointers to this allocation, such as the base of a 1-based array.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside_offsets: Vec<i64>,
    #[serde(flatten)]
    pub contents: Contents,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryKind {
    Device,
    Shared,
    Host,
    Buffer,
}

/// A device global. One without `device_image_scope` is a pointer to an allocation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordedGlobal {
    /// The name in the source.
    pub name: String,
    /// The name by which the driver looks the variable up.
    pub symbol: String,
    #[serde(flatten)]
    pub contents: Contents,
}

/// The recorded contents of an allocation or a global.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contents {
    pub size: u64,
    /// The name of the `.npy` file with the contents before the launch.
    pub before: String,
    pub after: Option<String>,
    /// If the files hold other allocations too, the offset of this one in their arrays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<u64>,
    /// The types that were inferred from the code, in order of offset.
    pub layout: Vec<Region>,
}

/// One module of device code, exactly as the driver received it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Module {
    pub file: String,
    pub compile_options: String,
    /// The specialization constants that were set.
    pub constants: Vec<Constant>,
    /// `None` for code that is in no loaded file, such as that of a SYCLBIN.
    pub origin: Option<Origin>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Constant {
    pub id: u32,
    #[serde(rename = "hex", with = "hex_digits")]
    pub value: Vec<u8>,
}

/// The image that a module was loaded from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    /// The name of the file, without its folder.
    pub file: String,
    pub image: usize,
    pub target: String,
    pub aspects: Vec<Aspect>,
    /// The image's properties, without those of its other kernels.
    pub properties: RawProperties,
}

/// The property sets with one entry for each kernel. An image can have thousands of kernels.
const PER_KERNEL_SETS: [&str; 4] = [set::ARGUMENT_MASKS, set::KERNEL_NAMES, set::IMPLICIT_LOCAL, set::ASSERTS];

impl Origin {
    pub fn of(file_name: &str, image: &Image, kernel: &str) -> Origin {
        let is_kept = |set: &str, key: &str| !PER_KERNEL_SETS.contains(&set) || symbol(key) == kernel;
        Origin {
            file: file_name.to_owned(),
            image: image.index,
            target: image.target.clone(),
            aspects: image.aspects(),
            properties: extract::raw_properties(&image.metadata.properties, is_kept),
        }
    }

    pub(super) fn restore(&self, image: &mut Image) {
        image.metadata.is_restored = true;
        extract::restore_raw_properties(&self.properties, &mut image.metadata.properties);
        image.metadata.properties.numbering = Numbering::of_named(&self.aspects);
    }
}

impl Launch {
    /// Describes each invalid pointer, in the words that [`Launch::gaps`] has for it.
    pub fn invalid_pointer_gaps(&self) -> impl Iterator<Item = String> {
        let in_memory = self.invalid_pointers_in_memory.iter().map(ToString::to_string);
        self.invalid_pointers.iter().map(ToString::to_string).chain(in_memory)
    }

    /// The contents of each allocation, and then of each global.
    pub fn contents(&self) -> impl Iterator<Item = &Contents> {
        let of_globals = self.globals.iter().map(|global| &global.contents);
        self.allocations.iter().map(|allocation| &allocation.contents).chain(of_globals)
    }

    /// The names of the files that the launch refers to. A name may occur more than once.
    pub fn files(&self) -> Vec<&str> {
        let mut files: Vec<&str> = self.modules.iter().map(|module| module.file.as_str()).collect();
        for contents in self.contents() {
            files.push(&contents.before);
            files.extend(contents.after.as_deref());
        }
        files
    }
}

/// Whether a file name cannot lead out of its folder, on any operating system.
pub fn is_plain_name(file: &str) -> bool {
    !file.is_empty() && !file.starts_with('.') && !file.contains(['/', '\\', ':'])
}

/// An address. It is written as `"0x7f00…"`, since some JSON parsers lose the low bits of a 64-bit number.
#[derive(Debug, Clone, Copy)]
pub struct Address(pub u64);

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Address, D::Error> {
        let text = String::deserialize(deserializer)?;
        let digits = text.strip_prefix("0x").ok_or_else(|| de::Error::custom("an address starts with 0x"))?;
        u64::from_str_radix(digits, 16).map(Address).map_err(de::Error::custom)
    }
}
