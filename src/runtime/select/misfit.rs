//! What the driver does with an image that the runtime hands it without looking inside.

use super::inside::Inside;
use super::{Ref, Registry, fit};
use crate::model::arch::Arch;
use crate::model::format::Format;
use crate::model::target::Target;
use crate::runtime::device::Device;

/// Why the selected image will not load, although the runtime takes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Misfit {
    /// It has no code for the device's architecture.
    Architecture(String),
    /// It is machine code that a SYCLBIN files as SPIR-V.
    Mislabelled(String),
}

/// How an image becomes machine code on a device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Load {
    Native,
    /// The image is SPIR-V.
    Spirv,
    /// It is machine code for other Intel GPUs, and the driver builds the SPIR-V that was kept in it.
    Rebuilt,
    /// Only its PTX suits the card.
    Ptx,
    /// The architecture of the image or that of the device is not known.
    Unknown,
}

/// `None` if the image will load, as far as is known.
pub fn of(registry: &Registry, at: Ref, device: &Device) -> Option<Misfit> {
    let image = at.image;
    if image.is_mislabelled() {
        let why = format!("{at} is {} code filed as SPIR-V, so the runtime fails with INVALID_BINARY", image.format);
        return Some(Misfit::Mislabelled(why));
    }
    if load(registry, at, device).is_some() {
        return None;
    }
    Some(Misfit::Architecture(format!("{at} has no code for {}: the driver will refuse it", device.arch()?)))
}

/// `None` if the driver refuses the image for its architecture.
pub fn load(registry: &Registry, at: Ref, device: &Device) -> Option<Load> {
    let target = fit::runtime_target(at.image);
    if target == Target::Spir64 {
        return Some(Load::Spirv);
    }
    let built = at.image.archs();
    let is_comparable = !built.is_empty() && target == fit::native_target(device);
    let Some(arch) = device.arch().filter(|_| is_comparable) else {
        return Some(if target == Target::native_cpu() { Load::Native } else { Load::Unknown });
    };
    if let Some(sm) = arch.sm_number() {
        return load_on_nvidia(&Inside::of(registry, at), sm);
    }
    if built.iter().any(|built| built.covers(&arch) || (at.image.format == Format::Zebin && leads(built, &arch))) {
        return Some(Load::Native);
    }
    if built.iter().any(Arch::is_open_ended) {
        return Some(Load::Unknown);
    }
    // compute-runtime's `device_binary_format_ar.cpp` and `device_binary_format_zebin.cpp`.
    (target == Target::Spir64Gen && Inside::of(registry, at).spirv.is_some()).then_some(Load::Rebuilt)
}

/// Whether `built` is the first member of a family that has `other`. A lone zebin for that one loads on them all,
/// by compute-runtime's `compatibilityMapping`. A member of an archive has to bear the family's name for that.
fn leads(built: &Arch, other: &Arch) -> bool {
    let family = built.short().split('_').next().and_then(Arch::canonical);
    let members = family.map(|family| family.members()).unwrap_or_default();
    members.first() == Some(built) && members.contains(other)
}

fn load_on_nvidia(inside: &Inside, sm: u32) -> Option<Load> {
    let mut usable = inside.leaves.iter().filter(|(format, arch)| runs_on_sm(*format, arch, sm)).peekable();
    usable.peek()?;
    Some(if usable.any(|(format, _)| *format == Format::Cubin) { Load::Native } else { Load::Ptx })
}

/// PTX runs on its SM and later ones. A cubin, and PTX for a family such as `sm_100f`, run on those
/// of their major version. Code for `sm_90a` runs on that SM alone.
pub fn runs_on_sm(format: Format, arch: &Arch, sm: u32) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_of_a_family_serves_the_rest() {
        let leads = |built, other| leads(&Arch::canonical(built).unwrap(), &Arch::canonical(other).unwrap());
        assert!(leads("acm_g10", "acm_g12") && leads("mtl_u", "mtl_h") && leads("bmg_g21", "lnl_m"));
        assert!(leads("ptl_h", "nvl_s"));
        assert!(!leads("bmg_g31", "lnl_m") && !leads("mtl_u", "arl_h") && !leads("pvc", "pvc_vg"));
    }
}
