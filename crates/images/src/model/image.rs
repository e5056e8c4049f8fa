//! An image: one piece of device code, for one target.

use super::arch::Arch;
use super::code_part::{CodePart, CodeParts};
use super::format::Format;
use super::properties::aspects::Aspect;
use super::properties::{Properties, set};
use super::resources::{InvalidKernels, KernelResources};
use super::target::{Offload, Target, target_label};
use bytes::Bytes;
use imgtool_base::compression::{Compressed, Compression};
use imgtool_base::{Error, Result, View, names};
use imgtool_spirv::requirements::CompilerRequirements;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::sync::OnceLock;

/// One piece of device code, for one target.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Image {
    /// Its position in the file's registration order, from 0.
    pub index: usize,
    /// The programming model.
    pub offload: Offload,
    /// The target as the runtime names it: `spir64`, `spir64_gen`, `nvptx64`, `amdgcn`.
    pub target: String,
    /// The architectures that it holds code for; none for SPIR-V.
    pub archs: Vec<String>,
    /// The format after decompression.
    pub format: Format,
    /// Its compression, if any.
    pub compression: Option<Compression>,
    /// Where its stored bytes start in the file.
    pub offset: u64,
    /// Its size after decompression.
    pub size: u64,
    /// The mangled names of its kernels.
    pub kernels: Vec<String>,
    /// The error that prevented reading all of it, if any.
    pub damage: Option<Error>,
    #[doc(hidden)]
    pub metadata: Metadata,
    #[doc(hidden)]
    pub contents: Contents,
    /// Its bytes, which it shares with its file.
    pub(crate) stored: Bytes,
    /// Set if decompressing it would exceed the file's budget.
    pub(crate) over_budget: Option<Error>,
}

/// What is known of an image's code, besides its kernels.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Names in the entry table that are not kernels, such as exported functions.
    pub other_entries: Vec<String>,
    /// For NVIDIA code, [`Format::code_name`] of each part. Unlike `archs`, these distinguish PTX from machine code.
    pub code_names: Vec<String>,
    pub parts: CodeParts,
    /// Whether the code itself is ESIMD, whatever the property says.
    pub esimd_code: Option<Esimd>,
    /// Whether the payload is SPIR-V that was compiled with `-g`.
    pub is_debug_spirv: bool,
    /// The parts that it had, if `slim` has removed its code.
    pub removed: Option<Vec<CodePart>>,
    /// Set for an image that was rebuilt from a listing, and so has no bytes.
    pub saved: Option<Box<SavedCode>>,
    /// The resources in the cubins of a fat binary, if the scan was asked to keep them.
    pub cubin_resources: Option<Box<KernelResources>>,
    /// The demangled name of each kernel, once it has been asked for.
    pub(crate) demangled: OnceLock<Vec<OnceLock<String>>>,
}

/// What a listing says about the code of an image.
#[derive(Debug, Clone, Default)]
pub struct SavedCode {
    pub stored_size: u64,
    pub resources: KernelResources,
    pub invalid_kernels: InvalidKernels,
    pub spirv: Option<CompilerRequirements>,
}

#[doc(hidden)]
impl Image {
    /// Its architecture, if it has exactly one.
    pub fn only_arch(&self) -> Option<&str> {
        self.archs.first().filter(|_| self.archs.len() == 1).map(String::as_str)
    }

    /// The public field `target`, parsed.
    pub fn target(&self) -> Target {
        Target::from(self.target.as_str())
    }

    /// The public field `archs`, parsed.
    pub fn archs(&self) -> Vec<Arch> {
        Arch::all_verbatim(&self.archs)
    }

    /// Its architectures for a listing, in which PTX for `sm_90` is `compute_90`.
    pub fn code_names(&self) -> &[String] {
        if self.contents.code_names.is_empty() { &self.archs } else { &self.contents.code_names }
    }

    /// The target and its architectures for text output, such as `nvptx64 sm_80`.
    pub fn label(&self) -> String {
        target_label(&self.target(), &self.archs())
    }

