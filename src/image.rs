//! The model that every command works on: files, and the images in them.

use crate::code::{self, Esimd, Format, Signatures, Summary};
use crate::compression::{Compression, Packed};
use crate::error::{Error, Result};
use crate::limits::Budget;
use crate::properties::aspects::Aspect;
use crate::properties::{Properties, set};
use crate::view::View;
use crate::{arch, names};
use bytes::Bytes;
use foldhash::HashSet;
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

/// The state of a kernel bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Input,
    Object,
    Executable,
}

impl State {
    pub fn name(self) -> &'static str {
        ["input", "object", "executable"][self as usize]
    }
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
    /// Names in the entry table that are not kernels, such as exported functions.
    #[doc(hidden)]
    pub other_entries: Vec<String>,
    #[doc(hidden)]
    pub origin: Origin,
    #[doc(hidden)]
    pub compile_options: String,
    #[doc(hidden)]
    pub link_options: String,
    #[doc(hidden)]
    pub properties: Properties,
    /// What the code says, whatever the property does.
    #[doc(hidden)]
    pub esimd_code: Option<Esimd>,
    /// Whether it was extracted, and has got its properties back from the manifest.
    #[doc(hidden)]
    pub is_restored: bool,
    /// Why it is never to be decompressed.
    pub(crate) refusal: Option<Error>,
    pub(crate) stored: Bytes,
    pub(crate) demangled: OnceLock<Vec<String>>,
}

impl Image {
    /// The bytes as they lie in the file.
    pub fn stored(&self) -> &[u8] {
        &self.stored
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
        self.properties.aspects()
    }

    /// Whether all its kernels are explicit SIMD, by its property or by its code.
    pub fn is_esimd(&self) -> bool {
        self.properties.is_esimd() || self.esimd_code == Some(Esimd::Esimd)
    }

    fn packed(&self) -> Result<Option<Packed<'_>>> {
        match &self.refusal {
            Some(refusal) => Err(refusal.clone()),
            None => Packed::sniff(self.stored_view()),
        }
    }

    fn stored_view(&self) -> View<'_> {
        View { bytes: &self.stored, offset: self.offset }
    }
}

#[doc(hidden)]
impl Image {
    /// Calls `read` with the plain payload, and places its errors in the file.
    pub fn open<T>(&self, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let stored = self.stored_view();
        let part = code::Part { arch: None, stored, packed: self.packed()? };
        part.open(read).map_err(|error| error.or_at(self.offset))
    }

    /// The plain payload, checked as far as it can be before a driver sees it.
    pub fn verified_data(&self) -> Result<Bytes> {
        let data = self.open(|payload| code::verify(payload).map(|()| Bytes::copy_from_slice(payload.bytes)));
        data.map_err(|error| error.within(format_args!("image {}", self.index)))
    }

    pub fn stored_size(&self) -> u64 {
        self.stored.len() as u64
    }

