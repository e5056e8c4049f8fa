//! The choice among the images that programs and libraries register.

use super::{Choice, Options, Ref, Verdict, fit};
use crate::model::arch;
use crate::model::file::State;
use crate::model::image::Image;
use crate::model::properties::set;
use crate::runtime::device::{Backend, Device};

/// A plain launch: the adapter picks by target alone, and requirements are checked only afterwards.
pub fn for_launch(choice: &mut Choice, device: &Device) {
    choice.exclude(Verdict::WrongTarget, |at| fit::target(at.image, device).err());
    let (native, adapter) = (fit::native_target(device), device.backend.title());
    let natives = || choice.remaining().filter(|at| at.image.target == native);
    let has_arch =
        |at: &Ref| device.image_arch().is_some_and(|arch| at.image.archs.iter().any(|has| arch::covers(has, &arch)));
    let for_this_gpu = natives().rfind(has_arch).filter(|_| device.backend == Backend::Hip);
    // The runtime lists the newest image first, so the adapter's "first" is the last one here.
    let (winner, rule) = match (for_this_gpu, natives().next_back()) {
        (Some(winner), _) => (Some(winner), "the last amdgcn image with code for the device".to_owned()),
        (None, Some(winner)) if device.backend == Backend::Cuda => {
            (Some(winner), "the last nvptx64 image, whatever its SM".to_owned())
        }
        (None, Some(winner)) => (Some(winner), format!("the last {native} image")),
        _ if device.backend == Backend::OpenCl => (choice.remaining().next(), "the first spir64 image".to_owned()),
        _ => (choice.remaining().next_back(), "the last spir64 image".to_owned()),
    };
    let Some(winner) = winner else { return };
    let reason = match choice.remaining().count() {
        1 => format!("it is the only image that {adapter} can take"),
        _ if choice.remaining().filter(|at| at.image.target == winner.image.target).count() == 1 => {
            format!("{adapter} prefers {native} code to SPIR-V")
        }
        _ => format!("{adapter} takes {rule}"),
    };
    choice.award(winner, reason, |at| match at.image.target == winner.image.target {
        true => format!("{adapter} takes {rule}"),
        false => format!("{adapter} prefers {native} code to SPIR-V"),
    });
    if let Err(cause) = fit::requirements(winner.image, device) {
        choice.revoke(cause);
    }
}

/// The state that the runtime gives a registered image.
pub fn state_of(image: &Image) -> State {
    match image.target.as_str() {
        "spir64_x86_64" | "spir64_gen" | "spir64_fpga" if image.metadata.properties.set(set::IMPORTS).is_empty() => {
            State::Executable
        }
        "spir64_x86_64" | "spir64_gen" | "spir64_fpga" => State::Object,
        _ => State::Input,
    }
}

/// An explicit kernel bundle, or a kernel with a `kernel_handler`. Here requirements do filter.
pub fn for_bundle(choice: &mut Choice, device: &Device, options: Options) {
    choice.exclude(Verdict::WrongTarget, |at| fit::target(at.image, device).err());
    choice.exclude(Verdict::Unsupported, |at| fit::requirements(at.image, device).err());
    // For a kernel_handler the runtime asks for the input state, and settles for another only without one.
    let has_input = choice.remaining().any(|at| state_of(at.image) == State::Input);
    let wanted = options.state.unwrap_or(if has_input { State::Input } else { State::Executable });
    let asker = if options.state.is_some() {
        "the bundle is"
    } else {
        "a kernel that takes a kernel_handler is built from a bundle"
    };
    choice.exclude(Verdict::WrongState, |at| {
        (state_of(at.image) > wanted).then(|| {
            format!("it is in the {} state, and {asker} in the {} state", state_of(at.image).name(), wanted.name())
        })
    });
    let is_twin = |at: &Ref| at.image.metadata.properties.is_default_constants_twin();
    choice.exclude(Verdict::Unsupported, |at| {
        (options.sets_constants && is_twin(&at))
            .then(|| "it has the default constants built in, and one is set".to_owned())
    });
    let rank = |at: &Ref| (state_of(at.image), is_twin(at));
    let Some(winner) = choice.remaining().rev().max_by_key(rank) else { return };
    let ties = choice.remaining().filter(|at| rank(at) == rank(&winner)).count();
    let reason = match rank(&winner) {
        _ if ties > 1 => format!("it is one of {ties} equal images, among which the runtime goes by heap address"),
        (_, true) => "it has the default constants built in, and none is set".to_owned(),
        (state, _) if options.state.is_some() => {
            format!("its state, {}, is the highest that the bundle allows", state.name())
        }
        (state, _) => format!("{asker}, and it is in the {} state", state.name()),
    };
    choice.award(winner, reason, |at| match rank(&at) {
        (state, _) if state < state_of(winner.image) => "another image is in a higher state".to_owned(),
        (_, false) if is_twin(&winner) => "its twin with built-in constants is preferred while none is set".to_owned(),
        _ => "it is as good as the selected one, and the runtime may take either".to_owned(),
    });
}
