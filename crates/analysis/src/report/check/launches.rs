//! Findings about launching a kernel on a device.

use super::{Context, Diagnostic, Launch, Message};
use crate::runtime::select::fp64::Fp64Site;
use crate::runtime::select::{FailureReason, ImageRef, Load, Rejection, Requirement, Uncertainty, fp64};
use imgtool_base::names::{self, ShortNames};
use imgtool_images::model::{Offload, Target};

const FP64_SITES_SHOWN: usize = 3;
const NAME_WIDTH: usize = 60;

/// No image of the kernel works on the device.
pub(super) fn cannot_run<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let failure = launch.compatibility.failure_reason.as_ref().filter(|_| !launch.is_specialized)?;
    let offload = launch.at.image.offload;
    let lacks_fp64 = matches!(failure, FailureReason::Unsupported(Rejection::Unmet(Requirement::Aspect(aspect)))
        if aspect.name.as_deref() == Some("fp64"));
    let fix = match failure {
        // These have findings of their own.
        FailureReason::Mislabelled
        | FailureReason::Limit(_)
        | FailureReason::Undefined(_)
        | FailureReason::DriverTooOld(_) => return None,
        FailureReason::Architecture(_) if launch.choice.better.is_some() => return None,

        FailureReason::NoImage if launch.at.image.is_cuda_or_hip() => {
            format!("it has only {} code, so build it for that vendor's GPUs as well", offload.name().to_uppercase())
                .into()
        }
        FailureReason::Architecture(_) | FailureReason::BuiltFor(_)
            if launch.choice.selected().is_some_and(has_features) && !launch.device.features.is_empty() =>
        {
            Message::with_targets(
                offload,
                "build for ",
                " with the device's settings, or without features such as :xnack+",
            )
        }
        FailureReason::NoImage
        | FailureReason::WrongState(_)
        | FailureReason::Architecture(_)
        | FailureReason::BuiltFor(_) => add_target(launch),
        FailureReason::Companion(_) => "build kernels that are taken from a bundle for the oldest device alone".into(),
        FailureReason::Unsupported(_) if lacks_fp64 => {
            "avoid double, even in literals such as 0.1, or launch them only where device.has(aspect::fp64)".into()
        }
        FailureReason::Unsupported(_) => "drop the requirement, or ask the device before launching them".into(),
        FailureReason::OtherKernelOverLimit(_) => {
            "mend that kernel, or set it apart with -fsycl-device-code-split=per_kernel".into()
        }
        FailureReason::InvalidKernel(_) => {
            "avoid double in them, or launch them only where device.has(aspect::fp64)".into()
        }
        FailureReason::RegisterFile => "launch a kernel without that property on a CPU".into(),
        FailureReason::Assembly(_) | FailureReason::Intrinsic(_) => {
            "launch other kernels on that device, and keep those apart with -fsycl-device-code-split=per_kernel".into()
        }
    };
    let mut diagnostic = launch.diagnostic(will_fail(failure), fix);
    diagnostic.text.locates_fp64 = lacks_fp64;
    Some(diagnostic)
}

fn has_features(at: ImageRef) -> bool {
    at.image.archs().iter().any(|arch| !arch.features().is_empty())
}

/// The driver is older than the GPU, or than the code that it would load.
pub(super) fn driver_too_old<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let Some(failure @ FailureReason::DriverTooOld(_)) = &launch.compatibility.failure_reason else { return None };
    let fix = if launch.device.cuda_version < launch.device.first_cuda_version() {
        "upgrade the driver, which is older than the GPU".into()
    } else if launch.compatibility.load == Some(Load::Ptx) {
        let mut fix = add_target(launch);
        fix.push_str(", so that the driver need not compile PTX; or upgrade the driver");
        fix
    } else {
        "build with a toolkit of the driver's major version, and for CUDA 12.3 or older without zstd compression; or upgrade the driver".into()
    };
    Some(launch.diagnostic(will_fail(failure), fix))
}

/// The kernel, or one copy of it, has no code for a GPU that the rest of its library serves.
pub(super) fn built_for_fewer_gpus<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let cause = match &launch.compatibility.failure_reason {
        Some(failure) => launch.is_specialized.then(|| failure.to_string())?,
        None => format!("in another source's copy, {}", launch.choice.failing_copy()?),
    };
    let message = Message::with_devices("host code must not launch these on ", format!(": {cause}"));
    let mut fix = add_target(launch);
    if matches!(launch.compatibility.failure_reason, Some(FailureReason::Unsupported(_))) {
        fix = "add a variant for that GPU".into();
    }
    fix.push_str(", unless the host chooses other kernels there");
    Some(launch.diagnostic(message, fix))
}

