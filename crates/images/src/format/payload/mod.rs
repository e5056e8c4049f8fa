//! Payloads: from the bytes of an image to its architectures, kernels, signatures and fingerprints.
//!
//! A payload is either a leaf or a collection of leaves, its [`parts`]. [`PayloadSummary::of`] reads as few pages as
//! possible. The other functions read more, and run only on the images that a command examines.

pub(crate) mod amd;
pub mod bitcode;
pub mod bundle;
mod cubin;
mod dwarf;
pub mod elf;
pub mod fatbin;
pub mod fingerprint;
mod full;
mod inspect;
pub mod intel;
mod leaves;
pub mod ptx;
pub mod removed;
mod resources;
mod signatures;
mod sniff;
pub mod spirv;
mod summary;
mod text;
pub mod undefined;

pub use full::FullReader;
pub(crate) use leaves::Leaf;
pub use leaves::{
    compiler_requirements, embedded_spirv, first_spirv, host_symbols, leaves, parts, read_leaves, verify,
};
pub use resources::{ResourceReader, invalid_kernels, resources};
pub(crate) use signatures::SignatureReader;
pub use signatures::signatures;
pub use summary::dedup_stable;
pub use text::{count_texts, ptx_usages, write_text};

use crate::model::{CodeParts, Esimd, Format, Version};
use imgtool_base::compression::Compressed;
use imgtool_base::hash::Hash;
use imgtool_base::{Result, View};

/// On NVIDIA and AMD, the suffix of the variant of a kernel that has a global offset parameter.
pub const GLOBAL_OFFSET_SUFFIX: &str = "_with_offset";

/// One piece of a payload that holds several.
pub struct Part<'a> {
    pub arch: Option<String>,
    /// For a member of an archive, its GPU as `ocloc -device` names it.
    pub device: Option<String>,
    pub stored: View<'a>,
    pub packed: Option<Compressed<'a>>,
    /// The formats that its header allows. Any other is damage, unless this is empty.
    pub expected: &'static [Format],
    /// Its header in a fat binary or an archive, or its id in a bundle.
    pub header: View<'a>,
    /// A hash of its header, without sizes and offsets.
    pub header_hash: Hash,
}

impl<'a> Part<'a> {
    fn plain(arch: Option<String>, stored: View<'a>) -> Self {
        let (header, header_hash) = Default::default();
        Part { arch, device: None, stored, packed: None, expected: &[], header, header_hash }
    }

    /// Calls `read` with the part's decompressed bytes.
    pub fn open<T>(&self, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        match self.packed {
            None => read(self.stored),
            Some(packed) => packed.open(self.stored.offset, read),
        }
    }
}

/// What a listing needs to know about a payload.
#[derive(Debug, Default)]
pub struct PayloadSummary {
    pub archs: Vec<String>,
    /// Empty in the summary of a single part.
    pub parts: CodeParts,
    /// The [`CodePart::version`](crate::model::CodePart::version) of a single part.
    pub version: Option<Version>,
    /// The [`CodeParts::has_debug_information`] of a single part.
    pub has_debug_information: bool,
    /// Whether it is SPIR-V that was compiled with `-g`. Baselines store the field above, so that one cannot count this.
    pub is_debug_spirv: bool,
    /// `None` where the format has no list of kernels that can be read.
    pub kernels: Option<Vec<String>>,
    pub esimd: Option<Esimd>,
    /// The target triple, where the payload states it.
    pub triple: Option<String>,
}
