//! A device as plain data. `None`, or an aspect that is not listed, means unknown.

mod builtin;
mod selector;

pub use builtin::describe;
pub use selector::Selector;

use crate::model::arch;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    Cuda,
    #[serde(rename = "opencl")]
    OpenCl,
    LevelZero,
    Hip,
    NativeCpu,
    /// No backend of the SYCL runtime: SPIR-V is translated for it.
    Wgpu,
}

impl Backend {
    pub const ALL: [Backend; 6] =
        [Backend::Cuda, Backend::OpenCl, Backend::LevelZero, Backend::Hip, Backend::NativeCpu, Backend::Wgpu];

    pub fn name(self) -> &'static str {
        ["cuda", "opencl", "level_zero", "hip", "native_cpu", "wgpu"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["CUDA", "OpenCL", "Level Zero", "HIP", "Native CPU", "wgpu"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Gpu,
    Cpu,
    Accelerator,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["gpu", "cpu", "accelerator"][self as usize]
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Device {
    /// The selector that picks it, such as `cuda:0`, or the name of a built-in description.
    pub id: String,
    pub name: String,
    pub backend: Backend,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// The number among its backend's devices.
    #[serde(default)]
    pub index: usize,
    /// As SYCL names it, such as `nvidia_gpu_sm_90`.
    pub arch: Option<String>,
    /// Whether it has each aspect that anything is known about.
    #[serde(default)]
    pub aspects: BTreeMap<String, bool>,
    pub max_work_group_size: Option<u64>,
    /// With x first.
    pub max_work_item_sizes: Option<[u64; 3]>,
    pub sub_group_sizes: Option<Vec<u32>>,
    pub native_bfloat16: Option<bool>,
    pub driver: Option<String>,
}

impl Device {
    /// A device of which nothing more is known yet.
    pub fn new(backend: Backend, index: usize, kind: Kind, name: String) -> Device {
        let kinds = [Kind::Gpu, Kind::Cpu, Kind::Accelerator].map(|other| (other.name().to_owned(), other == kind));
        Device {
            id: format!("{}:{index}", backend.name()),
            name,
            backend,
            kind,
            index,
            arch: None,
            aspects: kinds.into(),
            max_work_group_size: None,
            max_work_item_sizes: None,
            sub_group_sizes: None,
            native_bfloat16: None,
            driver: None,
        }
    }

    pub fn set_aspects<const N: usize>(&mut self, aspects: [(&str, bool); N]) {
        self.aspects.extend(aspects.map(|(name, is_present)| (name.to_owned(), is_present)));
    }

    /// The architecture as images name it, such as `sm_90`.
    pub fn image_arch(&self) -> Option<String> {
        arch::canonical(self.arch.as_ref()?)
    }

    pub fn takes_spirv(&self) -> bool {
        matches!(self.backend, Backend::OpenCl | Backend::LevelZero | Backend::Wgpu)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}

/// What `devices --json` prints, and `--for` reads back.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub schema: u32,
    pub devices: Vec<Device>,
    /// What was looked for and not found, with what to install.
    #[serde(default)]
    pub missing: Vec<String>,
}
