//! What the driver will say about an image that the runtime hands it without looking inside.

use super::{Ref, Registry, fit};
use crate::format::payload;
use crate::model::arch::Arch;
use crate::model::format::Format;
use crate::model::image::Image;
use crate::runtime::device::Device;

/// Why the selected image will not load, although the runtime takes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Misfit {
    /// It has no code for the device's architecture.
    Architecture(String),
    /// It is machine code that a SYCLBIN files as SPIR-V.
    Mislabelled(String),
}

/// `None` if the image will load, as far as is known.
pub fn of(registry: &Registry, at: Ref, device: &Device) -> Option<Misfit> {
    let image = at.image;
    if image.is_mislabelled() {
        let why = format!("{at} is {} code filed as SPIR-V, so the runtime fails with INVALID_BINARY", image.format);
        return Some(Misfit::Mislabelled(why));
    }
    if image.archs.is_empty() || image.target() != fit::native_target(device) {
        return None;
    }
    let arch = device.arch()?;
    let loads = match arch.sm_number() {
        Some(sm) => loads_on_nvidia(registry, at, sm),
        // Code for devices that are not listed here gets the benefit of the doubt.
        None => image.archs().iter().any(|built| built.covers(&arch) || built.is_open_ended()),
    };
    if loads {
        return None;
    }
    let outcome = match image.format {
        Format::Archive | Format::Zebin | Format::IntelLegacy => {
            "the driver will refuse it, or at best rebuild it from the SPIR-V inside"
        }
        _ => "the driver will refuse it",
    };
    Some(Misfit::Architecture(format!("{at} has no code for {arch}: {outcome}")))
}

fn loads_on_nvidia(registry: &Registry, at: Ref, sm: u32) -> bool {
    let archs = at.image.archs();
    let would_run_as = |format| archs.iter().any(|arch| runs_on_sm(format, arch, sm));
    if would_run_as(Format::Cubin) {
        return true;
    }
    if !would_run_as(Format::Ptx) {
        return false;
    }
    // The image is older than the card, so only a look inside shows whether it has the PTX that it needs.
    registry.memos.runs_on_sm.get((at.key(), sm), || has_part_for_sm(at.image, sm))
}

fn has_part_for_sm(image: &Image, sm: u32) -> bool {
    let mut has_part = false;
    // Damage is reported elsewhere. Here the parts before it count.
    let _ = image.open(|payload| {
        payload::leaves(payload, &mut |format, arch, _| {
            let arch = Arch::verbatim(arch.unwrap_or(&image.archs[0]));
            has_part |= runs_on_sm(format, &arch, sm);
            Ok(())
        })
    });
    has_part
}

/// PTX runs on its SM and later ones. A cubin, and PTX for a family such as `sm_100f`, run on those
/// of their major version. Code for `sm_90a` runs on that SM alone.
fn runs_on_sm(format: Format, arch: &Arch, sm: u32) -> bool {
    let Some(built) = arch.sm_number() else {
        return false;
    };
    if arch.is_arch_specific() {
        return built == sm;
    }
    let is_portable = format == Format::Ptx && !arch.is_family_specific();
    built <= sm && (is_portable || major_version(built) == major_version(sm))
}

fn major_version(sm: u32) -> u32 {
    sm / 10
}
