//! What the names and strings of a container say about an image.

use crate::format::payload::bundle::{self, Id};
use crate::model::arch::{Arch, Vendor};
use crate::model::image::{Image, Offload};
use crate::model::target::{Target, target_of_triple};

/// The bundle id in the name of a fat object's section.
pub fn id_of_section(name: &str) -> Option<Id> {
    let id = name.as_bytes().starts_with(bundle::MAGIC).then(|| &name[bundle::MAGIC.len()..])?;
    Some(Id::parse(id))
}

/// An image with the programming model, target and architectures of a bundle id, and no payload.
pub fn image_for(id: &Id) -> Image {
    let offload = match id.offload.as_str() {
        "openmp" => Offload::OpenMp,
        "hip" | "hipv4" => Offload::Hip,
        "cuda" => Offload::Cuda,
        _ => Offload::Sycl,
    };
    let target = match id.triple.as_str() {
        // Intel's OpenMP wrapper names its section after the format.
        "spirv" => Target::Spir64.into(),
        triple => target_of_triple(triple).to_owned(),
    };
    Image { offload, target, archs: archs(id.arch.as_deref()), ..Image::default() }
}

/// The architectures in a container's label, which may be `generic` or empty.
pub fn archs(label: Option<&str>) -> Vec<String> {
    let names = label.unwrap_or_default().split(',');
    names.filter(|name| !matches!(*name, "" | "generic")).map(arch_name).collect()
}

fn arch_name(label: &str) -> String {
    // The canonical spelling would spoil AMD's feature suffixes, such as `:xnack-`.
    if Arch::verbatim(label).vendor() == Vendor::Amd {
        return label.to_owned();
    }
    match Arch::canonical(label) {
        Some(arch) => arch.name().to_owned(),
        None => label.to_owned(),
    }
}
