//! Findings about the runtime's choice for a kernel on a device.

use super::context::{DEVICES, TARGETS};
use super::{Context, Launch, Trouble};
use crate::model::target::Target;
use crate::runtime::select::{Misfit, Verdict};

/// No image of the kernel works on the device.
pub fn cannot_run<'a>(context: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    let choice = &launch.choice;
    let fails = |cause: &str, fix: &str| launch.trouble(format!("launches on {DEVICES} will fail: {cause}"), fix);

    if let Some(selected) = choice.selected() {
        if !has_wrong_arch(launch) || choice.better.is_some() {
            return None;
        }
        return Some(fails(&format!("the {} image has no code for it", selected.image.label()), &add_target()));
    }
    if let Some(unsupported) = choice.first_with(Verdict::Unsupported) {
        // That has a finding of its own, since the exporter may just not have been given.
        if context.registry.has_unresolved_imports(unsupported.at) {
            return None;
        }
        let fix = if unsupported.reason.contains("fp64") {
            "avoid double, even in literals such as 0.1, or launch them only where device.has(aspect::fp64)"
        } else {
            "drop the requirement, or ask the device before launching them"
        };
        return Some(fails(&unsupported.reason, fix));
    }
    let cause = match choice.first_with(Verdict::WrongState) {
        Some(in_wrong_state) => &in_wrong_state.reason,
        None => "there is no image for it",
    };
    Some(fails(cause, &add_target()))
}

/// The runtime takes an image that will not load, although another would.
pub fn wrong_arch_selected<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    let selected = launch.choice.selected()?.image;
    let better = launch.choice.better?.image;
    if !has_wrong_arch(launch) {
        return None;
    }
    let message = format!(
        "on {DEVICES} the runtime takes the {} image, which will not load, although the {} one would",
        selected.label(),
        better.label()
    );
    let fix = match selected.target() {
        Target::Nvptx64 => "list the oldest SM last in -fsycl-targets, or build for it alone".to_owned(),
        _ => add_target(),
    };
    Some(launch.trouble(message, fix))
}

/// The kernel was compiled ahead of time, but not for this device.
pub fn jit_fallback<'a>(_: Context<'a>, launch: &Launch<'a>) -> Option<Trouble<'a>> {
    let choice = &launch.choice;
    if choice.selected()?.image.target() != Target::Spir64 || has_wrong_arch(launch) {
        return None;
    }
    let has_code_for_others =
        choice.with(Verdict::WrongTarget).any(|other| other.at.image.target().is_compiled_spirv());
    // Code in the wrong state does suit the device, and is passed over by design.
    let has_code_for_this = choice.first_with(Verdict::WrongState).is_some();
    if !has_code_for_others || has_code_for_this {
        return None;
    }
    let message =
        format!("the ahead-of-time code is for other devices, so {DEVICES} will compile SPIR-V at each first launch");
    Some(launch.trouble(message, add_target()))
}

fn has_wrong_arch(launch: &Launch) -> bool {
    matches!(launch.choice.misfit, Some(Misfit::Architecture(_)))
}

fn add_target() -> String {
    format!("add {TARGETS} to -fsycl-targets")
}
