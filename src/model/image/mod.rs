//! An image: one piece of device code, for one target.

use super::arch::Arch;
use super::format::{Esimd, Format};
use super::properties::aspects::Aspect;
use super::properties::{Properties, set};
use super::target::{Target, target_label};
use crate::base::compression::{Compression, Packed};
use crate::base::error::{Error, Result};
use crate::base::names;
use crate::base::view::View;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::sync::OnceLock;

/// The programming model that an image belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Offload {
    /// SYCL.
    #[default]
    Sycl,
    /// CUDA.
    Cuda,
    /// HIP.
    Hip,
    /// OpenMP target offloading.
    OpenMp,
}

impl Offload {
    /// The name used in JSON, such as `sycl`.
    pub fn name(self) -> &'static str {
        match self {
            Offload::Sycl => "sycl",
            Offload::Cuda => "cuda",
            Offload::Hip => "hip",
            Offload::OpenMp => "openmp",
        }
    }
}

/// How an image sits in its file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    /// In the record array of the file's `descriptor`th descriptor.
    Registered { descriptor: usize },
    /// In an abstract module of a SYCLBIN, filed as native code or as IR.
    Syclbin { module: usize, native: bool },
    /// In an object, before the device link.
    Unlinked,
    /// With no SYCL metadata around it.
    #[default]
    Bare,
}

/// One piece of device code, for one target.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Image {
    /// The place in its file's registration order, from 0.
    pub index: usize,
    /// The programming model.
    pub offload: Offload,
    /// The target as the runtime names it: `spir64`, `spir64_gen`, `nvptx64`, `amdgcn`.
    pub target: String,
    /// The architectures that it holds code for; none for SPIR-V.
    pub archs: Vec<String>,
    /// The format after decompression.
    pub format: Format,
    /// How it is stored, if not plainly.
    pub compression: Option<Compression>,
    /// Where its stored bytes start in the file.
    pub offset: u64,
    /// Its size after decompression.
    pub size: u64,
    /// The mangled names of its kernels.
    pub kernels: Vec<String>,
    /// Why it could not be read whole.
    pub damage: Option<Error>,
    #[doc(hidden)]
    pub metadata: Metadata,
    #[doc(hidden)]
    pub contents: Contents,
    pub(crate) storage: Storage,
}

/// What the container says about an image.
#[derive(Debug, Clone, Default)]
pub struct Metadata {
    pub origin: Origin,
    pub compile_options: String,
    pub link_options: String,
    pub properties: Properties,
    /// Whether the image was extracted, and has got all this back from the manifest.
    pub is_restored: bool,
}

impl Metadata {
    pub fn of_origin(origin: Origin) -> Metadata {
        Metadata { origin, ..Metadata::default() }
    }
}

/// What is known of an image's code, besides its kernels.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Names in the entry table that are not kernels, such as exported functions.
    pub other_entries: Vec<String>,
    /// What the code says, whatever the property does.
    pub esimd_code: Option<Esimd>,
    /// Of each kernel.
    pub(crate) demangled: OnceLock<Vec<String>>,
}

/// An image's bytes, which it borrows from its file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Storage {
    pub stored: Bytes,
    /// Why they are never to be decompressed.
    pub refusal: Option<Error>,
}

impl Image {
    /// The bytes as they lie in the file.
    pub fn stored(&self) -> &[u8] {
        &self.storage.stored
    }

    /// The bytes after decompression. It is an error if they are damaged, or past the limit on what a file may expand to.
    pub fn data(&self) -> Result<Cow<'_, [u8]>> {
        Ok(match self.packed()? {
            Some(packed) => packed.unpack()?.into(),
            None => self.stored().into(),
        })
    }

    /// The device features that it requires.
    pub fn aspects(&self) -> Vec<Aspect> {
        self.metadata.properties.aspects()
    }

    /// Whether all its kernels are explicit SIMD, by its property or by its code.
    pub fn is_esimd(&self) -> bool {
        self.metadata.properties.is_esimd() || self.contents.esimd_code == Some(Esimd::Esimd)
    }

    fn packed(&self) -> Result<Option<Packed<'_>>> {
        match &self.storage.refusal {
            Some(refusal) => Err(refusal.clone()),
            None => Packed::sniff(self.stored_view()),
        }
    }

    pub(crate) fn stored_view(&self) -> View<'_> {
        View { bytes: &self.storage.stored, offset: self.offset }
    }
}

#[doc(hidden)]
impl Image {
    /// Calls `read` with the plain payload, and places its errors in the file.
    pub fn open<T>(&self, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let outcome = match self.packed()? {
            Some(packed) => packed.open(self.offset, read),
            None => read(self.stored_view()),
        };
        outcome.map_err(|error| error.or_at(self.offset))
    }

    pub fn stored_size(&self) -> u64 {
        self.storage.stored.len() as u64
    }

    /// Each kernel's mangled and demangled name. Demangling is slow, so it is done once and late.
    pub fn named_kernels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.kernels.iter().zip(
            self.contents.demangled.get_or_init(|| self.kernels.iter().map(|name| names::demangle(name)).collect()),
        )
    }

    pub fn sha256(&self) -> Result<String> {
        self.open(|payload| Ok(sha256(payload.bytes)))
    }

    pub fn esimd(&self) -> Esimd {
        if self.is_esimd() { Esimd::Esimd } else { self.contents.esimd_code.unwrap_or(Esimd::Scalar) }
    }

    /// How the ESIMD property and the code contradict each other, if they do.
    pub fn esimd_conflict(&self) -> Option<&'static str> {
        match (self.metadata.properties.is_esimd(), self.contents.esimd_code?) {
            _ if matches!(self.metadata.origin, Origin::Unlinked | Origin::Bare) => None,
            (false, Esimd::Esimd) => Some("the code is ESIMD, but isEsimdImage is absent"),
            (true, Esimd::Scalar) => Some("isEsimdImage is set, but the code is scalar"),
            (true, Esimd::Mixed) => Some("isEsimdImage is set, but some kernels are scalar"),
            _ => None,
        }
    }

    /// Whether a SYCLBIN files machine code as IR, which the runtime takes for SPIR-V.
    pub fn is_mislabelled(&self) -> bool {
        matches!(self.metadata.origin, Origin::Syclbin { native: false, .. })
            && !matches!(self.format, Format::Spirv | Format::Bitcode | Format::Unknown)
    }

    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.metadata.properties.symbols(set::IMPORTS)
    }

    /// Its target, as a type. The field of this name is the released form.
    pub fn target(&self) -> Target {
        Target::from(self.target.as_str())
    }

    /// Its architectures, as a type. The field of this name is the released form.
    pub fn archs(&self) -> Vec<Arch> {
        self.archs.iter().map(|name| Arch::verbatim(name)).collect()
    }

    /// `nvptx64 sm_80`, or just the target.
    pub fn label(&self) -> String {
        target_label(&self.target, &self.archs)
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
