//! The choice within a SYCLBIN, whose rule has changed from release to release.

use super::host::state_of;
use super::{Choice, Options, Ref, Verdict, fit};
use crate::model::file::State;
use crate::model::image::{Image, Origin};
use crate::runtime::device::Device;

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
    fn allows_native(self, state: State, image: &Image) -> bool {
        match (self, state) {
            (Rules::Early, _) | (_, State::Executable) | (Rules::Pr23197, State::Object) => true,
            (Rules::Pr20197, _) => false,
            (Rules::Pr22196 | Rules::Pr23197, _) => state_of(image) == state,
        }
    }
}

fn state(at: Ref) -> State {
    at.file.syclbin.as_ref().map_or(State::Input, |syclbin| syclbin.state)
}

fn module_and_kind(at: Ref) -> (usize, bool) {
    match at.image.metadata.origin {
        Origin::Syclbin { module, native } => (module, native),
        _ => (0, false),
    }
}

pub fn choose(choice: &mut Choice, device: &Device, options: Options) {
    choice.exclude(Verdict::WrongState, |at| {
        let asked = options.state.filter(|asked| *asked != state(at))?.name();
        Some(format!(
            "kernel_bundle state does not match the state of the SYCLBIN file ({asked} was asked for, and it is {})",
            state(at).name()
        ))
    });
    choice.exclude(Verdict::WrongTarget, |at| fit::target(at.image, device).err());
    choice.exclude(Verdict::WrongState, |at| {
        let is_barred = module_and_kind(at).1 && !options.rules.allows_native(state(at), at.image);
        is_barred.then(|| format!("it is native code in a SYCLBIN of the {} state, where the runtime takes only IR; build with -fsyclbin=executable", state(at).name()))
    });
    choice.exclude(Verdict::Unsupported, |at| fit::requirements(at.image, device).err());
    let prefers_native = |at: Ref| state(at) == State::Executable || options.rules == Rules::Early;
    let rank = |at: &Ref| (at.file.number, module_and_kind(*at).0, module_and_kind(*at).1 != prefers_native(*at));
    let Some(winner) = choice.remaining().min_by_key(rank) else { return };
    let (module, is_native) = module_and_kind(winner);
    let kind = if is_native { "native" } else { "IR" };
    let reason = format!(
        "it is the first {kind} image of module {module} that suits the device, in a SYCLBIN of the {} state",
        state(winner).name()
    );
    choice.award(winner, reason, |at| match module_and_kind(at) {
        _ if (at.file.number, module_and_kind(at).0) != (winner.file.number, module) => {
            "an earlier module has the kernel too".to_owned()
        }
        (_, native) if native == is_native => "an earlier image of its module suits the device too".to_owned(),
        _ => format!("{kind} code is preferred in this state"),
    });
}
