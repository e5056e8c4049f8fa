//! Device code that has a host section of its own: that of unlinked objects, CUDA, HIP and OpenMP.

use super::{Found, bundle_section, image_for, offload_binary};
use crate::base::compression::{CCOB_MAGIC, Packed};
use crate::base::error::Result;
use crate::base::view::{View, skip_padding};
use crate::format::host::Host;
use crate::format::payload::bundle::Bundle;
use crate::format::payload::{bitcode, bundle, fatbin};
use crate::model::image::{Image, Metadata, Offload, Origin};
use crate::spirv;
use memchr::memmem;

pub fn read(host: &Host, found: &mut Found) {
    for section in &host.sections {
        let origin = if section.address.is_none() && !host.is_linked { Origin::Unlinked } else { Origin::Bare };
        let outcome = match (section.name.as_ref(), bundle_section(&section.name)) {
            // PE cuts section names to eight bytes.
            (".nv_fatbin" | ".nv_fatb" | ".hip_fatbin" | ".hip_fat", _) => fat_binaries(section.data, origin, found),
            ("__nv_relfatbin" | "__nv_rel", _) => fat_binaries(section.data, Origin::Unlinked, found),
            (".llvm.offloading", _) if !found.holds(section.data) => {
                offload_binary::read(skip_padding(section.data), origin, found)
            }
            (_, Some(id)) if origin == Origin::Unlinked && !id.is_host() => {
                unlinked(section.data, &Image { metadata: Metadata::of_origin(origin), ..image_for(&id) }, found)
            }
            _ => Ok(()),
        };
        found.errors.extend(
            outcome
                .err()
                .map(|error| error.or_at(section.data.offset).within(format_args!("section {}", section.name))),
        );
    }
    if host.sections.is_empty() {
        by_wrapper(host, found);
    }
}

/// A fat object's section: one module, or several after `ld -r`.
pub fn unlinked(mut data: View, template: &Image, found: &mut Found) -> Result<()> {
    while !data.is_empty() {
        let module = match data {
            _ if data.starts_with(bitcode::MAGIC) => bitcode::extent(data).unwrap_or(data),
            _ if data.starts_with(spirv::MAGIC) => spirv::extent(data),
            _ => data,
        };
        found.add(template.clone(), module);
        data = skip_padding(data.rest(module.len()));
    }
    Ok(())
}

fn fat_binaries(section: View, origin: Origin, found: &mut Found) -> Result<()> {
    let mut data = skip_padding(section);
    while !data.is_empty() {
        data = skip_padding(data.rest(fat_binary(data, origin, found)?));
    }
    Ok(())
}

/// Adds the CUDA or HIP fat binary at the start of `data`, and returns its length.
fn fat_binary(data: View, origin: Origin, found: &mut Found) -> Result<u64> {
    let (offload, target, len) = match data {
        _ if data.starts_with(fatbin::MAGIC) => (Offload::Cuda, "nvptx64", fatbin::extent(data).map(View::len)),
        _ if data.starts_with(bundle::MAGIC) => (Offload::Hip, "amdgcn", Bundle::parse(data).map(|bundle| bundle.len)),
        _ if data.starts_with(CCOB_MAGIC) => (Offload::Hip, "amdgcn", Packed::ccob(data).map(|(_, len)| len)),
        _ => return Err(data.error(0, "a fat binary does not start with its magic number")),
    };
    // One whose length is damaged takes the rest, and is reported when its payload is read.
    let payload = data.slice(0, len.unwrap_or(data.len()), "a fat binary")?;
    found.references.spend(payload.len())?;
    found.add(
        Image { offload, target: target.to_owned(), metadata: Metadata::of_origin(origin), ..Image::default() },
        payload,
    );
    Ok(payload.len())
}

/// Without section headers, each fat binary is still pointed at by the wrapper that registers it.
fn by_wrapper(host: &Host, found: &mut Found) {
    for region in host.space.regions().iter().filter(|region| region.may_hold_pointers) {
        for wrapper in [b"\xb1\x43\x62\x46\x01\0\0\0", b"FPIH\x01\0\0\0"] {
            if found.references.spend(region.data.len() / 2).is_err() {
                return;
            }
            for at in memmem::find_iter(region.data.bytes, wrapper) {
                if let Ok(Some(data)) = host.space.follow(region.data.rest(at as u64), 8, "") {
                    let outcome = fat_binary(data, Origin::Bare, found);
                    found.errors.extend(outcome.err());
                }
            }
        }
    }
}
