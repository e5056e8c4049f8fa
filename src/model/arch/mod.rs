//! The architectures that machine code is compiled for.
//!
//! Images use names such as `sm_80`, `gfx90a`, `intel_gpu_pvc` and `x86_64`.

mod spelling;
mod tables;

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};
use std::fmt;
use tables::{FAMILIES, INTEL_GPUS};

// How each vendor's names start.
const NVIDIA: &str = "sm_";
const AMD: &str = "gfx";
const INTEL: &str = "intel_gpu_";
/// The one CPU architecture.
const CPU: &str = "x86_64";

/// What NVIDIA adds to a name for code that runs on only that architecture, or only on its family.
const SPECIFIC_SUFFIXES: [char; 2] = ['a', 'f'];
/// Compute capability 1.0.
const FIRST_SM: u32 = 10;

/// One architecture or family, by the name that images use. Architectures sort by that name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Arch(CompactString);

/// Whose hardware an architecture is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Nvidia,
    Amd,
    IntelGpu,
    Cpu,
    Unknown,
}

impl Arch {
    /// A name as a file has it, whether it is known here or not.
    pub fn verbatim(name: &str) -> Arch {
        Arch(name.into())
    }

    /// The Intel GPU of a hardware IP version. One that is not known is named by its numbers.
    pub fn of_ip_version(major: u32, minor: u32) -> Arch {
        match INTEL_GPUS.iter().find(|gpu| gpu.major == major && gpu.minor == minor) {
            Some(gpu) => Arch::intel(gpu.name),
            None => Arch::intel(format_args!("{major}_{minor}")),
        }
    }

    /// Every Intel GPU that is known, in the order of their IP versions.
    pub fn intel_gpus() -> impl Iterator<Item = Arch> {
        INTEL_GPUS.iter().map(|gpu| Arch::intel(gpu.name))
    }

    fn intel(short: impl fmt::Display) -> Arch {
        Arch(format_compact!("{INTEL}{short}"))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// The name without its vendor prefix, for tables and file names.
    pub fn short(&self) -> &str {
        self.0.strip_prefix(INTEL).unwrap_or(&self.0)
    }

    pub fn vendor(&self) -> Vendor {
        match self.name() {
            CPU => Vendor::Cpu,
            name if name.starts_with(NVIDIA) => Vendor::Nvidia,
            name if name.starts_with(AMD) => Vendor::Amd,
            name if name.starts_with(INTEL) => Vendor::IntelGpu,
            _ => Vendor::Unknown,
        }
    }

    /// 90 for `sm_90` and `sm_90a`.
    pub fn sm_number(&self) -> Option<u32> {
        let digits = self.0.strip_prefix(NVIDIA)?.trim_end_matches(SPECIFIC_SUFFIXES);
        digits.parse().ok().filter(|&number| number >= FIRST_SM)
    }

    /// Whether this is to `base` what `sm_90a` is to `sm_90`.
    pub fn is_variant_of(&self, base: &Arch) -> bool {
        self.vendor() == Vendor::Nvidia && self.0.strip_suffix(SPECIFIC_SUFFIXES) == Some(base.name())
    }

    /// The architectures that a family such as `intel_gpu_dg2` stands for; none for any other.
    pub fn members(&self) -> Vec<Arch> {
        let short = self.0.strip_prefix(INTEL);
        match FAMILIES.iter().find(|family| short == Some(family.name)) {
            Some(family) => family.members.iter().map(Arch::intel).collect(),
            None => Vec::new(),
        }
    }

    /// Whether this is `other` itself, or a family that holds it. AMD's feature suffixes do not count.
    pub fn covers(&self, other: &Arch) -> bool {
        self.without_features() == other.without_features() || self.members().contains(other)
    }

    /// `gfx90a` for `gfx90a:xnack+`.
    fn without_features(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

// The same, for callers that hold names as strings.

/// The major version, minor version and short name of each of [`Arch::intel_gpus`].
pub const GPUS: &[(u32, u32, &str)] = &{
    let mut rows = [(0, 0, ""); INTEL_GPUS.len()];
    let mut index = 0;
    while index < rows.len() {
        let gpu = &INTEL_GPUS[index];
        rows[index] = (gpu.major, gpu.minor, gpu.name);
        index += 1;
    }
    rows
};

pub fn typed(text: &str) -> Option<String> {
    Arch::typed(text).map(|arch| arch.0.into())
}

pub fn canonical(spelling: &str) -> Option<String> {
    Arch::canonical(spelling).map(|arch| arch.0.into())
}

pub fn of_ip_version(major: u32, minor: u32) -> String {
    Arch::of_ip_version(major, minor).0.into()
}

pub fn members(family: &str) -> Vec<String> {
    Arch::verbatim(family).members().into_iter().map(|arch| arch.0.into()).collect()
}

pub fn covers(wide: &str, arch: &str) -> bool {
    Arch::verbatim(wide).covers(&Arch::verbatim(arch))
}

pub fn sm_number(arch: &str) -> Option<u32> {
    Arch::verbatim(arch).sm_number()
}

pub fn short(arch: &str) -> &str {
    arch.strip_prefix(INTEL).unwrap_or(arch)
}
