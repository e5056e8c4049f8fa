//! The choice for an explicit kernel bundle, or for a kernel with a `kernel_handler`. Here requirements do filter.

use super::reason::{IMPLICIT_BUNDLE, Rejection};
use super::{Choice, ImageVerdict, Ref, SelectOptions, fit};
use crate::runtime::device::Device;
use imgtool_images::model::file::State;
use imgtool_images::model::image::Image;
use imgtool_images::model::target::Target;
use std::cmp::Reverse;

/// What the runtime prefers an image for, the weightier field first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    state: State,
    /// Whether it is the copy of another image that has the default constants built in.
    is_twin: bool,
}

impl Rank {
    fn of(at: Ref) -> Rank {
        Rank { state: state_of(at.image), is_twin: at.image.metadata.properties.is_default_constants_twin() }
    }
}

/// The state that the runtime gives a registered image.
pub(crate) fn state_of(image: &Image) -> State {
    let target = image.target();
    let is_compiled = matches!(target, Target::Spir64X86_64 | Target::Spir64Gen) || target == Target::fpga();
    if !is_compiled {
        State::Input
    } else if image.imports().next().is_some() {
        State::Object
    } else {
        State::Executable
    }
}

pub(super) fn choose(choice: &mut Choice, device: &Device, options: SelectOptions) {
    choice.exclude(ImageVerdict::WrongTarget, |at| fit::target(at.image, device).err());
    choice.exclude(ImageVerdict::Unsupported, |at| fit::requirements(at.image, device).err());
    exclude_higher_states(choice, options);
    if options.sets_constants {
        choice.exclude_if(ImageVerdict::Unsupported, |at| Rank::of(at).is_twin, Rejection::DefaultConstants);
    }

    // The first of equals is shown, and `max_by_key` would take the last.
    let Some(winner) = choice.remaining().min_by_key(|&at| Reverse(Rank::of(at))) else {
        return;
    };
    let best = Rank::of(winner);
    let reason = why_it_wins(choice, best, options);
    choice.award(winner, reason, |at| why_it_loses(Rank::of(at), best).to_owned());
    // `getSYCLDeviceImagesWithCompatibleState` keeps every image of the best state.
    choice.companions = choice.remaining().filter(|&at| Rank::of(at).state == best.state).collect();
}

fn exclude_higher_states(choice: &mut Choice, options: SelectOptions) {
    let highest = match options.state {
        Some(state) => state,
        // For a kernel_handler the runtime asks for the input state, and accepts another only if no image has that.
        None if choice.remaining().any(|at| state_of(at.image) == State::Input) => State::Input,
        None => return,
    };
    choice.exclude(ImageVerdict::WrongState, |at| {
        let state = state_of(at.image);
        (state > highest).then_some(Rejection::StateTooHigh { state, asked: options.state })
    });
}

fn why_it_wins(choice: &Choice, best: Rank, options: SelectOptions) -> String {
    let ties = choice.remaining().filter(|&at| Rank::of(at) == best).count();
    let state = best.state.name();
    if ties > 1 {
        format!("it is one of {ties} equal images, among which the runtime goes by heap address")
    } else if best.is_twin {
        "it has the default constants built in, and none is set".to_owned()
    } else if options.state.is_some() {
        format!("its state, {state}, is the highest that the bundle allows")
    } else {
        format!("{IMPLICIT_BUNDLE}, and it is in the {state} state")
    }
}

fn why_it_loses(rank: Rank, best: Rank) -> &'static str {
    if rank.state < best.state {
        "another image is in a higher state"
    } else if best.is_twin && !rank.is_twin {
        "its twin with built-in constants is preferred while none is set"
    } else {
        "it is as good as the selected one, and the runtime may take either"
    }
}
