//! The kinds of code that an image can hold.

use serde::{Deserialize, Serialize};
use std::fmt;

/// What kind of code an image holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// A SPIR-V module.
    Spirv,
    /// LLVM bitcode.
    Bitcode,
    /// A CUDA fat binary of PTX and cubins.
    Fatbin,
    /// NVIDIA's virtual assembly.
    Ptx,
    /// NVIDIA machine code.
    Cubin,
    /// A clang offload bundle of AMD code objects.
    Bundle,
    /// An AMD code object.
    Hsaco,
    /// Intel GPU machine code.
    Zebin,
    /// Intel GPU machine code in the patch-token format that came before zebin.
    IntelLegacy,
    /// Intel GPU machine code for several devices, in an `ar` archive.
    Archive,
    /// Code compiled ahead of time for Intel's OpenCL CPU device.
    IntelCpu,
    /// The ELF wrapper around the SPIR-V or GPU code of Intel's OpenMP offloading.
    #[serde(rename = "intel-openmp")]
    IntelOpenMp,
    /// Any other ELF file.
    Elf,
    /// None of these.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Format {
    /// The name used in JSON, such as `spirv`.
    pub fn name(self) -> &'static str {
        self.name_and_extension().0
    }

    /// The usual file extension, such as `spv`.
    pub fn extension(self) -> &'static str {
        self.name_and_extension().1
    }

    fn name_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Format::Spirv => ("spirv", "spv"),
            Format::Bitcode => ("bitcode", "bc"),
            Format::Fatbin => ("fatbin", "fatbin"),
            Format::Ptx => ("ptx", "ptx"),
            Format::Cubin => ("cubin", "cubin"),
            Format::Bundle => ("bundle", "hipfb"),
            Format::Hsaco => ("hsaco", "hsaco"),
            Format::Zebin => ("zebin", "zebin"),
            Format::IntelLegacy => ("intel-legacy", "bin"),
            Format::Archive => ("archive", "ar"),
            Format::IntelCpu => ("intel-cpu", "bin"),
            Format::IntelOpenMp => ("intel-openmp", "elf"),
            Format::Elf => ("elf", "elf"),
            Format::Unknown => ("unknown", "bin"),
        }
    }

    #[doc(hidden)]
    pub fn has_parts(self) -> bool {
        matches!(self, Format::Fatbin | Format::Bundle | Format::Archive | Format::IntelOpenMp)
    }

    /// The SYCL target that takes this format, for a payload that comes with no record.
    pub(crate) fn target(self) -> Option<&'static str> {
        match self {
            Format::Spirv | Format::IntelOpenMp => Some("spir64"),
            Format::Fatbin | Format::Ptx | Format::Cubin => Some("nvptx64"),
            Format::Bundle | Format::Hsaco => Some("amdgcn"),
            Format::Zebin | Format::IntelLegacy | Format::Archive => Some("spir64_gen"),
            Format::IntelCpu => Some("spir64_x86_64"),
            Format::Bitcode | Format::Elf | Format::Unknown => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Whether code is explicit SIMD.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Esimd {
    Scalar,
    Esimd,
    /// Scalar and ESIMD kernels together, or scalar kernels that call ESIMD functions.
    Mixed,
}

impl Esimd {
    pub fn name(self) -> &'static str {
        match self {
            Esimd::Scalar => "scalar",
            Esimd::Esimd => "ESIMD",
            Esimd::Mixed => "mixed",
        }
    }
}
