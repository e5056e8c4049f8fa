//! Whether one image suits one device. Each `Err` is the reason why not.

use super::{Misfit, Ref};
use crate::format::payload;
use crate::model::arch;
use crate::model::format::Format;
use crate::model::image::{Image, Origin};
use crate::runtime::device::{Backend, Device, Kind};

/// The target of the ahead-of-time code that the device's adapter prefers to anything else.
pub fn native_target(device: &Device) -> &'static str {
    match (device.backend, device.kind) {
        (Backend::Cuda, _) => "nvptx64",
        (Backend::Hip, _) => "amdgcn",
        (Backend::NativeCpu, _) => "native_cpu",
        (Backend::Wgpu, _) => "spir64",
        (_, Kind::Cpu) => "spir64_x86_64",
        (_, Kind::Gpu) => "spir64_gen",
        (_, Kind::Accelerator) => "spir64_fpga",
    }
}

/// The target as the runtime sees it. It takes any IR module of a SYCLBIN for SPIR-V.
pub fn runtime_target(image: &Image) -> &str {
    if matches!(image.metadata.origin, Origin::Syclbin { native: false, .. }) { "spir64" } else { &image.target }
}

/// The runtime's `doesImageTargetMatchDevice`, and the adapter's test of a single image.
pub fn target(image: &Image, device: &Device) -> Result<(), String> {
    let target = runtime_target(image);
    if target != native_target(device) && !(target == "spir64" && device.takes_spirv()) {
        return Err(match target {
            _ if target.starts_with("llvm_") => format!("{target} is IR for kernel fusion, which no adapter loads"),
            _ => {
                format!("{} on a {} does not take {target}", device.backend.title(), device.kind.name().to_uppercase())
            }
        });
    }
    let compiled_for = image.metadata.properties.compile_target().map(|name| arch::canonical(&name).unwrap_or(name));
    match (compiled_for, device.image_arch()) {
        (Some(wanted), Some(has)) if !arch::covers(&wanted, &has) => Err(format!("it is compiled for {wanted}")),
        (Some(wanted), None) => Err(format!("it is compiled for {wanted}, and the device's architecture is unknown")),
        _ => Ok(()),
    }
}

/// The runtime's `checkDevSupportDeviceRequirements`, in its order and its words. `Ok` has the
/// requirements that the device's description is silent on.
pub fn requirements(image: &Image, device: &Device) -> Result<Vec<String>, String> {
    let mut unknown = Vec::new();
    let mut demand = |what: String, is_met: Option<bool>| match is_met {
        Some(false) => Err(format!("{what} is not supported on the device")),
        Some(true) => Ok(()),
        None => {
            unknown.push(what);
            Ok(())
        }
    };
    for aspect in image.aspects() {
        demand(format!("required aspect {aspect}"), aspect.name.and_then(|name| device.aspects.get(&name).copied()))?;
    }
    let required = image.metadata.properties.requirements();
    if !required.joint_matrix.is_empty() {
        demand("the joint_matrix shape".to_owned(), None)?;
    }
    if !required.work_group_size.is_empty() {
        let total = required.work_group_size.iter().fold(1u64, |total, &size| total.saturating_mul(size));
        demand(format!("required work-group size {total}"), device.max_work_group_size.map(|limit| total <= limit))?;
        for (size, limit) in required.work_group_size.iter().rev().zip(device.max_work_item_sizes.into_iter().flatten())
        {
            demand(format!("required work-group size {size}"), Some(*size <= limit))?;
        }
    }
    if let Some(size) = required.sub_group_size.filter(|_| !image.metadata.properties.is_esimd()) {
        demand(format!("sub-group size {size}"), device.sub_group_sizes.as_ref().map(|sizes| sizes.contains(&size)))?;
    }
    Ok(unknown)
}

/// What the driver will say about an image that the runtime hands it without looking inside.
pub fn misfit(at: Ref, device: &Device) -> Option<Misfit> {
    let image = at.image;
    if image.is_mislabelled() {
        let why = format!("{at} is {} code filed as SPIR-V, so the runtime fails with INVALID_BINARY", image.format);
        return Some(Misfit::Mislabelled(why));
    }
    let arch = device.image_arch().filter(|_| !image.archs.is_empty() && image.target == native_target(device))?;
    let loads = match arch::sm_number(&arch) {
        Some(sm) => loads_on_nvidia(image, sm),
        None => image
            .archs
            .iter()
            .any(|has| arch::covers(has, &arch) || has.contains("_family_") || has.contains("generic")),
    };
    let outcome = match image.format {
        _ if loads => return None,
        Format::Archive | Format::Zebin | Format::IntelLegacy => {
            "the driver will refuse it, or at best rebuild it from the SPIR-V inside"
        }
        _ => "the driver will refuse it",
    };
    Some(Misfit::Architecture(format!("{at} has no code for {arch}: {outcome}")))
}

/// PTX runs on its SM and later ones, a cubin within its major version, and `a` code on its SM alone.
fn loads_on_nvidia(image: &Image, sm: u32) -> bool {
    let runs = |format: Format, arch: &str| {
        arch::sm_number(arch).is_some_and(|built| match format {
            _ if arch.ends_with('a') => built == sm,
            Format::Ptx if !arch.ends_with('f') => built <= sm,
            _ => built <= sm && built / 10 == sm / 10,
        })
    };
    // Only an image that is older than the card needs a look inside.
    if image.archs.iter().all(|arch| !runs(Format::Ptx, arch))
        || image.archs.iter().any(|arch| runs(Format::Cubin, arch))
    {
        return image.archs.iter().any(|arch| runs(Format::Cubin, arch));
    }
    let mut loads = false;
    let _ = image.open(|payload| {
        payload::leaves(payload, &mut |format, arch, _| {
            loads |= runs(format, arch.unwrap_or(&image.archs[0]));
            Ok(())
        })
    });
    loads
}

/// Higher for code that was built for a later SM, and so uses more of the card.
pub fn closeness(image: &Image, device: &Device) -> u32 {
    let sm = device.image_arch().and_then(|arch| arch::sm_number(&arch)).unwrap_or(0);
    image.archs.iter().filter_map(|arch| arch::sm_number(arch)).filter(|&built| built <= sm).max().unwrap_or(0)
}