    /// Each kernel's mangled and demangled name.
    pub fn named_kernels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.kernels.iter().enumerate().map(|(position, kernel)| (kernel, self.demangled_kernel(position)))
    }

    /// The demangled name of one of its `kernels`. Demangling is slow, so it is done on first use and cached.
    pub fn demangled_kernel(&self, position: usize) -> &String {
        let all = self.contents.demangled.get_or_init(|| vec![OnceLock::new(); self.kernels.len()]);
        all[position].get_or_init(|| names::demangle(&self.kernels[position]))
    }
}

impl Image {
    /// The bytes as they are stored in the file.
    pub fn stored(&self) -> &[u8] {
        &self.stored
    }

    /// The bytes after decompression. Fails if they are damaged, or exceed the limit on what a file may expand to.
    pub fn data(&self) -> Result<Cow<'_, [u8]>> {
        match self.packed()? {
            Some(packed) => Ok(Cow::Owned(packed.unpack()?)),
            None => Ok(Cow::Borrowed(self.stored())),
        }
    }

    /// Calls `read` with the decompressed payload, and gives any error an offset in the file.
    #[doc(hidden)]
    pub fn open<T>(&self, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let outcome = match self.packed()? {
            Some(packed) => packed.open(self.offset, read),
            None => read(self.stored_view()),
        };
        outcome.map_err(|error| error.or_at(self.offset))
    }

    /// The number of bytes that it adds to the file.
    #[doc(hidden)]
    pub fn stored_size(&self) -> u64 {
        if self.metadata.shares_bytes {
            return 0;
        }
        self.contents.saved.as_ref().map_or(self.stored.len() as u64, |saved| saved.stored_size)
    }

    /// The SHA-256 of the decompressed payload, in hex.
    #[doc(hidden)]
    pub fn sha256(&self) -> Result<String> {
        self.open(|payload| Ok(sha256(payload.bytes)))
    }

    pub(crate) fn stored_view(&self) -> View<'_> {
        View { bytes: &self.stored, offset: self.offset }
    }

    /// The stored bytes, if they are compressed. Every decompression starts here, so none can bypass the budget.
    fn packed(&self) -> Result<Option<Compressed<'_>>> {
        match &self.over_budget {
            Some(over_budget) => Err(over_budget.clone()),
            None => Compressed::sniff(self.stored_view()),
        }
    }

    /// The device features that it requires.
    pub fn aspects(&self) -> Vec<Aspect> {
        self.metadata.properties.aspects()
    }

    /// The symbols that another image has to define for it.
    #[doc(hidden)]
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.metadata.properties.symbols(set::IMPORTS)
    }

    /// Whether any of its code runs without being compiled first.
    #[doc(hidden)]
    pub fn has_machine_code(&self) -> bool {
        let is_ir = |format| matches!(format, Format::Spirv | Format::Bitcode | Format::Ptx);
        match self.format {
            _ if self.contents.removed.is_some() => false,
            Format::Fatbin => self.contents.parts.all.iter().any(|part| part.format == Format::Cubin),
            Format::Bundle => self.contents.parts.all.iter().any(|part| !is_ir(part.format)),
            format => !is_ir(format),
        }
    }

    /// Whether it is code of the GPU vendor's own programming model, which that vendor's runtime loads.
    #[doc(hidden)]
    pub fn is_cuda_or_hip(&self) -> bool {
        matches!(self.offload, Offload::Cuda | Offload::Hip)
    }

    /// Whether it is for LLVM's own SYCL runtime, and not for that of DPC++.
    #[doc(hidden)]
    pub fn is_for_llvm_runtime(&self) -> bool {
        self.metadata.origin == Origin::SyclFatbin || self.target() == Target::Spirv64
    }

    /// Whether it is machine code that a SYCLBIN lists as IR, which the runtime then mistakes for SPIR-V.
    #[doc(hidden)]
    pub fn is_mislabelled(&self) -> bool {
        let is_filed_as_ir = matches!(self.metadata.origin, Origin::Syclbin { native: false, .. });
        let may_be_ir = matches!(self.format, Format::Spirv | Format::Bitcode | Format::Unknown);
        is_filed_as_ir && !may_be_ir
    }

    /// Whether all its kernels are explicit SIMD, by its property or by its code.
    pub fn is_esimd(&self) -> bool {
        self.metadata.properties.is_esimd() || self.contents.esimd_code == Some(Esimd::Esimd)
    }

    /// Like [`Image::is_esimd`], but distinguishes mixed code from scalar code.
    #[doc(hidden)]
    pub fn esimd(&self) -> Esimd {
        if self.is_esimd() { Esimd::Esimd } else { self.contents.esimd_code.unwrap_or(Esimd::Scalar) }
    }

    /// How the ESIMD property and the code contradict each other, if they do.
    #[doc(hidden)]
    pub fn esimd_conflict(&self) -> Option<&'static str> {
        // Only the device link writes the property.
        if !self.metadata.origin.has_properties() || self.is_for_llvm_runtime() {
            return None;
        }
        let code = self.contents.esimd_code?;
        let is_flagged = self.metadata.properties.is_esimd();
        match code {
            Esimd::Esimd if !is_flagged => Some("the code is ESIMD, but isEsimdImage is absent"),
            Esimd::Scalar if is_flagged => Some("isEsimdImage is set, but the code is scalar"),
            Esimd::Mixed if is_flagged => Some("isEsimdImage is set, but some kernels are scalar"),
            _ => None,
        }
    }
}

