//! What an image is compiled for.

use super::arch::Arch;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::fmt;

/// The first part of a target triple, which is all that the runtime looks at. Targets sort by name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(from = "String", into = "String")]
pub enum Target {
    /// SPIR-V, for the driver to compile.
    #[strum(serialize = "spir64")]
    Spir64,
    /// Intel GPU machine code.
    #[strum(serialize = "spir64_gen")]
    Spir64Gen,
    /// Machine code for Intel's OpenCL CPU device.
    #[strum(serialize = "spir64_x86_64")]
    Spir64X86_64,
    /// Code for NVIDIA GPUs.
    #[strum(serialize = "nvptx64")]
    Nvptx64,
    /// Code for AMD GPUs.
    #[strum(serialize = "amdgcn")]
    Amdgcn,
    /// Any other, by the name in the file.
    #[strum(default)]
    Other(String),
}

impl Target {
    /// [`Target::Nvptx64`] for `nvptx64-nvidia-cuda`.
    pub fn of_triple(triple: &str) -> Target {
        Target::from(target_of_triple(triple))
    }

    /// The name that the runtime uses, such as `spir64_gen`.
    pub fn name(&self) -> &str {
        match self {
            Target::Other(name) => name,
            known => known.into(),
        }
    }
}

impl From<String> for Target {
    fn from(name: String) -> Target {
        Target::from(name.as_str())
    }
}

impl From<Target> for String {
    fn from(target: Target) -> String {
        target.name().to_owned()
    }
}

impl Default for Target {
    fn default() -> Target {
        Target::Other(String::new())
    }
}

impl Ord for Target {
    fn cmp(&self, other: &Target) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for Target {
    fn partial_cmp(&self, other: &Target) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A target and its architectures, for a person: `nvptx64 sm_80,sm_90`.
pub fn target_label(target: &str, archs: &[String]) -> String {
    let mut label = target.to_owned();
    let mut separator = ' ';
    for name in archs {
        let arch = Arch::verbatim(name);
        // `spir64_x86_64` names its architecture already.
        if target.ends_with(arch.short()) {
            continue;
        }
        label.push(separator);
        label.push_str(arch.short());
        separator = ',';
    }
    label.truncate(label.trim_end().len());
    label
}

/// `nvptx64` for `nvptx64-nvidia-cuda`.
pub fn target_of_triple(triple: &str) -> &str {
    triple.split('-').next().unwrap_or(triple)
}