    /// Each kernel's mangled and demangled name. Demangling is slow, so it is done once and late.
    pub fn named_kernels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.kernels
            .iter()
            .zip(self.demangled.get_or_init(|| self.kernels.iter().map(|name| names::demangle(name)).collect()))
    }

    pub fn sha256(&self) -> Result<String> {
        self.open(|payload| Ok(sha256(payload.bytes)))
    }

    pub fn signatures(&self) -> Result<Signatures> {
        self.open(code::signatures)
    }

    pub fn esimd(&self) -> Esimd {
        if self.is_esimd() { Esimd::Esimd } else { self.esimd_code.unwrap_or(Esimd::Scalar) }
    }

    /// How the ESIMD property and the code contradict each other, if they do.
    pub fn esimd_conflict(&self) -> Option<&'static str> {
        match (self.properties.is_esimd(), self.esimd_code?) {
            _ if matches!(self.origin, Origin::Unlinked | Origin::Bare) => None,
            (false, Esimd::Esimd) => Some("the code is ESIMD, but isEsimdImage is absent"),
            (true, Esimd::Scalar) => Some("isEsimdImage is set, but the code is scalar"),
            (true, Esimd::Mixed) => Some("isEsimdImage is set, but some kernels are scalar"),
            _ => None,
        }
    }

    /// Whether a SYCLBIN files machine code as IR, which the runtime takes for SPIR-V.
    pub fn is_mislabelled(&self) -> bool {
        matches!(self.origin, Origin::Syclbin { native: false, .. })
            && !matches!(self.format, Format::Spirv | Format::Bitcode | Format::Unknown)
    }

    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.properties.symbols(set::IMPORTS)
    }

    /// `nvptx64 sm_80`, or just the target.
    pub fn label(&self) -> String {
        target_label(&self.target, &self.archs)
    }

    /// Fills in what the payload says. `self.kernels` comes in as the container's entry table.
    pub(crate) fn inspect(&mut self, expansion: &Budget) -> Result<()> {
        self.size = self.stored_size();
        if let Some(Packed { method, size, .. }) = Packed::sniff(self.stored_view())? {
            self.compression = Some(method);
            if let Err(error) = expansion.spend(size) {
                let refusal = error.or_at(self.offset);
                self.refusal = Some(refusal.clone());
                return Err(refusal);
            }
            self.size = size;
        }
        let mut format = Format::Unknown;
        let summary = self.open(|payload| {
            format = Format::sniff(payload.bytes);
            Summary::of(payload)
        });
        self.format = format;
        let summary = summary?;
        if self.target.is_empty() {
            let target = summary.triple.as_deref().map(target_of_triple).or(format.target());
            self.target = target.unwrap_or("unknown").to_owned();
        }
        // These targets take nothing but the formats known here, so anything else is damage.
        if format == Format::Unknown
            && ["spir64", "nvptx64", "amdgcn"].contains(&self.target.as_str())
            && self.offload == Offload::Sycl
        {
            return Err(Error::at(self.offset, format_args!("the payload is not code for {}", self.target)));
        }
        self.esimd_code = summary.esimd;
        self.choose_archs(summary.archs);
        self.choose_kernels(summary.kernels);
        Ok(())
    }

    /// The payload knows best, unless it names only a family; then come the container and the options.
    fn choose_archs(&mut self, of_payload: Vec<String>) {
        let is_exact = !of_payload.is_empty() && of_payload.iter().all(|arch| arch::members(arch).is_empty());
        if is_exact {
            self.archs = of_payload;
        } else if self.archs.is_empty() && self.format != Format::Spirv {
            let mut options = self
                .compile_options
                .split([' ', '='])
                .skip_while(|word| !matches!(*word, "-device" | "--cuda-gpu-arch" | "--offload-arch"));
            let stated = self.properties.compile_target().or_else(|| options.nth(1).map(str::to_owned));
            let stated: Vec<_> = stated.iter().flat_map(|list| list.split(',')).filter_map(arch::canonical).collect();
            self.archs = if stated.is_empty() { of_payload } else { stated };
        }
    }

    fn choose_kernels(&mut self, of_payload: Option<Vec<String>>) {
        if of_payload.as_ref() == Some(&self.kernels) {
            return;
        }
        let in_payload: Option<HashSet<&str>> =
            of_payload.as_ref().map(|names| names.iter().map(String::as_str).collect());
        let has_table = matches!(self.origin, Origin::Registered { .. }) || !self.kernels.is_empty();
        if has_table {
            let exports: HashSet<&str> = self.properties.symbols(set::EXPORTS).collect();
            let is_kernel = |name: &String| {
                in_payload.as_ref().map_or(!exports.contains(name.as_str()), |names| names.contains(name.as_str()))
            };
            (self.kernels, self.other_entries) = std::mem::take(&mut self.kernels).into_iter().partition(is_kernel);
        } else if let (Some(names), Some(in_payload)) = (&of_payload, in_payload) {
            let is_twin =
                |name: &&String| name.strip_suffix(code::OFFSET_TWIN).is_some_and(|kernel| in_payload.contains(kernel));
            self.kernels = names.iter().filter(|name| !is_twin(name)).cloned().collect();
        }
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn target_label(target: &str, archs: &[String]) -> String {
    let archs: Vec<_> = archs.iter().map(|name| arch::short(name)).filter(|name| !target.ends_with(name)).collect();
    format!("{target} {}", archs.join(",")).trim_end().to_owned()
}

/// `nvptx64` for `nvptx64-nvidia-cuda`.
pub fn target_of_triple(triple: &str) -> &str {
    triple.split('-').next().unwrap_or(triple)
}

/// What a SYCLBIN says about itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Syclbin {
    pub version: u32,
    /// The version of the OffloadBinary around it, if there is one.
    pub envelope: Option<u32>,
    pub state: State,
    pub modules: usize,
}

/// One file, or one member of an archive or wheel.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct File {
    /// Its path. That of a member reads `archive!member`.
    pub path: String,
    /// What kind of file it is: `elf`, `pe`, `coff`, `syclbin`, `bundle`, `offload-binary` or `image`.
    pub container: &'static str,
    /// Its size.
    pub size: u64,
    /// Its images, in the order in which the runtime registers them.
    pub images: Vec<Image>,
    /// For a file without images, the reason, if the file shows one.
    pub note: Option<String>,
    /// Its place in the scan. Paths can repeat, as members of an archive do.
    #[doc(hidden)]
    pub number: usize,
    #[doc(hidden)]
    pub syclbin: Option<Syclbin>,
    #[doc(hidden)]
    pub data: Bytes,
    pub(crate) needs: crate::host::Needs,
}

#[doc(hidden)]
impl File {
    /// The last component of the path.
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }

    /// The SYCL runtime that a linked file needs, such as `libsycl.so.8`.
    pub fn runtime(&self) -> Option<String> {
        crate::host::summary::Summary::of(&self.data)?.runtime
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '!', '\\']).next().unwrap_or(path)
}
