//! What the container around an image says about it.

use super::Image;
use crate::model::format::Format;
use crate::model::properties::aspects::Aspect;
use crate::model::properties::{Properties, set};
use crate::model::target::Target;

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
    /// For an image with no options and no properties.
    pub(crate) fn of_origin(origin: Origin) -> Metadata {
        Metadata { origin, ..Metadata::default() }
    }
}

/// How an image sits in its file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    /// In the record array of the file's `descriptor`th descriptor.
    Registered { descriptor: usize },
    /// In an abstract module of a SYCLBIN, filed as native code or as IR.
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
    /// Whether an image in this place comes with the properties that the device link writes.
    pub fn has_properties(self) -> bool {
        matches!(self, Origin::Registered { .. } | Origin::Syclbin { .. })
    }
}

impl Image {
    /// The device features that it requires.
    pub fn aspects(&self) -> Vec<Aspect> {
        self.metadata.properties.aspects()
    }

    /// The symbols that another image has to define for it.
    #[doc(hidden)]
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.metadata.properties.symbols(set::IMPORTS)
    }

    /// Whether it is for LLVM's own SYCL runtime, and not for that of DPC++.
    #[doc(hidden)]
    pub fn is_for_llvm_runtime(&self) -> bool {
        self.metadata.origin == Origin::SyclFatbin || self.target() == Target::Spirv64
    }

    /// Whether a SYCLBIN files machine code as IR, which the runtime takes for SPIR-V.
    #[doc(hidden)]
    pub fn is_mislabelled(&self) -> bool {
        let is_filed_as_ir = matches!(self.metadata.origin, Origin::Syclbin { native: false, .. });
        let may_be_ir = matches!(self.format, Format::Spirv | Format::Bitcode | Format::Unknown);
        is_filed_as_ir && !may_be_ir
    }
}
