//! Findings about what becomes of a kernel on a device.

use super::context::{DEVICES, TARGETS};
use super::{Context, Launch, Trouble};
use crate::runtime::select::{Obstacle, doubles};
use imgtool_base::names::{self, ShortNames};
use imgtool_images::model::target::Target;

/// In a message, where the doubles of the finding's first kernels are.
const DOUBLES: &str = "{doubles}";
const DOUBLES_SHOWN: usize = 3;
const NAME_WIDTH: usize = 60;

/// No image of the kernel works on the device.
pub(crate) fn cannot_run<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    let obstacle = launch.prospect.obstacle.as_ref()?;
    let mut message = will_fail(obstacle);
    let fix = match obstacle {
        // These have findings of their own.
        Obstacle::Mislabelled | Obstacle::Limit(_) | Obstacle::Undefined(_) => return None,
        Obstacle::Architecture(_) if launch.choice.better.is_some() => return None,

        Obstacle::Architecture(_) if !launch.device.features.is_empty() => {
            format!("build for {TARGETS} with the device's settings, or without features such as :xnack+")
        }
        Obstacle::NoImage(_) | Obstacle::Architecture(_) => add_target(),
        Obstacle::Companion(_) => "build kernels that are taken from a bundle for the oldest device alone".to_owned(),
        Obstacle::Requirement(cause) if cause.contains("aspect fp64") => {
            message += DOUBLES;
            "avoid double, even in literals such as 0.1, or launch them only where device.has(aspect::fp64)".to_owned()
        }
        Obstacle::Requirement(_) => "drop the requirement, or ask the device before launching them".to_owned(),
        Obstacle::Neighbour(_) => {
            "mend that kernel, or set it apart with -fsycl-device-code-split=per_kernel".to_owned()
        }
        Obstacle::Poisoned(_) => "avoid double in them, or launch them only where device.has(aspect::fp64)".to_owned(),
        Obstacle::RegisterFile => "launch a kernel without that property on a CPU".to_owned(),
        Obstacle::Instruction(_) => {
            "launch other kernels on that device, and keep those apart with -fsycl-device-code-split=per_kernel"
                .to_owned()
        }
    };
    Some(launch.trouble(message, fix))
}

/// The kernel takes more than the device has room for.
pub(crate) fn limit_exceeded<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    let obstacle = launch.prospect.obstacle.as_ref().filter(|obstacle| matches!(obstacle, Obstacle::Limit(_)))?;
    Some(
        launch.trouble(
            will_fail(obstacle),
            "pass large data by pointer, and size local memory and groups for the device",
        ),
    )
}

/// The runtime takes an image that will not load, although another would.
pub(crate) fn wrong_arch_selected<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    let Some(Obstacle::Architecture(selected)) = &launch.prospect.obstacle else { return None };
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
    Some(launch.trouble(message, fix))
}

/// The kernel was compiled ahead of time, but not for this device.
pub(crate) fn jit_fallback<'a>(context: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    // With `--require-aot` it is an error instead.
    if !launch.prospect.is_fallback || context.options.requires_aot {
        return None;
    }
    let why = launch.prospect.why_compiled()?;
    Some(launch.trouble(format!("{why}, so {DEVICES} will compile SPIR-V at each first launch"), add_target()))
}

/// Native code is required, and the driver will have to compile the kernel.
pub(crate) fn not_aot<'a>(context: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    let why = launch.prospect.why_compiled().filter(|_| context.options.requires_aot)?;
    Some(launch.trouble(format!("{DEVICES} will run no ahead-of-time code: {why}"), add_target()))
}

/// Nothing is known to stop the kernel, but it needs something that the device may lack.
pub(crate) fn cannot_tell<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    let doubts = &launch.prospect.doubts;
    if doubts.is_empty() || launch.prospect.obstacle.is_some() {
        return None;
    }
    let message =
        format!("launches on {DEVICES} may fail: it is unknown whether the device supports {}", doubts.join(", "));
    Some(launch.trouble(message, "try them on the device, or compile ahead of time for it so that the build tells"))
}

/// Completes the message of an fp64 finding, once its kernels are known.
pub(crate) fn locate_doubles(context: Context, trouble: &mut Trouble) {
    let Some(lead) = trouble.cause.message.strip_suffix(DOUBLES) else { return };
    let mut message = lead.to_owned();
    let mut kernels: Vec<&str> = trouble.kernels.iter().map(AsRef::as_ref).collect();
    kernels.retain(|kernel| !names::is_wrapper(kernel));
    kernels.sort_unstable();
    // Of many kernels, that adds nothing to their names.
    let is_telling = |place: &String| kernels.len() == 1 || place != doubles::OWN_CODE;
    let short = ShortNames::of_kernels(kernels.iter().copied().take(DOUBLES_SHOWN), names::message_width(NAME_WIDTH));
    for kernel in kernels.iter().take(DOUBLES_SHOWN) {
        if let Some(place) = doubles::locate(context.registry, kernel).filter(is_telling) {
            message += &format!("; the double of {} is in {place}", short.get(kernel));
        }
    }
    trouble.cause.message = message;
}

fn will_fail(obstacle: &Obstacle) -> String {
    format!("launches on {DEVICES} will fail: {}", obstacle.cause())
}

fn add_target() -> String {
    format!("add {TARGETS} to -fsycl-targets")
}
