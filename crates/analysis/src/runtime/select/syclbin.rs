//! The choice within a SYCLBIN, whose rule has changed from release to release.

use super::bundle::state_of;
use super::reason::Rejection;
use super::{Choice, ImageVerdict, Ref, SelectOptions, fit};
use crate::runtime::device::Device;
use imgtool_images::model::file::State;
use imgtool_images::model::image::{Image, Origin};

/// When a native image may serve a bundle that is not executable. Named by intel/llvm pull request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::VariantArray, strum::IntoStaticStr, strum::EnumMessage)]
pub enum Rules {
    /// Before September 2025: native code first, in every state
    #[strum(to_string = "early", serialize = "before-20197")]
    Early,
    /// Native code only for the executable state
    #[default]
    #[strum(to_string = "pr20197", serialize = "20197")]
    Pr20197,
    /// From June 2026: after IR, native code that is itself in the bundle's state
    #[strum(to_string = "pr22196", serialize = "22196")]
    Pr22196,
    /// From September 2026: after IR, any native code, but no Intel AOT code for the input state
    #[strum(to_string = "pr23197", serialize = "23197")]
    Pr23197,
}

impl Rules {
    /// Whether a native image may serve a bundle in `state`.
    fn allows_native(self, state: State, image: &Image) -> bool {
        if state == State::Executable {
            return true;
        }
        match self {
            Rules::Early => true,
            Rules::Pr20197 => false,
            Rules::Pr22196 => state_of(image) == state,
            Rules::Pr23197 => state == State::Object || state_of(image) == state,
        }
    }

    fn prefers_native(self, state: State) -> bool {
        state == State::Executable || self == Rules::Early
    }
}

/// Where a SYCLBIN files an image.
#[derive(Clone, Copy)]
struct Slot {
    /// The state of the whole file.
    state: State,
    file: usize,
    /// The abstract module within the file.
    module: usize,
    is_native: bool,
}

impl Slot {
    fn of(at: Ref) -> Slot {
        let state = at.file.syclbin.as_ref().map_or(State::Input, |syclbin| syclbin.state);
        let (module, is_native) = match at.image.metadata.origin {
            Origin::Syclbin { module, native } => (module, native),
            _ => (0, false),
        };
        Slot { state, file: at.file.number, module, is_native }
    }

    /// The runtime goes module by module, and in each tries one kind of image before the other.
    fn turn(self, rules: Rules) -> impl Ord {
        let is_second_choice = self.is_native != rules.prefers_native(self.state);
        (self.file, self.module, is_second_choice)
    }

    fn kind(self) -> &'static str {
        if self.is_native { "native" } else { "IR" }
    }
}

pub(super) fn choose(choice: &mut Choice, device: &Device, options: SelectOptions) {
    if let Some(asked) = options.state {
        choice.exclude(ImageVerdict::WrongState, |at| state_mismatch(at, asked));
    }
    choice.exclude(ImageVerdict::WrongTarget, |at| fit::target(at.image, device).err());
    choice.exclude(ImageVerdict::WrongState, |at| barred_native_code(at, options.rules));
    choice.exclude(ImageVerdict::Unsupported, |at| fit::requirements(at.image, device).err());

    let Some(winner) = choice.remaining().min_by_key(|&at| Slot::of(at).turn(options.rules)) else {
        return;
    };
    let best = Slot::of(winner);
    let reason = format!(
        "it is the first {} image of module {} that suits the device, in a SYCLBIN of the {} state",
        best.kind(),
        best.module,
        best.state.name()
    );
    choice.award(winner, reason, |at| why_it_loses(Slot::of(at), best));
    let is_alike = |slot: Slot| slot.file == best.file && slot.is_native == best.is_native;
    choice.companions = choice.remaining().filter(|&at| is_alike(Slot::of(at))).collect();
}

fn state_mismatch(at: Ref, asked: State) -> Option<Rejection> {
    let state = Slot::of(at).state;
    (state != asked).then_some(Rejection::SyclbinState { state, asked })
}

fn barred_native_code(at: Ref, rules: Rules) -> Option<Rejection> {
    let slot = Slot::of(at);
    (slot.is_native && !rules.allows_native(slot.state, at.image)).then_some(Rejection::NativeInSyclbin(slot.state))
}

fn why_it_loses(slot: Slot, best: Slot) -> String {
    if slot.file != best.file || slot.module != best.module {
        "an earlier module has the kernel too".to_owned()
    } else if slot.is_native == best.is_native {
        "an earlier image of its module suits the device too".to_owned()
    } else {
        format!("{} code is preferred in this state", best.kind())
    }
}