/// The SHA-256 of `bytes`, in hex.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// What the container says about an image.
#[derive(Debug, Clone, Default)]
pub struct Metadata {
    pub origin: Origin,
    pub compile_options: String,
    pub link_options: String,
    pub properties: Properties,
    /// Whether the image was extracted, and its metadata was restored from the manifest.
    pub is_restored: bool,
    /// Set for a registered image.
    pub record: Option<RecordFields>,
    /// Whether its record points at the bytes of an earlier image, as after `slim`.
    pub shares_bytes: bool,
}

/// The file offsets of the fields of an image's record that a writer needs.
#[derive(Debug, Clone, Copy)]
pub struct RecordFields {
    /// The byte that says whether the payload is compressed.
    pub format: u64,
    /// The pointers to the start and the end of the payload.
    pub payload: [u64; 2],
    /// The pointers to the start and the end of the table of entries.
    pub entries: [u64; 2],
    /// The same for the table of property sets, which is the last field.
    pub sets: [u64; 2],
}

impl Metadata {
    /// The metadata of an image with no options and no properties.
    pub(crate) fn of_origin(origin: Origin) -> Metadata {
        Metadata { origin, ..Metadata::default() }
    }
}

/// Where in its file an image was found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    /// In the record array of the file's `descriptor`th descriptor.
    Registered { descriptor: usize },
    /// In an abstract module of a SYCLBIN, listed as native code or as IR.
    Syclbin { module: usize, native: bool },
    /// In an offload binary that is handed whole to LLVM's own SYCL runtime.
    SyclFatbin,
    /// Among the file's other data, where no SYCL runtime looks.
    Unregistered,
    /// In an object, before the device link.
    Unlinked,
    /// With no SYCL metadata around it.
    #[default]
    Bare,
}

impl Origin {
    /// Whether an image of this origin has the properties that the device link writes.
    pub fn has_properties(self) -> bool {
        matches!(self, Origin::Registered { .. } | Origin::Syclbin { .. })
    }
}

/// Whether code is explicit SIMD.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Esimd {
    Scalar,
    Esimd,
    /// Scalar and ESIMD kernels together, or scalar kernels that call ESIMD functions.
    Mixed,
}

impl Esimd {
    /// The name in text output, which can differ from that in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Esimd::Scalar => "scalar",
            Esimd::Esimd => "ESIMD",
            Esimd::Mixed => "mixed",
        }
    }
}
