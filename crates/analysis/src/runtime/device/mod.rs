//! A device as plain data. `None`, or an aspect that is not listed, means unknown.

mod builtin;
mod cuda_version;
mod describe;
mod matrix;
mod selector;

pub(crate) use builtin::Generation;
pub use cuda_version::CudaVersion;
pub use describe::{built_in_gpus, describe, describe_all};
pub(crate) use matrix::{MatrixUnit, MatrixUse};
pub use selector::{SELECTOR_VARIABLE, Selector};

use imgtool_images::model::{Arch, ProductFamily, Vendor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use strum::{IntoStaticStr, VariantArray};

/// The driver interface through which a device is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Backend {
    Cuda,
    #[serde(rename = "opencl")]
    #[strum(serialize = "opencl")]
    OpenCl,
    LevelZero,
    Hip,
    NativeCpu,
    /// Not a backend of the SYCL runtime: imgtool translates SPIR-V for wgpu.
    Wgpu,
    /// Not a backend of the SYCL runtime: imgtool interprets SPIR-V itself, and checks each instruction.
    #[serde(rename = "ref")]
    #[strum(serialize = "ref")]
    Reference,
}

impl Backend {
    /// In the order in which their devices are looked for.
    pub const ALL: [Backend; 7] = [
        Backend::Cuda,
        Backend::OpenCl,
        Backend::LevelZero,
        Backend::Hip,
        Backend::NativeCpu,
        Backend::Wgpu,
        Backend::Reference,
    ];

    /// The name in selectors and JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Parses a name, ignoring case.
    fn named(name: &str) -> Option<Backend> {
        Backend::ALL.into_iter().find(|backend| name.eq_ignore_ascii_case(backend.name()))
    }

    /// The name in messages.
    pub fn title(self) -> &'static str {
        match self {
            Backend::Cuda => "CUDA",
            Backend::OpenCl => "OpenCL",
            Backend::LevelZero => "Level Zero",
            Backend::Hip => "HIP",
            Backend::NativeCpu => "Native CPU",
            Backend::Wgpu => "wgpu",
            Backend::Reference => "the reference device",
        }
    }

    /// Whether imgtool translates or interprets the SPIR-V itself, so that no driver's compiler or limits apply.
    pub fn is_emulated(self) -> bool {
        matches!(self, Backend::Wgpu | Backend::Reference)
    }
}

/// SYCL's `info::device_type`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DeviceKind {
    Gpu,
    Cpu,
    Accelerator,
}

impl DeviceKind {
    /// The name in JSON, which is also the name of the corresponding aspect.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The name in messages.
    pub fn title(self) -> String {
        self.name().to_uppercase()
    }
}

/// What is known of a device, whether it is present or only described.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// The selector of the device, such as `cuda:0`, or the name of a built-in description.
    pub id: String,
    pub name: String,
    pub backend: Backend,
    #[serde(rename = "type")]
    pub kind: DeviceKind,
    /// The device's index among the devices of its backend.
    #[serde(default)]
    pub index: usize,
    /// The architecture as SYCL names it, such as `nvidia_gpu_sm_90`.
    pub arch: Option<String>,
    /// The IP version of an Intel GPU whose driver states it, such as `12.55.8`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ip_version: Option<String>,
    /// Set for an Intel GPU whose architecture several product families share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product_family: Option<ProductFamily>,
    /// Whether each known target feature of an AMD GPU, such as `xnack`, is on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub features: BTreeMap<String, bool>,
    /// Whether the device has each aspect. An aspect that is not listed is unknown.
    #[serde(default)]
    pub aspects: BTreeMap<String, bool>,
    pub max_work_group_size: Option<u64>,
    /// The limit in each dimension, with x first.
    pub max_work_item_sizes: Option<[u64; 3]>,
    pub sub_group_sizes: Option<Vec<u32>>,
    /// The most bytes that the arguments of one kernel can have together.
    pub max_argument_bytes: Option<u64>,
    /// The most static local memory that one kernel can have.
    pub max_local_bytes: Option<u64>,
    /// Whether the device converts to and from bfloat16 in hardware.
    pub native_bfloat16: Option<bool>,
    pub driver: Option<String>,
    /// The newest release of CUDA that an NVIDIA GPU's driver supports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cuda_version: Option<CudaVersion>,
}

impl Device {
    /// A device whose architecture, aspects and limits are not known yet.
    pub fn new(backend: Backend, index: usize, kind: DeviceKind, name: String) -> Device {
        let aspects = DeviceKind::VARIANTS.iter().map(|&each| (each.name().to_owned(), each == kind)).collect();
        Device {
            id: format!("{}:{index}", backend.name()),
            name,
            backend,
            kind,
            index,
            arch: None,
            ip_version: None,
            product_family: None,
            features: BTreeMap::new(),
            aspects,
            max_work_group_size: None,
            max_work_item_sizes: None,
            sub_group_sizes: None,
            max_argument_bytes: None,
            max_local_bytes: None,
            native_bfloat16: None,
            driver: None,
            cuda_version: None,
        }
    }

    /// Records, for each named aspect, whether the device has it.
    pub fn set_aspects<const N: usize>(&mut self, aspects: [(&str, bool); N]) {
        for (name, is_present) in aspects {
            self.aspects.insert(name.to_owned(), is_present);
        }
    }

    /// The architecture as images name it, such as `sm_90`.
    pub fn arch(&self) -> Option<Arch> {
        Arch::canonical(self.arch.as_ref()?)
    }

    /// The target features as AMD appends them to a processor name, such as `:xnack-`.
    pub(crate) fn feature_suffixes(&self) -> String {
        self.features.iter().map(|(name, &is_on)| format!(":{name}{}", if is_on { '+' } else { '-' })).collect()
    }

    /// Tells the device from one that differs only in its target features.
    pub(crate) fn id_with_features(&self) -> String {
        format!("{}{}", self.id, self.feature_suffixes())
    }

    /// The id without a vendor's prefix, followed by any target features.
    pub fn short_name(&self) -> String {
        let prefixes = ["intel_gpu_", "nvidia_gpu_", "amd_gpu_"];
        let short = prefixes.iter().find_map(|prefix| self.id.strip_prefix(prefix)).unwrap_or(&self.id);
        format!("{short}{}", self.feature_suffixes())
    }

    /// The first release of CUDA that supports the device, if it is an NVIDIA GPU.
    pub fn first_cuda_version(&self) -> Option<CudaVersion> {
        (self.backend == Backend::Cuda).then(|| self.arch()?.sm_number().map(CudaVersion::first_for_sm))?
    }

    pub fn is_intel_gpu(&self) -> bool {
        self.arch().is_some_and(|arch| arch.vendor() == Vendor::IntelGpu)
    }

    pub fn takes_spirv(&self) -> bool {
        matches!(self.backend, Backend::OpenCl | Backend::LevelZero) || self.backend.is_emulated()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}

/// What `devices --json` prints, and `--for` reads back.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    pub schema: u32,
    pub devices: Vec<Device>,
    /// A sentence for each driver that was not found, which says what to install.
    #[serde(default)]
    pub missing: Vec<String>,
}
