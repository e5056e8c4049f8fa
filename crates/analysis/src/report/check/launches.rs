//! Findings about what becomes of a kernel on a device.

use super::context::{DEVICES, TARGETS};
use super::{Context, Diagnostic, Launch};
use crate::runtime::select::doubles::DoubleSite;
use crate::runtime::select::{Doubt, FailureReason, Rejection, Requirement, doubles};
use imgtool_base::names;
use imgtool_base::names::ShortNames;
use imgtool_images::model::target::Target;

const DOUBLES_SHOWN: usize = 3;
const NAME_WIDTH: usize = 60;

/// No image of the kernel works on the device.
pub(crate) fn cannot_run<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let failure = launch.compatibility.failure_reason.as_ref()?;
    let lacks_fp64 = matches!(failure, FailureReason::Unsupported(Rejection::Unmet(Requirement::Aspect(aspect)))
        if aspect.name.as_deref() == Some("fp64"));
    let fix = match failure {
        // These have findings of their own.
        FailureReason::Mislabelled | FailureReason::Limit(_) | FailureReason::Undefined(_) => return None,
        FailureReason::Architecture(_) if launch.choice.better.is_some() => return None,

        FailureReason::Architecture(_) if !launch.device.features.is_empty() => {
            format!("build for {TARGETS} with the device's settings, or without features such as :xnack+")
        }
        FailureReason::NoImage | FailureReason::WrongState(_) | FailureReason::Architecture(_) => add_target(),
        FailureReason::Companion(_) => {
            "build kernels that are taken from a bundle for the oldest device alone".to_owned()
        }
        FailureReason::Unsupported(_) if lacks_fp64 => {
            "avoid double, even in literals such as 0.1, or launch them only where device.has(aspect::fp64)".to_owned()
        }
        FailureReason::Unsupported(_) => "drop the requirement, or ask the device before launching them".to_owned(),
        FailureReason::Neighbour(_) => {
            "mend that kernel, or set it apart with -fsycl-device-code-split=per_kernel".to_owned()
        }
        FailureReason::InvalidKernel(_) => {
            "avoid double in them, or launch them only where device.has(aspect::fp64)".to_owned()
        }
        FailureReason::RegisterFile => "launch a kernel without that property on a CPU".to_owned(),
        FailureReason::Assembly(_) | FailureReason::Intrinsic(_) => {
            "launch other kernels on that device, and keep those apart with -fsycl-device-code-split=per_kernel"
                .to_owned()
        }
    };
    let mut diagnostic = launch.diagnostic(will_fail(failure), fix);
    diagnostic.text.locates_doubles = lacks_fp64;
    Some(diagnostic)
}

/// The kernel exceeds a limit of the device.
pub(crate) fn limit_exceeded<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let Some(failure @ FailureReason::Limit(_)) = &launch.compatibility.failure_reason else { return None };
    let fix = "pass large data by pointer, and size local memory and groups for the device";
    Some(launch.diagnostic(will_fail(failure), fix))
}

/// The runtime takes an image that will not load, although another would.
pub(crate) fn wrong_arch_selected<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let Some(FailureReason::Architecture(selected)) = &launch.compatibility.failure_reason else { return None };
    let better = launch.choice.better?.image;
    let message = format!(
        "on {DEVICES} the runtime takes the {selected} image, which will not load, although the {} one would",
        better.label()
    );
    let fix = match launch.choice.selected()?.image.target() {
        Target::Nvptx64 => "list the oldest SM last in -fsycl-targets, or build for it alone".to_owned(),
        Target::Amdgcn => "build without --offload-compress and without features such as :xnack+".to_owned(),
        _ => add_target(),
    };
    Some(launch.diagnostic(message, fix))
}

/// The kernel was compiled ahead of time, but not for this device.
pub(crate) fn jit_fallback<'a>(context: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    // With `--require-aot` it is an error instead.
    if !launch.compatibility.is_fallback || context.options.requires_aot {
        return None;
    }
    let why = launch.compatibility.why_compiled()?;
    Some(launch.diagnostic(format!("{why}, so {DEVICES} will compile SPIR-V at each first launch"), add_target()))
}

/// Native code is required, and the driver will have to compile the kernel.
pub(crate) fn not_aot<'a>(context: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let why = launch.compatibility.why_compiled().filter(|_| context.options.requires_aot)?;
    Some(launch.diagnostic(format!("{DEVICES} will run no ahead-of-time code: {why}"), add_target()))
}

/// Nothing is known to stop the kernel, but it needs something that the device may lack.
pub(crate) fn cannot_tell<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let doubts = &launch.compatibility.doubts;
    if doubts.is_empty() || launch.compatibility.failure_reason.is_some() {
        return None;
    }
    let message = format!("launches on {DEVICES} may fail: {}", Doubt::sentence(doubts));
    Some(launch.diagnostic(message, "try them on the device, or compile ahead of time for it so that the build tells"))
}

/// Completes the message of an fp64 finding, once its kernels are known.
pub(crate) fn locate_doubles(context: Context, diagnostic: &mut Diagnostic) {
    if !diagnostic.text.locates_doubles {
        return;
    }
    let mut kernels: Vec<&str> = diagnostic.kernels.iter().map(AsRef::as_ref).collect();
    kernels.retain(|kernel| !names::is_wrapper(kernel));
    kernels.sort_unstable();
    // With several kernels, "its own code" would add nothing to their names.
    let is_informative = |place: &DoubleSite| kernels.len() == 1 || *place != DoubleSite::OwnCode;
    let short = ShortNames::of_kernels(kernels.iter().copied().take(DOUBLES_SHOWN), names::message_width(NAME_WIDTH));
    for kernel in kernels.iter().take(DOUBLES_SHOWN) {
        if let Some(place) = doubles::locate(context.registry, kernel).filter(is_informative) {
            diagnostic.text.message += &format!("; the double of {} is in {place}", short.get(kernel));
        }
    }
}

fn will_fail(failure: &FailureReason) -> String {
    format!("launches on {DEVICES} will fail: {failure}")
}

fn add_target() -> String {
    format!("add {TARGETS} to -fsycl-targets")
}