/// The kernel exceeds a limit of the device.
pub(super) fn limit_exceeded<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let Some(failure @ FailureReason::Limit(_)) = &launch.compatibility.failure_reason else { return None };
    let fix = "pass large data by pointer, and size local memory and groups for the device";
    Some(launch.diagnostic(will_fail(failure), fix))
}

/// The runtime selects an image that will not load, although another would.
pub(super) fn wrong_arch_selected<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let Some(FailureReason::Architecture(selected)) = &launch.compatibility.failure_reason else { return None };
    let better = launch.choice.better?.image.label();
    let problem =
        format!(" the runtime takes the {selected} image, which will not load, although the {better} one would");
    let fix = match launch.choice.selected()?.image.target() {
        Target::Nvptx64 => "list the oldest SM last in -fsycl-targets, or build for it alone".into(),
        Target::Amdgcn => "build without --offload-compress and without features such as :xnack+".into(),
        _ => add_target(launch),
    };
    Some(launch.diagnostic(Message::with_devices("on ", problem), fix))
}

/// The kernel was compiled ahead of time, but not for this device.
pub(super) fn jit_fallback<'a>(context: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    // With `--require-aot` it is an error instead.
    if !launch.compatibility.is_fallback || context.options.requires_aot {
        return None;
    }
    let why = launch.compatibility.why_compiled()?;
    let consequence = match launch.compatibility.min_driver {
        Some(driver) => {
            format!(" will compile it at each first launch, and needs a driver for {} or later", driver.title())
        }
        None => " will compile SPIR-V at each first launch".to_owned(),
    };
    Some(launch.diagnostic(Message::with_devices(format!("{why}, so "), consequence), add_target(launch)))
}

/// Native code is required, and the driver will have to compile the kernel.
pub(super) fn not_aot<'a>(context: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let why = launch.compatibility.why_compiled().filter(|_| context.options.requires_aot)?;
    Some(
        launch.diagnostic(
            Message::with_devices("", format!(" will run no ahead-of-time code: {why}")),
            add_target(launch),
        ),
    )
}

/// The kernel is not known to fail, but it needs something that the device may lack.
pub(super) fn cannot_tell<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Diagnostic<'a>> {
    let uncertainties = &launch.compatibility.uncertainties;
    if uncertainties.is_empty() || launch.compatibility.failure_reason.is_some() {
        return None;
    }
    let message = Message::with_devices("launches on ", format!(" may fail: {}", Uncertainty::sentence(uncertainties)));
    let fix = if uncertainties.iter().all(|uncertainty| matches!(uncertainty, Uncertainty::AmdFeatures)) {
        "give --for the settings that `rocminfo` shows after the GPU's name"
    } else {
        "try them on the device, or compile ahead of time for it so that the build tells"
    };
    Some(launch.diagnostic(message, fix))
}

/// Completes the message of an fp64 finding, once its kernels are known.
pub(super) fn append_fp64_sites(context: Context, diagnostic: &mut Diagnostic) {
    if !diagnostic.text.locates_fp64 {
        return;
    }
    let mut kernels: Vec<&str> = diagnostic.kernels.iter().map(AsRef::as_ref).collect();
    kernels.retain(|kernel| !names::is_wrapper(kernel));
    kernels.sort_unstable();
    // With several kernels, "its own code" would add nothing to their names.
    let is_informative = |site: &Fp64Site| kernels.len() == 1 || *site != Fp64Site::OwnCode;
    let short =
        ShortNames::of_kernels(kernels.iter().copied().take(FP64_SITES_SHOWN), names::message_width(NAME_WIDTH));
    for kernel in kernels.iter().take(FP64_SITES_SHOWN) {
        if let Some(site) = fp64::locate(context.registry, kernel).filter(is_informative) {
            diagnostic.text.message.push_str(&format!("; the double of {} is in {site}", short.get(kernel)));
        }
    }
}

fn will_fail(failure: &FailureReason) -> Message {
    Message::with_devices("launches on ", format!(" will fail: {failure}"))
}

fn add_target(launch: &Launch) -> Message {
    let offload = launch.at.image.offload;
    Message::with_targets(offload, "add ", if offload == Offload::Sycl { " to -fsycl-targets" } else { "" })
}
