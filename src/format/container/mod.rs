//! Containers: from the bytes of one file to its images.

pub mod absence;
mod descriptors;
mod offload_binary;
mod records;
mod sections;
mod sniff;
mod syclbin;

pub use sniff::Kind;

use crate::base::compression::Packed;
use crate::base::error::{Error, Result};
use crate::base::limits::Budget;
use crate::base::view::View;
use crate::base::{limits, names};
use crate::format::host::Host;
use crate::format::payload::bundle;
use crate::format::payload::bundle::{Bundle, Id};
use crate::model::arch;
use crate::model::file::File;
use crate::model::image::{Image, Metadata, Offload, Origin, Storage};
use crate::model::target::target_of_triple;
use bytes::Bytes;
use offload_binary::OffloadBinary;
use rayon::prelude::*;

/// What has been found in one file so far.
struct Found<'a> {
    data: Bytes,
    references: &'a Budget,
    images: Vec<Image>,
    /// Damage that belongs to no image.
    errors: Vec<Error>,
}

impl Found<'_> {
    fn attach(&self, image: &mut Image, payload: View) {
        image.offset = payload.offset;
        image.storage.stored = self.data.slice_ref(payload.bytes);
    }

    fn add(&mut self, mut image: Image, payload: View) {
        self.attach(&mut image, payload);
        self.images.push(image);
    }

    /// Whether a registered image lies in `section`.
    fn holds(&self, section: View) -> bool {
        self.images.first().is_some_and(|image| {
            matches!(image.metadata.origin, Origin::Registered { .. })
                && (section.offset..section.offset + section.len()).contains(&image.offset)
        })
    }

    fn inspect_payloads(&mut self, expansion: &Budget) {
        self.images.par_iter_mut().enumerate().for_each(|(index, image)| {
            image.index = index;
            if image.damage.is_none() || !image.storage.stored.is_empty() {
                let outcome = image.inspect(expansion);
                image.damage = image.damage.take().or(outcome.err());
            }
            if image.target.is_empty() {
                image.target = image.format.target().unwrap_or("unknown").to_owned();
            }
        });
    }
}

/// Reads one file. Whatever is readable comes back, beside the damage that belongs to no image.
pub fn read(kind: Kind, path: String, data: Bytes) -> (File, Vec<Error>) {
    let size = data.len() as u64;
    let (references, expansion) = (Budget::references(size), Budget::expansion(size, 256 * limits::MIB));
    let mut found = Found { data: data.clone(), references: &references, images: Vec::new(), errors: Vec::new() };
    let mut file = File { path, container: kind.name(), size, data, ..File::default() };
    let outcome = fill(kind, &mut file, &mut found, &expansion);
    found.errors.extend(outcome.err());
    file.images = found.images;
    (file, found.errors)
}

fn fill(kind: Kind, file: &mut File, found: &mut Found, expansion: &Budget) -> Result<()> {
    let data = found.data.clone();
    let data = View::new(&data);
    let outcome = match kind {
        Kind::Host(kind) => {
            let mut host = Host::parse(kind, data)?;
            found.errors.append(&mut host.damage);
            file.needs = std::mem::take(&mut host.needs);
            descriptors::read(&host, found);
            sections::read(&host, found);
            found.inspect_payloads(expansion);
            descriptors::cross_check(&host, found, expansion);
            return Ok(());
        }
        Kind::Syclbin => syclbin::read(data, None, found).map(|syclbin| file.syclbin = Some(syclbin)),
        Kind::OffloadBinary => match OffloadBinary::parse(data, found.references)? {
            envelope if syclbin::is_syclbin(&envelope) => {
                file.container = Kind::Syclbin.name();
                syclbin::read(data, Some(&envelope), found).map(|syclbin| file.syclbin = Some(syclbin))
            }
            _ => offload_binary::read(data, Origin::Unlinked, found),
        },
        Kind::Bundle => return read_bundle(file, found, expansion),
        Kind::Image => return read_bare(file, found, expansion),
        Kind::Archive | Kind::Zip | Kind::Foreign(_) => Ok(()),
    };
    found.inspect_payloads(expansion);
    outcome
}

/// A bundle is an object of several images, unless it is itself one image for AMD GPUs.
fn read_bundle(file: &mut File, found: &mut Found, expansion: &Budget) -> Result<()> {
    let plain = match Packed::sniff(View::new(&found.data))? {
        Some(packed) => expansion.spend(packed.size).and_then(|()| packed.unpack())?.into(),
        None => found.data.clone(),
    };
    let entries: Vec<_> = Bundle::parse(View::new(&plain))?.device_entries().collect();
    if !entries.is_empty() && entries.iter().all(|(id, _)| id.offload.starts_with("hip")) {
        return read_bare(file, found, expansion);
    }
    found.data = plain.clone();
    let outcome = entries.iter().try_for_each(|(id, data)| {
        found.references.spend(data.len() / 64)?;
        sections::unlinked(*data, &Image { metadata: Metadata::of_origin(Origin::Unlinked), ..image_for(id) }, found)
    });
    found.inspect_payloads(expansion);
    outcome
}

fn read_bare(file: &mut File, found: &mut Found, expansion: &Budget) -> Result<()> {
    file.container = Kind::Image.name();
    found.images.push(Image { storage: Storage { stored: found.data.clone(), refusal: None }, ..Image::default() });
    found.inspect_payloads(expansion);
    // Nothing else vouches for a bare image's length, so a cut must be looked for.
    found.images.retain_mut(|image| {
        image.damage = image.damage.take().or_else(|| image.open(crate::format::payload::verify).err());
        let is_sycl =
            image.kernels.iter().any(|name| name.starts_with("_ZTS") || name.contains(names::FREE_FUNCTION_PREFIX));
        match image.target.as_str() {
            "nvptx64" | "nvptx" if !is_sycl => image.offload = Offload::Cuda,
            "amdgcn" if !is_sycl => image.offload = Offload::Hip,
            "nvptx64" | "nvptx" | "amdgcn" => {}
            // Bitcode for the host is what `-flto` makes of any object.
            target => return target.starts_with("spir") || image.damage.is_some(),
        }
        true
    });
    Ok(())
}

/// The bundle id in the name of a fat object's section.
fn bundle_section(name: &str) -> Option<Id> {
    name.as_bytes().starts_with(bundle::MAGIC).then(|| Id::parse(&name[bundle::MAGIC.len()..]))
}

fn image_for(id: &Id) -> Image {
    let offload = match id.offload.as_str() {
        "openmp" => Offload::OpenMp,
        "hip" | "hipv4" => Offload::Hip,
        "cuda" => Offload::Cuda,
        _ => Offload::Sycl,
    };
    Image {
        offload,
        // Intel's OpenMP wrapper names its section after the format.
        target: if id.triple == "spirv" { "spir64" } else { target_of_triple(&id.triple) }.to_owned(),
        archs: archs(id.arch.as_deref()),
        ..Image::default()
    }
}

/// The architectures in a container's label, which may be `generic` or empty.
fn archs(label: Option<&str>) -> Vec<String> {
    let named = label.into_iter().flat_map(|label| label.split(',')).filter(|name| !matches!(*name, "" | "generic"));
    named
        .map(|name| {
            if name.starts_with("gfx") { None } else { arch::canonical(name) }.unwrap_or_else(|| name.to_owned())
        })
        .collect()
}
