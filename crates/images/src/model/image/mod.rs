//! An image: one piece of device code, for one target.

mod esimd;
mod metadata;
mod storage;

pub use esimd::Esimd;
pub use metadata::{Metadata, Origin};
pub(crate) use storage::Storage;
pub use storage::sha256;

use super::arch::Arch;
use super::format::Format;
use super::target::{Target, target_label};
use imgtool_base::compression::Compression;
use imgtool_base::error::Error;
use imgtool_base::names;
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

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

/// What is known of an image's code, besides its kernels.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Names in the entry table that are not kernels, such as exported functions.
    pub other_entries: Vec<String>,
    /// Of NVIDIA code, [`Format::code_name`] of each part. Unlike the architectures, they tell PTX from machine code.
    pub code_names: Vec<String>,
    /// What the code says, whatever the property does.
    pub esimd_code: Option<Esimd>,
    /// The demangled name of each kernel, once one has been asked for.
    pub(crate) demangled: OnceLock<Vec<String>>,
}

#[doc(hidden)]
impl Image {
    /// Its target, as a type. The field of this name is the released form.
    pub fn target(&self) -> Target {
        Target::from(self.target.as_str())
    }

    /// Its architectures, as a type. The field of this name is the released form.
    pub fn archs(&self) -> Vec<Arch> {
        Arch::all_verbatim(&self.archs)
    }

    /// Its architectures for a listing, in which PTX for `sm_90` is `compute_90`.
    pub fn code_names(&self) -> &[String] {
        if self.contents.code_names.is_empty() { &self.archs } else { &self.contents.code_names }
    }

    /// `nvptx64 sm_80`, or just the target.
    pub fn label(&self) -> String {
        target_label(&self.target(), &self.archs())
    }

    /// Each kernel's mangled and demangled name. Demangling is slow, so it is done once and late.
    pub fn named_kernels(&self) -> impl Iterator<Item = (&String, &String)> {
        let demangle_all = || self.kernels.iter().map(|name| names::demangle(name)).collect();
        let demangled = self.contents.demangled.get_or_init(demangle_all);
        self.kernels.iter().zip(demangled)
    }
}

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
