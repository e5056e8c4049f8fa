//! Images for LLVM's own SYCL runtime, whose rules are still changing and are not modelled.
//!
//! One image is named so that it can be extracted or launched, and the outcome is always in doubt.

use super::reason::Rejection;
use super::{Choice, ImageVerdict, Ref};
use crate::runtime::device::Device;
use imgtool_images::model::format::Format;

pub(super) fn choose(choice: &mut Choice, device: &Device) {
    let is_spirv = |at: &Ref| at.image.format == Format::Spirv;
    let no_spirv = Rejection::NoSpirvSupport(device.backend);
    choice.exclude_if(ImageVerdict::WrongTarget, |at| is_spirv(&at) && !device.takes_spirv(), no_spirv);

    let is_native =
        |at: &Ref| device.arch().is_some_and(|arch| at.image.archs().iter().any(|built| built.covers(&arch)));
    let likeliest = choice.remaining().min_by_key(|at| (!is_native(at), !is_spirv(at)));
    if let Some(winner) = likeliest {
        let reason = "it is the likeliest; the rules of LLVM's own SYCL runtime are not modelled".to_owned();
        choice.award(winner, reason, |_| "another is likelier".to_owned());
    }
}
